/* The baselines for an update in place: only the writes that it needs, with no records and no recovery. */
import pLimit from 'p-limit';
import type { Target } from '../core/api/target.js';
import {
  drainingCondition,
  readinessConditions,
  runningIdsOf,
  undrainingConditions,
} from '../core/objects/drain-conditions.js';
import type { EndpointSlice, Pod } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { hasReadyCondition, statusOf } from '../core/objects/pod.js';
import type { Kube } from '../kube/client.js';
import { podPath } from '../kube/pod-writes.js';
import { Watch } from '../kube/watch.js';

const STRATEGIC = { as: 'strategic' } as const;
const DRAIN_LASTS_MS = 60_000;

type Update = (pod: Pod, patch: () => Promise<Pod>) => Promise<unknown>;

/** One patch for each pod, and one watch. */
export async function patchInTurn(
  kube: Kube,
  { name, namespace }: Target,
  image: string,
  window: number,
  update: Update = (_, patch) => patch(),
): Promise<void> {
  const waiting = new Map<string, (pod: Pod) => void>();
  const watch = new Watch<Pod>(kube, path('pods', namespace), {
    query: { labelSelector: `app=${name}` },
    onChange: (pod) => pod && waiting.get(pod.metadata.name)?.(pod),
  });
  await watch.ready;
  const containerOf = (pod: Pod): string | undefined => statusOf(pod, 'app')?.containerID;
  const patch = async (before: Pod): Promise<Pod> => {
    const restarted = new Promise<Pod>((resolve) =>
      waiting.set(before.metadata.name, (pod) => {
        if (hasReadyCondition(pod) && containerOf(pod) !== containerOf(before)) resolve(pod);
      }),
    );
    await kube.patch(
      podPath(before),
      { spec: { containers: [{ name: 'app', image }] } },
      STRATEGIC,
    );
    return restarted;
  };
  const ordinal = ({ metadata }: Pod): number => Number(metadata.name.split('-').at(-1));
  const pods = watch.values().sort((a, b) => ordinal(b) - ordinal(a));
  const limit = pLimit(window);
  await Promise.all(pods.map((pod) => limit(update, pod, () => patch(pod))));
  watch.stop();
}

/** Each pod first leaves the EndpointSlices, as it does in a rollout. */
export async function drainInTurn(
  kube: Kube,
  target: Target,
  image: string,
  window: number,
): Promise<void> {
  const waiting = new Map<string | undefined, () => void>();
  const slices = new Watch<EndpointSlice>(kube, path('endpointslices', target.namespace), {
    query: { labelSelector: `kubernetes.io/service-name=${target.name}` },
    onChange(slice) {
      for (const { conditions, targetRef } of slice?.endpoints ?? []) {
        if (!conditions?.ready) waiting.get(targetRef?.uid)?.();
      }
    },
  });
  await slices.ready;
  const write = (pod: Pod, conditions: object[]): Promise<Pod> =>
    kube.patch(podPath(pod, 'status'), { status: { conditions } }, STRATEGIC);
  const undrained: Promise<Pod>[] = [];
  await patchInTurn(kube, target, image, window, async (pod, patch) => {
    const hasLeft = new Promise<void>((resolve) => waiting.set(pod.metadata.uid, resolve));
    const now = Date.now();
    const draining = drainingCondition(runningIdsOf(pod, ['app']), now, now + DRAIN_LASTS_MS);
    await Promise.all([write(pod, [draining, ...readinessConditions(false, now)]), hasLeft]);
    const restarted = await patch();
    undrained.push(write(restarted, undrainingConditions(restarted, true, Date.now())));
  });
  await Promise.all(undrained);
  slices.stop();
}
