import { API_VERSIONS } from '../api/target.js';
import { getsNewPod } from '../objects/node-selection.js';
import type { DaemonSet, Pod } from '../objects/objects.js';
import { isControlledBy, isLeaving } from '../objects/pod.js';
import { templateKey } from '../objects/template.js';
import type { WaitReason } from '../reasons/wait.js';
import { strategyToHandBack } from '../stored/hold.js';
import type { Adapter, LayoutTarget, RevisionHistory, TemplateRevision } from './adapter.js';
import { type ClusterState, type NodeInfo, asNode } from './cluster-state.js';
import type { Layout, Slot } from './layout.js';
import {
  REVISION_LABEL,
  controllerReference,
  controllerRevisions,
  hasObserved,
  templateFinder,
} from './revisions.js';

export type DaemonSetStrategy = NonNullable<DaemonSet['spec']['updateStrategy']>;

const CONTROLLER_LAG: WaitReason = { kind: 'controller', of: 'DaemonSet' };
export const GENERATION_LABEL = 'pod-template-generation';
const GENERATION = 'deprecated.daemonset.template.generation';

export const daemonSet: Adapter<DaemonSet> = {
  apiVersion: API_VERSIONS.DaemonSet,
  kind: 'DaemonSet',
  resource: 'daemonsets',
  revisionResource: 'controllerrevisions',
  controller: 'daemon-set-controller',
  strategyField: 'updateStrategy',
  immutable: ['selector'],
  controllerAnnotations: [GENERATION],
  revisions: templateRevisions,
  layout,
  followsNodes: true,
  podMetadata: (cluster) => ({
    labels: { [REVISION_LABEL]: latestRevisionLabel(cluster) ?? 'unknown' },
    ownerReferences: [controllerReference('DaemonSet', cluster.workload)],
  }),
  podSpec: (_workload, template) => template.spec,
  isFullyReady: (workload) =>
    hasObserved(workload) &&
    (workload.status?.numberReady ?? 0) >= (workload.status?.desiredNumberScheduled ?? 0),
  hasOutdatedPods: ({ status }) =>
    (status?.updatedNumberScheduled ?? 0) < (status?.currentNumberScheduled ?? 0),

  wouldReplace(cluster, slots, strategy: DaemonSetStrategy) {
    return strategy.type === 'OnDelete' ? [] : slotsOnOldRevision(cluster, slots);
  },

  hasCountedUpdates(cluster, slots) {
    const { workload } = cluster;
    const updated =
      slots.filter(({ pod }) => pod).length - slotsOnOldRevision(cluster, slots).length;
    const counted = (workload.status?.updatedNumberScheduled ?? 0) + misscheduled(workload);
    return hasObserved(workload) && counted >= updated;
  },
};

function templateRevisions(cluster: RevisionHistory<DaemonSet>): TemplateRevision[] {
  return controllerRevisions(cluster, ({ metadata }) => metadata.labels?.[REVISION_LABEL] ?? '');
}

export function latestRevisionLabel(cluster: ClusterState<DaemonSet>): string | undefined {
  const key = templateKey(cluster.workload.spec.template);
  const matching = templateRevisions(cluster).filter((revision) => revision.key === key);
  return matching.sort((a, b) => b.number - a.number)[0]?.label;
}

function slotsOnOldRevision(cluster: ClusterState<DaemonSet>, slots: Slot[]): Slot[] {
  const label = latestRevisionLabel(cluster);
  return slots.filter(({ pod }) => pod && pod.metadata.labels?.[REVISION_LABEL] !== label);
}

/**
 * Pods on nodes that have since been tainted NoSchedule keep running, and are in no other count of
 * the status.
 */
function misscheduled({ status }: DaemonSet): number {
  return status?.numberMisscheduled ?? 0;
}

export function nodeOf({ spec }: Pod): string {
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return spec.nodeName ?? required?.nodeSelectorTerms[0]?.matchFields?.[0]?.values?.[0] ?? '';
}

/** The nodes that suit the template, other than those that have a slot. */
export function nodesAwaitingPod(
  { workload, nodes }: ClusterState<DaemonSet>,
  slots: Slot[],
): NodeInfo[] {
  const { spec } = workload.spec.template;
  const taken = new Set(slots.map(({ node }) => node));
  return [...nodes].flatMap(([name, info]) =>
    spec && !taken.has(name) && getsNewPod(asNode(name, info), spec) ? [info] : [],
  );
}

function layout(cluster: ClusterState<DaemonSet>, { key, hold, vacated }: LayoutTarget): Layout {
  const { workload, nodes } = cluster;
  const present = templateKey(workload.spec.template);
  const templateOf = templateFinder(templateRevisions(cluster), hold);
  const label = key === present ? latestRevisionLabel(cluster) : hold?.goodRevision;
  const byNode = new Map<string, Slot>();
  const departing: Pod[] = [];
  const emptySlot = (id: string, node?: string): Slot => {
    const name = node ? `the pod on ${node}` : 'a new pod';
    return { id, name, node, runs: present, labelled: true, perNode: true };
  };

  // A pod whose node has left the cluster is only waiting for garbage collection.
  for (const pod of cluster.pods.filter(
    (each) => isControlledBy(each, workload) && nodes.has(nodeOf(each)),
  )) {
    const [node, name] = [nodeOf(pod), pod.metadata.name];
    const other = byNode.get(node);
    if (other?.pod) {
      departing.push(pod);
      continue;
    }
    if (other?.leaving) departing.push(other.leaving);
    const runs = templateOf(pod);
    const labelled =
      label === undefined ? runs === key : pod.metadata.labels?.[REVISION_LABEL] === label;
    byNode.set(node, {
      ...emptySlot(node, node),
      name,
      ...(isLeaving(pod) ? { leaving: pod } : { pod, runs, labelled }),
    });
  }
  const slots = [...byNode.values()];
  const empty = vacated.filter((node) => nodes.has(node) && !byNode.has(node));
  // The status is late to count a node that has joined or returned, whose pod is down meanwhile.
  const wanted = Math.max(
    (workload.status?.desiredNumberScheduled ?? 0) + misscheduled(workload),
    slots.length + nodesAwaitingPod(cluster, slots).filter(({ ready }) => ready).length,
  );
  for (let index = 0; slots.length < wanted; index++) {
    slots.push(emptySlot(empty[index] ?? `(new ${index})`, empty[index]));
  }

  const own = ((hold && strategyToHandBack(hold)) ??
    workload.spec.updateStrategy ??
    {}) as DaemonSetStrategy;
  const generation = key === present ? workload.metadata.annotations?.[GENERATION] : undefined;
  return {
    size: slots.length,
    slots,
    departing,
    labels: { [REVISION_LABEL]: label ?? '', [GENERATION_LABEL]: generation ?? null },
    maxUnavailable: own.rollingUpdate?.maxUnavailable ?? 1,
    givesUpDeadNodes: true,
    creationFailure: cluster.creationFailure,
    controllerLag: hasObserved(workload) && label !== undefined ? undefined : CONTROLLER_LAG,
  };
}
