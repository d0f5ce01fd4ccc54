import { randomBytes } from 'node:crypto';
import { type Helm, prepareHelm } from '../chaos/owner.js';
import { Server } from '../chaos/server.js';
import type { Environment } from '../chaos/stage.js';
import { WorkerPool } from '../chaos/worker-pool.js';
import { Cluster } from '../harness/cluster.js';
import { serveLoads } from './metrics-server.js';
import type { Scenario } from './scenario.js';
import { Site } from './site.js';

/** What all of a run's trials share. */
export interface Stage {
  temporal: Server;
  pool: WorkerPool;
  /** Each has one trial at a time. Workers serve only the managed side's namespace. */
  lanes: { managed: Site; twin: Site }[];
  /** By namespace. */
  loads: Map<string, number>;
  helm?: Helm;
  /** How many canaries are under way. With no worker there is no webhook, so none may die then. */
  canaries: number;
  close(): Promise<void>;
}

export async function setStage(
  { sandbox, restart, webhook = [] }: Environment,
  scenarios: Scenario[],
  laneCount: number,
  main: string,
): Promise<Stage> {
  const temporal = new Server(() => restart('temporal'));
  const first = await Cluster.open(sandbox);
  const site = async (isManaged: boolean) =>
    Site.open(await Cluster.open(sandbox, first.temporal), isManaged);
  const lanes = await Promise.all(
    scenarios
      .slice(0, laneCount)
      .map(async () => ({ managed: await site(true), twin: await site(false) })),
  );
  const loads = scenarios.some(({ autoscaled }) => autoscaled)
    ? await serveLoads(first)
    : new Map();
  const helm = scenarios.some((each) => each.helm) ? await prepareHelm(sandbox.dir) : undefined;
  const namespaces = lanes.map(({ managed }) => managed.namespace);
  const taskQueue = `twin-${randomBytes(2).toString('hex')}`;
  const pool = new WorkerPool(sandbox, taskQueue, { main, namespaces, args: [], webhook }, (work) =>
    temporal.use(work),
  );
  const close = async () => {
    await pool.stop();
    const sites = lanes.flatMap(({ managed, twin }) => [managed, twin]);
    await temporal.use(() => Promise.all(sites.map((each) => each.close())));
    await temporal.use(() => first.close());
  };
  await pool.start().catch((error: unknown) => close().then(() => Promise.reject(error)));
  return { temporal, pool, lanes, loads, helm, canaries: 0, close };
}
