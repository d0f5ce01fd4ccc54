import { API_VERSIONS } from '../api/target.js';
import type { Pod, StatefulSet } from '../objects/objects.js';
import { ordinalIn } from '../objects/ordinals.js';
import { isLeaving } from '../objects/pod.js';
import { templateKey } from '../objects/template.js';
import type { WaitReason } from '../reasons/wait.js';
import { strategyToHandBack } from '../stored/hold.js';
import type { Adapter, LayoutTarget, RevisionHistory, TemplateRevision } from './adapter.js';
import type { ClusterState } from './cluster-state.js';
import type { Layout, Slot } from './layout.js';
import {
  REVISION_LABEL,
  controllerReference,
  controllerRevisions,
  hasObserved,
  isOwnedOrOrphan,
  templateFinder,
} from './revisions.js';

export type StatefulSetStrategy = NonNullable<StatefulSet['spec']['updateStrategy']>;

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
    (status?.replicas ?? 0) - ownPartition(spec.updateStrategy ?? {}),
  hasCountedUpdates,

  wouldReplace({ workload }, slots, strategy: StatefulSetStrategy) {
    if (strategy.type === 'OnDelete') return [];
    const lowest = firstOrdinal(workload) + ownPartition(strategy);
    return slots.filter(
      (slot) => slot.pod && (slot.ordinal ?? 0) >= lowest && isOnOldRevision(slot.pod, workload),
    );
  },
};

function templateRevisions(cluster: RevisionHistory<StatefulSet>): TemplateRevision[] {
  return controllerRevisions(cluster, ({ metadata }) => metadata.name);
}

export function firstOrdinal(workload: StatefulSet): number {
  return workload.spec.ordinals?.start ?? 0;
}

/** The `partition` of the StatefulSet's strategy, which is not that of a step. */
export function ownPartition(strategy: StatefulSetStrategy): number {
  return strategy.rollingUpdate?.partition ?? 0;
}

export function isOnOldRevision(pod: Pod, { status }: StatefulSet): boolean {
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
  const own = ((hold && strategyToHandBack(hold)) ??
    spec.updateStrategy ??
    {}) as StatefulSetStrategy;
  const livePartition =
    spec.updateStrategy?.type === 'OnDelete' ? 0 : ownPartition(spec.updateStrategy ?? {});
  const members = membersOf(cluster);

  const slots = Array.from({ length: spec.replicas ?? 1 }, (_, index): Slot => {
    const ordinal = firstOrdinal(workload) + index;
    const name = `${workload.metadata.name}-${ordinal}`;
    const pod = members.get(name);
    members.delete(name);
    const skipReason: Slot['skipReason'] =
      index < ownPartition(own) ? { kind: 'belowPartition' } : undefined;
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
    surplus: [...members].map(([name, pod]) => ({
      ...{ id: name, name, ordinal: ordinalIn(name, workload.metadata.name) },
      ...{ node: pod.spec.nodeName, labelled: true },
      ...(isLeaving(pod) ? { leaving: pod } : { pod }),
    })),
    labels: { [REVISION_LABEL]: label ?? '' },
    maxUnavailable: own.rollingUpdate?.maxUnavailable ?? 1,
    ordered: spec.podManagementPolicy !== 'Parallel',
    controllerLag: observed ? undefined : CONTROLLER_LAG,
    creationFailure: cluster.creationFailure,
  };
}

function hasCountedUpdates(cluster: ClusterState<StatefulSet>): boolean {
  const { workload } = cluster;
  const members = [...membersOf(cluster).values()].filter((pod) => !pod.metadata.deletionTimestamp);
  const updated = members.filter((pod) => !isOnOldRevision(pod, workload)).length;
  return hasObserved(workload) && (workload.status?.updatedReplicas ?? 0) === updated;
}

export function isMember(pod: Pod, workload: StatefulSet): boolean {
  const named = ordinalIn(pod.metadata.name, workload.metadata.name) !== undefined;
  return named && isOwnedOrOrphan(pod, workload);
}
