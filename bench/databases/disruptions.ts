import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { KEYS } from '../../core/api/keys.js';
import { membersRoleName } from '../../core/disruption/role.js';
import { guardPath, isInForce } from '../../core/guard/role.js';
import type { Pod, Role } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { Database } from '../../sandbox/databases/database.js';
import { type Site, eventually } from '../../sandbox/databases/site.js';
import { type SandboxAddress, nodeManifest } from '../../sandbox/index.js';

/** With the 2 s that its containers take to start, a drained pod is back in 20 s. */
const DELAY_MS = 18_000;

/** Gives the site a node for each member and one to spare. Call it before the site is opened. */
export async function addNodes(site: Site, { members }: Database): Promise<void> {
  const { kube, namespace: pool } = site;
  const taints = [{ key: 'pool', value: pool, effect: 'NoSchedule' }];
  for (let index = 0; index <= members; index++) {
    const node = { name: `${pool}-${index}`, labels: { pool }, taints };
    await kube.create(path('nodes'), nodeManifest(node));
  }
  site.placement = { pool, delayMs: DELAY_MS };
}

export async function manage({ kube, namespace }: Site, { options }: Database): Promise<void> {
  const target = { kind: 'StatefulSet', namespace, name: 'db' } as const;
  const annotations = { [KEYS.rollout]: JSON.stringify(options) };
  await kube.patch(path('statefulsets', namespace, 'db'), { metadata: { annotations } });
  await eventually(async () => {
    await kube.get(path('rolebindings', namespace, membersRoleName(target)));
    if (!isInForce(await kube.get<Role>(guardPath(target)))) throw new Error('It is not guarded.');
  });
}

/** Drains the node of each member, and goes on to the next once the system is whole again. */
export async function drainInTurn(
  { programs, env }: SandboxAddress,
  site: Site,
  database: Database,
): Promise<void> {
  const kubectl = (...args: string[]): Promise<unknown> =>
    promisify(execFile)(programs.kubectl, args, { env: { ...process.env, ...env } });
  const pods = await site.kube.list<Pod>(path('pods', site.namespace), { labelSelector: 'app=db' });
  for (const { spec } of pods) {
    const { nodeName = '' } = spec;
    await kubectl('drain', nodeName, '--timeout=3m');
    await site.rolledOut('db');
    await eventually(() => database.settle(site));
    await kubectl('uncordon', nodeName);
  }
}

/** The member that a scale-in takes is to be a leader. Sentinel's is chosen by `FIRST_LEADER`. */
export async function makeLastLead(site: Site, database: Database): Promise<void> {
  await eventually(async () => database.makeLeader?.(site, site.addresses.at(-1) ?? ''));
  await eventually(() => database.settle(site));
  await site.rolledOut('db');
}

export async function scaleInByOne(site: Site): Promise<void> {
  const spec = { replicas: site.addresses.length - 1 };
  await site.kube.patch(path('statefulsets', site.namespace, 'db'), { spec });
  await site.rolledOut('db');
  site.addresses.pop();
}
