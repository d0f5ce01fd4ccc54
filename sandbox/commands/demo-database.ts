import { Client, Connection } from '@temporalio/client';
import { Stayput } from '../../client/index.js';
import { Kube } from '../../kube/client.js';
import {
  type Outcome,
  Site,
  byKubernetes,
  findServer,
  imageOf,
  redisSentinel as redis,
  specFor,
  underLoad,
} from '../databases/index.js';
import type { Sandbox } from '../index.js';
import { narrate, print, printError } from '../../cli/view/output.js';
import { renderPlan } from '../../cli/view/plan.js';
import { showProgress } from '../../cli/view/progress.js';
import { table } from '../../cli/view/text.js';

const POD_START_MS = 2000;

/** Upgrades two equal Redis sets under load, one by Kubernetes and one by Stayput. */
export async function compareOnRedis(sandbox: Sandbox, signal: AbortSignal): Promise<void> {
  for (const version of [redis.from, redis.to]) {
    await findServer(imageOf(redis, version), { signal, onProgress: printError });
  }
  const kube = new Kube({ kubeconfig: sandbox.kubeconfig });
  // Not `connect`, which would use the user's own Temporal settings.
  const client = new Client({ connection: Connection.lazy({ address: sandbox.temporalAddress }) });
  const stayput = new Stayput(client, { taskQueue: sandbox.taskQueue, workerTimeoutMs: 30_000 });
  print([
    '',
    'Kubernetes, Temporal and Redis are real. The nodes are simulated, and run Redis as plain processes.',
  ]);
  narrate(`Two sets of Redis ${redis.from} with Sentinel. In each, db-2 is the primary.`);
  const [plain, managed] = [
    new Site(kube, 'plain', POD_START_MS, signal),
    new Site(kube, 'default', POD_START_MS, signal),
  ];
  await Promise.all([plain, managed].map((site) => site.open(redis, { FIRST_LEADER: '2' })));

  narrate(`A client writes numbered keys while Kubernetes updates the first to ${redis.to}.`);
  const rolling = await underLoad(plain, redis, () => byKubernetes(plain, redis), signal);

  const spec = specFor(managed, redis);
  narrate(
    'The same with Stayput, and one option.',
    'stayput rollout sts/db --image ... --recipe redis-sentinel',
  );
  print([...renderPlan(await stayput.plan(spec)), '']);
  const upgrade = async (): Promise<void> => {
    const progress = await showProgress({});
    const started = await stayput.start(spec, { signal });
    const following = stayput.follow(started, { signal, onUpdate: progress.update });
    const { phase, message } = await following.finally(() => progress.finish());
    if (phase !== 'Succeeded') throw new Error(`The rollout is ${phase}: ${message}`);
  };
  const ours = await underLoad(managed, redis, upgrade, signal);
  await stayput.close();

  narrate('Every acknowledged write was read back. This is one run; docs/databases.md has many.');
  const header = ['', 'ACKNOWLEDGED', 'LOST', 'FAILED', 'LONGEST GAP', 'ELECTIONS'];
  print(table(header, [rowOf('Rolling update', rolling), rowOf('Stayput', ours)]));
}

function rowOf(
  way: string,
  { acknowledged, lost, failed, longestGapMs, elections }: Outcome,
): string[] {
  return [way, acknowledged, lost, failed, `${(longestGapMs / 1000).toFixed(1)}s`, elections].map(
    String,
  );
}
