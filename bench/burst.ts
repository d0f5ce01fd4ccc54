import { setTimeout as sleep } from 'node:timers/promises';
import type { Target } from '../core/api/target.js';
import type { Pod, StatefulSet } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { hasReadyCondition, statusOf } from '../core/objects/pod.js';
import { type RolloutObject, conditionOf } from '../core/objects/rollout-object.js';
import { medianAndRange, seconds, tally } from './figures.js';
import { AS_USER, type Rig, type Scenario, isConverged, peakMemory } from './rig.js';

const IMAGE = 'cache:new';
const BETWEEN_PLANS_MS = 10_000;

/** A new image for that many one-pod workloads at once, as from an umbrella chart. */
export function burst(count: number): Scenario {
  return async function* (rig) {
    await rig.install();
    const workers = await Promise.all([rig.startWorker(), rig.startWorker()]);
    const memoryNow = (): string =>
      workers.map((each) => peakMemory(each).toFixed(0)).join(' and ');
    const idleMemory = memoryNow();
    const work = `${count.toLocaleString('en')} workloads`;

    const plain = await deployAll(rig, 'plain', count);
    const plainTime = await rig.profile(`${work}, plain`, () => updateAll(rig, plain));
    yield { work: `${work}, plain`, measured: `${plainTime.toFixed(1)} s` };

    const managed = await deployAll(rig, 'managed', count);
    const isGuarded = (object: RolloutObject): boolean =>
      conditionOf(object, 'Guarded')?.status === 'True';
    await untilAll(rig, 'rollouts', managed, isGuarded);
    const hasSucceeded = ({ status }: RolloutObject): boolean =>
      status?.phase === 'Succeeded' && status.workflow?.state === 'Completed';

    let time = 0;
    let plans: number[] = [];
    const requests = await rig.requestsDuring(async () => {
      const updating = rig.profile(`${work}, managed`, () =>
        Promise.all([updateAll(rig, managed), untilAll(rig, 'rollouts', managed, hasSucceeded)]),
      );
      [time, plans] = await Promise.all([updating, planDuring(rig, plain[0] as Target, updating)]);
    });
    const ratio = (time / plainTime).toFixed(1);
    yield { work: `${work}, managed`, measured: `${time.toFixed(1)} s, ${ratio} × plain` };
    yield { work: `${work}: a plan meanwhile`, measured: medianAndRange(plans) };
    yield {
      work: `${work}: each worker's peak memory`,
      measured: `${memoryNow()} MB; at its start, ${idleMemory} MB`,
    };
    const each = (requests.length / count).toFixed(1);
    yield {
      work: `${work}: the workers' requests`,
      measured: `${requests.length}, or ${each} for each: ${tally(requests, Infinity)}`,
    };
  };
}

async function deployAll(rig: Rig, kind: 'plain' | 'managed', count: number): Promise<Target[]> {
  await rig.createNamespace(kind);
  const options = { pods: 1, managed: kind === 'managed' ? {} : undefined };
  const targets = await Promise.all(Array.from({ length: count }, () => rig.create(options, kind)));
  await untilAll(rig, 'statefulsets', targets, isConverged);
  return targets;
}

/** Ends when every pod runs the new image, and every StatefulSet's status says so. */
async function updateAll(rig: Rig, targets: Target[]): Promise<void> {
  const spec = { template: { spec: { containers: [{ name: 'app', image: IMAGE }] } } };
  const write = ({ namespace, name }: Target): Promise<unknown> =>
    rig.kube.patch(path('statefulsets', namespace, name), { spec }, AS_USER);
  const runsImage = (pod: Pod): boolean =>
    hasReadyCondition(pod) && statusOf(pod, 'app')?.image.endsWith(IMAGE) === true;
  await Promise.all([...targets.map(write), untilAll(rig, 'pods', targets, runsImage)]);
  await untilAll<StatefulSet>(rig, 'statefulsets', targets, isConverged);
}

function untilAll<T extends Pod | StatefulSet | RolloutObject>(
  rig: Rig,
  resource: 'pods' | 'statefulsets' | 'rollouts',
  targets: Target[],
  isDone: (object: T) => boolean,
): Promise<void> {
  const allDone = (all: T[]): boolean => all.length === targets.length && all.every(isDone);
  return rig.until<T>(resource, {}, allDone, targets[0]?.namespace);
}

/** How long the busy workers take to answer a plan, each time that they are asked. */
async function planDuring(rig: Rig, target: Target, work: Promise<unknown>): Promise<number[]> {
  const times: number[] = [];
  const ended = work.then(() => true);
  do times.push(await seconds(() => rig.plan(target, { change: rig.newImage() })));
  while (!(await Promise.race([ended, sleep(BETWEEN_PLANS_MS, false, { ref: false })])));
  return times;
}
