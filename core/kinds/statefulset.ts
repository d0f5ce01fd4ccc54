import { API_VERSIONS } from '../api/target.js';
import type { Pod, StatefulSet } from '../objects/objects.js';
import { path } from '../objects/paths.js';
import { isLeaving } from '../objects/pod.js';
import { templateKey } from '../objects/template.js';
import type { ClusterState } from '../planner/cluster-state.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import type { WaitReason } from '../reasons/wait.js';
import { type Hold, strategyToHandBack } from '../stored/hold.js';
import type {
  Adapter,
  LayoutTarget,
  ApiRequest,
  RevisionHistory,
  TemplateRevision,
} from './adapter.js';
import type { Layout, Slot } from './layout.js';
import { conditionalPatch, holdAnnotation } from './object-edit.js';
import {
  ON_DELETE,
  REVISION_LABEL,
  controllerReference,
  controllerRevisions,
  hasObserved,
  isOwnedOrOrphan,
  templateFinder,
} from './revisions.js';

type Strategy = NonNullable<StatefulSet['spec']['updateStrategy']>;

const CONTROLLER_LAG: WaitReason = { kind: 'controller', of: 'StatefulSet' };

export const statefulSet: Adapter<StatefulSet> = {
  apiVersion: API_VERSIONS.StatefulSet,
  kind: 'StatefulSet',
  resource: 'statefulsets',
  revisionResource: 'controllerrevisions',
  controller: 'statefulset-controller',
  strategyField: 'updateStrategy',
  immutable: ['selector', 'serviceName', 'podManagementPolicy', 'volumeClaimTemplates'],
  replaceableFields: { podManagementPolicy: 'OrderedReady', volumeClaimTemplates: [] },
  operatorFields: ['replicas'],
  stableNames: true,
  scales: true,
  firstOrdinal,
  revisions: templateRevisions,
  layout,

  podMetadata: ({ workload }) => ({
    labels: {
      [REVISION_LABEL]: workload.status?.updateRevision ?? 'unknown',
      'statefulset.kubernetes.io/pod-name': `${workload.metadata.name}-${firstOrdinal(workload)}`,
      'apps.kubernetes.io/pod-index': String(firstOrdinal(workload)),
    },
    ownerReferences: [controllerReference('StatefulSet', workload)],
  }),

  podSpec({ metadata, spec }, template) {
    const claims = (spec.volumeClaimTemplates ?? []).map((claim) => claim.metadata?.name ?? '');
    const volumes = [
      ...(template.spec?.volumes ?? []).filter(({ name }) => !claims.includes(name)),
      ...claims.map((name) => ({
        name,
        persistentVolumeClaim: { claimName: `${name}-${metadata.name}-0` },
      })),
    ];
    return template.spec && { ...template.spec, volumes };
  },

  isFullyReady: (workload) =>
    hasObserved(workload) && (workload.status?.readyReplicas ?? 0) >= (workload.spec.replicas ?? 1),
  hasOutdatedPods: ({ spec, status }) =>
    (status?.updatedReplicas ?? 0) <
    (status?.replicas ?? 0) - partitionOf(spec.updateStrategy ?? {}),
  isHeld: ({ spec: { updateStrategy = {} } }, { parkedAt }) =>
    updateStrategy.type === 'OnDelete' ||
    (parkedAt !== undefined && partitionOf(updateStrategy) === parkedAt),

  showsHold: ({ spec: { updateStrategy: live = {} } }, own: Strategy) =>
    live.type === 'OnDelete' ? own.type !== 'OnDelete' : partitionOf(live) > partitionOf(own),

  holdField: ['updateStrategy'],

  hold: (_cluster, hold) => ({
    hold: { ...hold, parkedAt: undefined },
    fields: hold.holder.kind === 'OnDelete' ? {} : { updateStrategy: ON_DELETE },
  }),

  beforePods({ input: { cluster }, batch }, hold) {
    if (hold.parkedAt === undefined || batch.selected.length === 0) return undefined;
    return setPartition(cluster.workload, hold, undefined);
  },

  park,

  wouldReplace({ workload }, slots, strategy: Strategy) {
    if (strategy.type === 'OnDelete') return [];
    const lowest = firstOrdinal(workload) + partitionOf(strategy);
    return slots.filter(
      (slot) => slot.pod && (slot.ordinal ?? 0) >= lowest && isOnOldRevision(slot.pod, workload),
    );
  },

  beforeHandBack: ({ input }) =>
    countsEveryUpdatedPod(input.cluster) ? undefined : { wait: CONTROLLER_LAG },
  lift: (updateStrategy) => ({ updateStrategy }),
};

function templateRevisions(cluster: RevisionHistory<StatefulSet>): TemplateRevision[] {
  return controllerRevisions(cluster, ({ metadata }) => metadata.name);
}

export function firstOrdinal(workload: StatefulSet): number {
  return workload.spec.ordinals?.start ?? 0;
}

function partitionOf(strategy: Strategy): number {
  return strategy.rollingUpdate?.partition ?? 0;
}

function isOnOldRevision(pod: Pod, { status }: StatefulSet): boolean {
  return pod.metadata.labels?.[REVISION_LABEL] !== status?.updateRevision;
}

function membersOf({ workload, pods }: ClusterState<StatefulSet>): Map<string, Pod> {
  const prefix = `${workload.metadata.name}-`;
  const isMember = (pod: Pod): boolean =>
    pod.metadata.name.startsWith(prefix) &&
    /^\d+$/.test(pod.metadata.name.slice(prefix.length)) &&
    isOwnedOrOrphan(pod, workload);
  return new Map(pods.filter(isMember).map((pod) => [pod.metadata.name, pod]));
}

function layout(cluster: ClusterState<StatefulSet>, { key, hold }: LayoutTarget): Layout {
  const { workload } = cluster;
  const { spec, status } = workload;
  const history = templateRevisions(cluster);
  const templateOf = templateFinder(history, hold);
  const revisionNamed = (label: string | undefined): TemplateRevision | undefined =>
    history.find((v) => v.label === label);
  const present = templateKey(spec.template);
  const observed = hasObserved(workload) && revisionNamed(status?.updateRevision) !== undefined;
  const label = key === present ? status?.updateRevision : hold?.goodRevision;
  const own = ((hold && strategyToHandBack(hold)) ?? spec.updateStrategy ?? {}) as Strategy;
  const livePartition =
    spec.updateStrategy?.type === 'OnDelete' ? 0 : partitionOf(spec.updateStrategy ?? {});
  const members = membersOf(cluster);

  const slots = Array.from({ length: spec.replicas ?? 1 }, (_, index): Slot => {
    const ordinal = firstOrdinal(workload) + index;
    const name = `${workload.metadata.name}-${ordinal}`;
    const pod = members.get(name);
    members.delete(name);
    const skipReason: Slot['skipReason'] =
      index < partitionOf(own) ? { kind: 'belowPartition' } : undefined;
    const node = pod?.spec.nodeName;
    if (!pod || isLeaving(pod)) {
      const runs = index < livePartition ? revisionNamed(status?.currentRevision)?.key : present;
      return { id: name, name, ordinal, node, skipReason, leaving: pod, runs, labelled: true };
    }
    const revision = pod.metadata.labels?.[REVISION_LABEL];
    const runs = observed && revision === status?.updateRevision ? present : templateOf(pod);
    const labelled = observed ? revision === label : runs === key;
    return { id: name, name, ordinal, node, skipReason, pod, runs, labelled };
  });
  return {
    size: slots.length,
    slots,
    departing: [],
    labels: { [REVISION_LABEL]: label ?? '' },
    maxUnavailable: own.rollingUpdate?.maxUnavailable ?? 1,
    ordered: spec.podManagementPolicy !== 'Parallel',
    controllerLag: observed ? undefined : CONTROLLER_LAG,
    creationFailure: cluster.creationFailure,
  };
}

/** Until the controller counts every updated pod, it may delete one for its old label. */
function countsEveryUpdatedPod(cluster: ClusterState<StatefulSet>): boolean {
  const { workload } = cluster;
  const members = [...membersOf(cluster).values()].filter((pod) => !pod.metadata.deletionTimestamp);
  const updated = members.filter((pod) => !isOnOldRevision(pod, workload)).length;
  return hasObserved(workload) && (workload.status?.updatedReplicas ?? 0) === updated;
}

/**
 * Under OnDelete, a deleted pod comes back on the new template. So while a run waits, the hold is
 * the StatefulSet's own partition, set just above the highest outdated pod.
 */
function park({ input }: PlannerOutput<StatefulSet>, hold: Hold): ApiRequest | undefined {
  const { cluster } = input;
  const { workload } = cluster;
  if (hold.parkedAt !== undefined || (hold.strategy as Strategy).type === 'OnDelete') {
    return undefined;
  }
  const outdated = input.layout.slots.filter(({ pod }) => pod && isOnOldRevision(pod, workload));
  // A pod deleted below the partition is created from currentRevision, whatever its neighbours run.
  const allOnCurrent = outdated.every(
    ({ pod }) => pod?.metadata.labels?.[REVISION_LABEL] === workload.status?.currentRevision,
  );
  const highest = outdated.at(-1)?.ordinal;
  if (highest === undefined || !allOnCurrent || !countsEveryUpdatedPod(cluster)) return undefined;
  return setPartition(workload, hold, highest - firstOrdinal(workload) + 1);
}

/** With no partition, the strategy goes back to OnDelete. */
function setPartition(workload: StatefulSet, hold: Hold, parkedAt: number | undefined): ApiRequest {
  const partitioned = { type: 'RollingUpdate', rollingUpdate: { partition: parkedAt } };
  return {
    name: parkedAt ? 'park' : 'unpark',
    write: parkedAt ? { kind: 'setPartition', partition: parkedAt } : { kind: 'clearPartition' },
    method: 'PATCH',
    path: path('statefulsets', workload.metadata.namespace, workload.metadata.name),
    body: conditionalPatch(workload, {
      spec: { updateStrategy: parkedAt ? partitioned : ON_DELETE },
      annotations: holdAnnotation({ ...hold, parkedAt }),
    }),
  };
}
