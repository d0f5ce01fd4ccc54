import type { Stayput } from '../../client/stayput.js';
import type { SpecInput } from '../../core/api/spec.js';
import { path } from '../../core/objects/paths.js';
import type { Database } from './database.js';
import { Load, type Writes } from './load.js';
import { type Site, eventually, imageOf } from './site.js';

export interface Outcome extends Writes {
  elections: number;
  /** What the members run afterwards, each version once. */
  versions: string[];
  seconds: number;
}

/** Runs `upgrade` on a database that is up, while a client writes to it. */
export async function underLoad(
  site: Site,
  database: Database,
  upgrade: () => Promise<unknown>,
  signal?: AbortSignal,
): Promise<Outcome> {
  const client = database.connect(site);
  const load = new Load(client, database.leaders);
  try {
    await load.flows(signal);
    const before = await eventually(() => client.elections(), signal);
    const began = performance.now();
    await upgrade();
    const seconds = (performance.now() - began) / 1000;
    // A write that an old leader has taken is lost only once the members agree again.
    await eventually(() => database.settle(site), signal);
    await load.flows(signal);
    await load.stop();
    const elections = (await eventually(() => client.elections(), signal)) - before;
    const versions = [...new Set(await eventually(() => client.versions(), signal))];
    return { ...(await load.readBack()), elections, versions, seconds };
  } finally {
    await load.stop();
    await client.close();
  }
}

export function specFor({ namespace }: Site, database: Database, version = database.to): SpecInput {
  const images = Object.keys(database.scripts).map((name) => [name, imageOf(database, version)]);
  return {
    target: { kind: 'StatefulSet', namespace, name: 'db' },
    change: { images: Object.fromEntries(images) },
    ...database.options,
  };
}

export async function byStayput(
  stayput: Stayput,
  spec: SpecInput,
  { ending = 'Succeeded', signal }: { ending?: string; signal?: AbortSignal } = {},
): Promise<void> {
  const started = await stayput.start(spec, { signal });
  const until = ending === 'Succeeded' ? 'stalled' : 'end';
  const { phase, message } = await stayput.follow(started, { signal, until });
  if (phase !== ending) throw new Error(`The rollout is ${phase}: ${message}`);
}

export async function byKubernetes(site: Site, database: Database): Promise<void> {
  const image = imageOf(database, database.to);
  const containers = Object.keys(database.scripts).map((name) => ({ name, image }));
  const patch = { spec: { template: { spec: { containers } } } };
  await site.kube.patch(path('statefulsets', site.namespace, 'db'), patch, { as: 'strategic' });
  await site.rolledOut('db');
}
