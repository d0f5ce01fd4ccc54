import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Status } from '../core/api/status.js';
import { path } from '../core/objects/paths.js';
import { type RolloutObject, conditionOf } from '../core/objects/rollout-object.js';
import { LONG_HEARTBEAT_TIMEOUT_MS, heartbeatIntervalFor } from '../core/progress/heartbeats.js';
import { cpuDuring } from './cpu.js';
import { seconds, tally } from './figures.js';
import { QUICK, type Rig, peakMemory, type Scenario } from './rig.js';

const DAY_MS = 86_400_000;
const SETTLE_MS = 30_000;
const REST_MS = 60_000;
const WORKLOADS_PER_NAMESPACE = 50;

/** The server's own count of what Temporal Cloud would bill. */
async function actionsSoFar({ sandbox }: Rig): Promise<number> {
  const metrics = await (await fetch(sandbox.temporalMetricsUrl ?? '')).text();
  const counts = [...metrics.matchAll(/^action(?:_total)?\{.*namespace="default".*\} (\S+)$/gm)];
  if (counts.length === 0) throw new Error('Temporal has no metric named action.');
  return counts.reduce((sum, [, count]) => sum + Number(count), 0);
}

export const paused: Scenario = async function* (rig) {
  await rig.startWorker();
  const target = await rig.deploy({ pods: 3, knobs: QUICK });
  const handle = await rig.rollout(target, { change: rig.newImage(), steps: [1, 'pause'] });
  const reaches = async (isIt: (status: Status) => boolean): Promise<void> => {
    while (!isIt(await handle.query<Status>('status'))) await sleep(100);
  };
  await reaches(({ phase }) => phase === 'Waiting');
  await sleep(5000);
  const period = heartbeatIntervalFor(LONG_HEARTBEAT_TIMEOUT_MS);
  const before = await actionsSoFar(rig);
  const requests = await rig.requestsDuring(() => sleep(period));
  const actions = (await actionsSoFar(rig)) - before;
  const work = 'A rollout in a pause';
  yield {
    work: `${work}: Temporal actions a day, from ${period / 1000} s`,
    measured: ((actions * DAY_MS) / period).toFixed(0),
  };
  yield { work: `${work}: API requests in that time`, measured: tally(requests) || 'none' };
  const strategy = { updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition: 0 } } };
  const noticed = await seconds(async () => {
    await rig.kube.patch(path('statefulsets', target.namespace, target.name), { spec: strategy });
    await reaches(({ phase }) => phase === 'Stalled');
  });
  yield {
    work: `${work}: from lifting its hold until Stalled`,
    measured: `${noticed.toFixed(1)} s`,
  };
  await handle.terminate();
};

/** A new worker measures each size, so that its memory has nothing left from setting up. */
export const many: Scenario = async function* (rig) {
  await rig.install();
  const results: { memory: number; cpu: number; requests: string[] }[] = [];
  let namespaces = 0;
  for (const size of [200, 2000]) {
    const first = await rig.startWorker();
    const limit = pLimit(4);
    const adding = Array.from({ length: size / WORKLOADS_PER_NAMESPACE - namespaces }, () =>
      limit(addNamespace, rig, `managed-${++namespaces}`),
    );
    await Promise.all(adding);
    await first.kill();
    const worker = await rig.startWorker();
    await sleep(SETTLE_MS);
    let requests: string[] = [];
    const used = await cpuDuring(
      async () => (requests = await rig.requestsDuring(() => sleep(REST_MS))),
    );
    results.push({
      memory: peakMemory(worker),
      cpu: ((used.worker ?? NaN) / (REST_MS / 1000)) * 100,
      requests: requests.filter((each) => !each.startsWith('watch ')),
    });
    await worker.kill();
  }
  const [few, all] = results as [(typeof results)[0], (typeof results)[0]];
  const work = '200 and 2,000 managed workloads of 5 pods, at rest';
  yield {
    work: `${work}: worker's peak memory`,
    measured: `${few.memory.toFixed(0)} MB; ${all.memory.toFixed(0)} MB`,
  };
  yield {
    work: `${work}: share of a core`,
    measured: `${few.cpu.toFixed(2)}%; ${all.cpu.toFixed(2)}%`,
  };
  yield {
    work: `${work}: requests other than watches in a minute`,
    measured: results.map(({ requests }) => tally(requests) || 'none').join('; '),
  };
};

async function addNamespace(rig: Rig, name: string): Promise<void> {
  await rig.createNamespace(name);
  for (let count = 0; count < WORKLOADS_PER_NAMESPACE; count++) {
    await rig.create(
      { pods: 5, knobs: { stop: 0, pull: 0, start: 0, ready: 0 }, managed: {} },
      name,
    );
  }
  const isAtRest = (object: RolloutObject): boolean =>
    ['Guarded', 'Ready'].every((type) => conditionOf(object, type)?.status === 'True');
  await rig.until<RolloutObject>(
    'rollouts',
    {},
    (all) => all.filter(isAtRest).length === WORKLOADS_PER_NAMESPACE,
    name,
  );
}
