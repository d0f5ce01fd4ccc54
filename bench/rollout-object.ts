import type { RolloutObject } from '../core/api/rollout-object.js';
import type { Target } from '../core/api/target.js';
import { rolloutName } from '../core/guard/objects.js';
import type { Pod } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { hasReadyCondition, statusOf } from '../core/objects/pod.js';
import type { Scenario } from './comparisons.js';
import { type Figure, median, medianAndRange, repeat } from './figures.js';
import type { Rig } from './rig.js';

const PODS = 10;
const WITHIN_SECONDS = 2;

interface Lags {
  /** From the write to the template until the object says Progressing. */
  start: number;
  /** For each pod, from its being ready until the object counts it. */
  progress: number[];
  /** From the last pod's being ready until the object says Succeeded. */
  end: number;
  writes: number;
}

/** How long a managed workload's Rollout object trails the cluster, as two watches see it. */
export const object: Scenario = async function* (rig, runs) {
  const target = await rig.deploy({ pods: PODS, managed: {} });
  const lags = await repeat(3 * runs, () => measure(rig, target));
  const work = `The Rollout object of ${PODS} pods of 2 s`;
  const figure = (what: string, values: number[]): Figure => ({
    work: `${work}: ${what}`,
    measured: medianAndRange(values, 's', 2),
    target: `${WITHIN_SECONDS} s`,
    met: Math.max(...values) <= WITHIN_SECONDS,
  });
  yield figure(
    'from the write to the template until Progressing',
    lags.map(({ start }) => start),
  );
  yield figure(
    'from a ready pod until it is counted',
    lags.flatMap(({ progress }) => progress),
  );
  yield figure(
    'from the last ready pod until Succeeded',
    lags.map(({ end }) => end),
  );
  const writes = median(lags.map((each) => each.writes));
  yield { work: `${work}: writes in one rollout`, measured: String(writes) };
};

async function measure(rig: Rig, target: Target): Promise<Lags> {
  const image = `cache:${rig.next()}`;
  const now = (): number => performance.now() / 1000;
  const readyAt: number[] = [];
  const countedAt: number[] = [];
  let [writtenAt, startedAt, endedAt] = [NaN, NaN, NaN];

  const isUpdated = (pod: Pod): boolean =>
    hasReadyCondition(pod) && statusOf(pod, 'app')?.image.endsWith(image) === true;
  const followPods = (pods: Pod[]): boolean => {
    while (readyAt.length < pods.filter(isUpdated).length) readyAt.push(now());
    return readyAt.length === PODS;
  };
  const followObject = ([found]: RolloutObject[]): boolean => {
    const { phase, updated = 0, change } = found?.status ?? {};
    if (phase === 'Progressing') startedAt ||= now();
    if (!change?.endsWith(image)) return false;
    while (countedAt.length < updated) countedAt.push(now());
    endedAt = now();
    return phase === 'Succeeded';
  };

  const requests = await rig.requestsDuring(async () => {
    const byName = { fieldSelector: `metadata.name=${rolloutName(target)}` };
    const followed = Promise.all([
      rig.until('pods', { labelSelector: `app=${target.name}` }, followPods),
      rig.until('rollouts', byName, followObject),
    ]);
    const spec = { template: { spec: { containers: [{ name: 'app', image }] } } };
    writtenAt = now();
    await rig.kube.patch(
      path('statefulsets', target.namespace, target.name),
      { spec },
      { as: 'strategic' },
    );
    await followed;
  });
  await rig.converged(target.name);
  return {
    start: startedAt - writtenAt,
    progress: readyAt.map((at, index) => (countedAt[index] ?? NaN) - at),
    end: endedAt - Math.max(...readyAt),
    writes: requests.filter((each) => /^(create|patch|update) rollouts/.test(each)).length,
  };
}
