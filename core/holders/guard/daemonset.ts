import { type Amount, countOf } from '../../api/steps.js';
import type { LayoutTarget } from '../../kinds/adapter.js';
import type { ClusterState } from '../../kinds/cluster-state.js';
import {
  type DaemonSetStrategy,
  daemonSet,
  latestRevisionLabel,
  nodeOf,
  nodesAwaitingPod,
} from '../../kinds/daemonset.js';
import type { Layout } from '../../kinds/layout.js';
import { REVISION_LABEL, hasObserved } from '../../kinds/revisions.js';
import { fieldThatExcludes } from '../../objects/node-selection.js';
import type { DaemonSet, Node, Pod } from '../../objects/objects.js';
import { isControlledBy, isLeaving } from '../../objects/pod.js';
import type { GuardAdapter } from '../holder-adapter.js';
import { strategyChange, withObservedTemplate, withStrategy } from './every-kind.js';

const SURGES_AHEAD =
  "The DaemonSet's own strategy has maxSurge, so its pods are never updated in place. Kubernetes " +
  'starts that many new pods at once, whatever the steps, and Stayput removes the old ones.';

export const guardedDaemonSet: GuardAdapter<DaemonSet> = {
  strategyTypes: ['RollingUpdate'],
  layout: (cluster, target) => withoutLostNodes(cluster, layout(cluster, target)),
  wouldReplace: daemonSet.wouldReplace,
  ownStrategy: ({ spec }) => spec.updateStrategy ?? {},
  surgesAhead: ({ spec }) => maxSurgeOf(spec.updateStrategy) !== undefined,
  warnings: ({ strategy }) => (maxSurgeOf(strategy) ? [SURGES_AHEAD] : []),
  hold: ({ workload }, { hold }) => ({ hold, fields: strategyChange('DaemonSet', workload, hold) }),
  isBehind(cluster) {
    const latest = latestRevisionLabel(cluster);
    const isOld = ({ metadata }: Pod): boolean => metadata.labels?.[REVISION_LABEL] !== latest;
    return latest !== undefined && podsOf(cluster).some(isOld);
  },
  // The status leaves out pods on nodes that the new template rules out. And after the DaemonSet is created
  // again, it takes an adopted pod for updated if their template generations happen to be equal.
  statusHidesOldPods: true,
  mayHaveSurplus: (workload) =>
    !hasObserved(workload) || (workload.status?.numberMisscheduled ?? 0) > 0,
  surplusPods,
};

function maxSurgeOf({ rollingUpdate }: DaemonSetStrategy = {}): Amount | undefined {
  const { maxSurge = 0 } = rollingUpdate ?? {};
  return countOf(maxSurge, 100, Math.ceil) > 0 ? maxSurge : undefined;
}

/** Its running pods, oldest first. */
function podsOf({ workload, pods }: ClusterState<DaemonSet>): Pod[] {
  const age = ({ metadata }: Pod): string => `${metadata.creationTimestamp} ${metadata.name}`;
  return pods
    .filter((pod) => isControlledBy(pod, workload) && !isLeaving(pod))
    .sort((a, b) => (age(a) < age(b) ? -1 : 1));
}

/**
 * With maxSurge, the controller starts a node's new pod beside the old one, and cannot delete the
 * old.
 */
function layout(observed: ClusterState<DaemonSet>, asked: LayoutTarget): Layout {
  const cluster = withObservedTemplate(daemonSet, observed);
  const target = withStrategy(asked, cluster.workload.spec.updateStrategy);
  const maxSurge = maxSurgeOf(cluster.workload.spec.updateStrategy);
  if (!maxSurge) return daemonSet.layout(cluster, target);

  const label = latestRevisionLabel(cluster);
  const isLatest = (pod: Pod): boolean => pod.metadata.labels?.[REVISION_LABEL] === label;
  const running = podsOf(cluster);
  const withOldPod = new Set(running.filter((pod) => !isLatest(pod)).map(nodeOf));
  const successors = running.filter((pod) => isLatest(pod) && withOldPod.has(nodeOf(pod)));
  const byNode = new Map(successors.map((pod) => [nodeOf(pod), pod]));
  const others = cluster.pods.filter((pod) => !successors.includes(pod));
  const plain = daemonSet.layout({ ...cluster, pods: others }, target);
  const slots = plain.slots.map((slot) =>
    slot.pod && slot.runs !== target.key
      ? { ...slot, successor: { pod: byNode.get(slot.node ?? '') } }
      : slot,
  );
  return { ...plain, slots, maxUnavailable: maxSurge };
}

/**
 * When a node leaves and every other pod is updated, the new status reads as finished, and the
 * guard turns it down. The stored status still counts that node, so a missing pod is awaited only
 * if some node could get it.
 */
function withoutLostNodes(cluster: ClusterState<DaemonSet>, plain: Layout): Layout {
  const taken = plain.slots.filter(({ pod, leaving }) => pod ?? leaving);
  if (taken.length === plain.slots.length) return plain;
  const slots = plain.slots.slice(0, taken.length + nodesAwaitingPod(cluster, taken).length);
  return { ...plain, slots, size: slots.length };
}

/**
 * A pod goes if its node no longer suits it, or if the node has another like it. A node that only
 * the new template rules out keeps its pod, unless the options allow that removal.
 */
function surplusPods(
  cluster: ClusterState<DaemonSet>,
  nodes: Node[],
  allowRemoval: boolean,
): Pod[] {
  const { template, updateStrategy } = cluster.workload.spec;
  const nodesByName = new Map(nodes.map((node) => [node.metadata.name, node]));
  const specs = new Map(
    daemonSet.revisions(cluster).map((each) => [each.label, each.template.spec]),
  );
  const latest = latestRevisionLabel(cluster);
  const seen = new Set<string>();
  return podsOf(cluster).filter((pod) => {
    const label = pod.metadata.labels?.[REVISION_LABEL] ?? '';
    const place = `${nodeOf(pod)} ${Boolean(maxSurgeOf(updateStrategy)) && label === latest}`;
    if (seen.has(place)) return true;
    seen.add(place);
    const node = nodesByName.get(nodeOf(pod));
    // Garbage collection removes only those pods of a deleted node that had reached it.
    if (!node) return !pod.spec.nodeName;
    if (!template.spec || !fieldThatExcludes(node, template.spec)) return false;
    const own = specs.get(label);
    return allowRemoval || !own || fieldThatExcludes(node, own) !== undefined;
  });
}
