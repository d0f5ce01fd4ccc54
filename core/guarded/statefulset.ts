import type { Pod, StatefulSet } from '../objects/objects.js';
import { hasSlot } from '../objects/ordinals.js';
import { isControlledBy } from '../objects/pod.js';
import { templateKey } from '../objects/template.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import type { WaitReason } from '../reasons/wait.js';
import { recordOf } from '../stored/pod-record.js';
import { withRecord } from '../update/pod-patch.js';
import type { ApiRequest, GuardedAdapter } from '../kinds/adapter.js';
import { REVISION_LABEL, hasObserved } from '../kinds/revisions.js';
import { firstOrdinal, statefulSet } from '../kinds/statefulset.js';
import { underGuard, withLiveStrategy, withObservedTemplate } from './common.js';
import { editPod } from './pod-edit.js';

export const guardedStatefulSet: GuardedAdapter<StatefulSet> = {
  ...underGuard(statefulSet),
  strategyTypes: ['RollingUpdate'],
  layout: (cluster, aim) =>
    statefulSet.layout(
      withObservedTemplate(statefulSet, cluster),
      withLiveStrategy(statefulSet, cluster.workload, aim),
    ),
  wouldReplace: (cluster, slots, strategy) =>
    statefulSet.wouldReplace(withObservedTemplate(statefulSet, cluster), slots, strategy),
  beforePods,
  isBehind(observed) {
    const cluster = withObservedTemplate(statefulSet, observed);
    const { template, updateStrategy = {} } = cluster.workload.spec;
    const aim = { key: templateKey(template), vacated: [] };
    const { slots, controllerLag } = statefulSet.layout(cluster, aim);
    return !controllerLag && statefulSet.wouldReplace(cluster, slots, updateStrategy).length > 0;
  },
  mayHaveSurplus: (workload) =>
    !hasObserved(workload) || (workload.status?.replicas ?? 0) > (workload.spec.replicas ?? 1),
  surplusPods: ({ workload, pods }) =>
    pods.filter((pod) => isControlledBy(pod, workload) && !hasSlot(workload, pod.metadata.name)),
};

/**
 * With no `rollingUpdate` in its strategy, as in many charts, the controller brings back the first
 * `currentReplicas` ordinals on the old template. So before a pod is evicted, enough pods lose the
 * old revision's label for that count not to reach it.
 */
function beforePods({
  input,
  batch,
}: PlannerOutput<StatefulSet>): ApiRequest | { wait: WaitReason } | undefined {
  const { workload } = withObservedTemplate(statefulSet, input.cluster);
  const { currentRevision, updateRevision, currentReplicas = 0 } = workload.status ?? {};
  if (workload.spec.updateStrategy?.rollingUpdate || currentRevision === updateRevision) {
    return undefined;
  }
  const evicted = batch.selected.filter(({ outdated }) => outdated.method.kind === 'Recreate');
  const lowest =
    Math.min(...evicted.map(({ outdated }) => outdated.slot.ordinal ?? 0)) - firstOrdinal(workload);
  const counted = input.layout.slots.filter(
    ({ pod }) => pod && pod.metadata.labels?.[REVISION_LABEL] === currentRevision,
  );
  const highest = counted.at(-1);
  if (highest?.pod && counted.length > lowest) {
    return removeRevisionLabel(highest.pod, highest.runs);
  }
  return currentReplicas > lowest ? { wait: { kind: 'controller', of: 'StatefulSet' } } : undefined;
}

/** The pod's record then tells which template it runs. */
function removeRevisionLabel(pod: Pod, runs: string | undefined): ApiRequest {
  const write = { kind: 'markOutdated', pod: pod.metadata.name } as const;
  return editPod(pod, write, {
    labels: { [REVISION_LABEL]: 'outdated' },
    annotations: withRecord({ ...recordOf(pod), runs }),
  });
}
