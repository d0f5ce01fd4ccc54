import { isTemporary } from '../../guard/role.js';
import { REVISION_LABEL, hasObserved } from '../../kinds/revisions.js';
import { firstOrdinal, statefulSet } from '../../kinds/statefulset.js';
import type { Pod, StatefulSet } from '../../objects/objects.js';
import { hasSlot } from '../../objects/ordinals.js';
import { isControlledBy } from '../../objects/pod.js';
import { templateKey } from '../../objects/template.js';
import { rejectsTemplate } from '../../stored/hold.js';
import { recordOf, withRecord } from '../../stored/pod-record.js';
import { type ApiRequest, editPod } from '../api-request.js';
import type { GuardAdapter, HeldPlan, Prerequisite } from '../holder-adapter.js';
import { strategyChange, withObservedTemplate, withStrategy } from './every-kind.js';
import { park, strategyWithoutParking, unpark } from './parking.js';

export const guardedStatefulSet: GuardAdapter<StatefulSet> = {
  strategyTypes: ['RollingUpdate'],
  layout: (cluster, target) =>
    statefulSet.layout(
      withObservedTemplate(statefulSet, cluster),
      withStrategy(target, strategyWithoutParking(cluster.workload)),
    ),
  wouldReplace: (cluster, slots, strategy) =>
    statefulSet.wouldReplace(withObservedTemplate(statefulSet, cluster), slots, strategy),
  ownStrategy: strategyWithoutParking,

  hold: ({ workload }, { hold }) => ({
    hold,
    fields: strategyChange('StatefulSet', workload, hold),
  }),
  beforePods: (plan) =>
    plan.batch.length > 0 ? (unpark(plan.cluster.workload) ?? beforeEviction(plan)) : undefined,
  // The spec of a managed StatefulSet is its owner's alone.
  park: ({ cluster, layout }) =>
    isTemporary(cluster.guard) && !layout.controllerLag
      ? park(withObservedTemplate(statefulSet, cluster), layout.slots)
      : undefined,
  beforeHandBack: ({ cluster }) => unpark(cluster.workload),
  afterGuard: ({ workload }) => [unpark(workload) ?? []].flat(),

  isBehind(observed) {
    const cluster = withObservedTemplate(statefulSet, observed);
    const { template, updateStrategy = {} } = cluster.workload.spec;
    const target = { key: templateKey(template), vacated: [] };
    const { slots, controllerLag } = statefulSet.layout(cluster, target);
    return !controllerLag && statefulSet.wouldReplace(cluster, slots, updateStrategy).length > 0;
  },
  mayHaveSurplus: (workload) =>
    !hasObserved(workload) || (workload.status?.replicas ?? 0) > (workload.spec.replicas ?? 1),
  surplusPods: ({ workload, pods }) =>
    pods.filter((pod) => isControlledBy(pod, workload) && !hasSlot(workload, pod.metadata.name)),
};

/**
 * Many charts leave `rollingUpdate` out of the strategy. The controller then creates a pod on the
 * old template if its ordinal is below `status.currentReplicas`. So before a pod is evicted, enough
 * pods lose the old revision's label to bring that count down to its ordinal.
 */
function beforeEviction({
  cluster,
  layout,
  batch,
  hold,
}: HeldPlan<StatefulSet>): Prerequisite | undefined {
  if (rejectsTemplate(hold)) return undefined;
  const { workload } = withObservedTemplate(statefulSet, cluster);
  const { currentRevision, updateRevision, currentReplicas = 0 } = workload.status ?? {};
  if (workload.spec.updateStrategy?.rollingUpdate || currentRevision === updateRevision) {
    return undefined;
  }
  const evicted = batch.filter(({ recreates }) => recreates);
  const lowest = Math.min(...evicted.map(({ slot }) => slot.ordinal ?? 0)) - firstOrdinal(workload);
  const counted = layout.slots.filter(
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
