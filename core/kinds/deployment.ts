import { KEYS } from '../api/keys.js';
import { API_VERSIONS } from '../api/target.js';
import type { Deployment, Pod, ReplicaSet } from '../objects/objects.js';
import { isControlledBy, isLeaving } from '../objects/pod.js';
import { templateKey, withoutRevisionMarks } from '../objects/template.js';
import type { SurgeReason } from '../reasons/method.js';
import type { Hold } from '../stored/hold.js';
import { readRecord } from '../stored/pod-record.js';
import { storedHold } from '../stored/read-hold.js';
import type { Adapter, LayoutTarget, RevisionHistory, TemplateRevision } from './adapter.js';
import type { ClusterState } from './cluster-state.js';
import { liveSurge, ownMaxUnavailable, ownStrategy, surgeOf } from './deployment-strategy.js';
import type { Layout, Slot } from './layout.js';
import { MAX_REPLICAS, REVISION } from './replicaset-metadata.js';
import {
  HASH_LABEL,
  isMarked,
  podsOf,
  recordIn,
  replicaSetsOf,
  replicasOf,
  revisionOf,
  templateKeyOf,
  totalOf,
} from './replicasets.js';
import { controllerReference, hasObserved } from './revisions.js';

/** The key for a template that is no longer known, since its ReplicaSet was given another. */
const FORGOTTEN = 'unknown';

export const deployment: Adapter<Deployment> = {
  apiVersion: API_VERSIONS.Deployment,
  kind: 'Deployment',
  resource: 'deployments',
  revisionResource: 'replicasets',
  controller: 'deployment-controller',
  strategyField: 'strategy',
  immutable: ['selector'],
  operatorFields: ['replicas', 'paused'],
  controllerAnnotations: [REVISION],
  podOwner: { apiVersion: 'apps/v1', kind: 'ReplicaSet' },
  scales: true,
  surgesByDefault(observed) {
    const { workload } = observed;
    const hold = storedHold(observed);
    const mayGoDown = ownMaxUnavailable(workload, hold, replicasOf(workload)) > 0;
    return surgeOf(workload, hold) > 0 && !mayGoDown;
  },
  revisions: templateRevisions,
  layout,
  podMetadata(cluster) {
    const set = replicaSetsOf(cluster).at(-1);
    return {
      labels: { [HASH_LABEL]: set?.metadata.labels?.[HASH_LABEL] ?? 'unknown' },
      ownerReferences: set && [controllerReference('ReplicaSet', set)],
    };
  },
  podSpec: (_workload, template) => template.spec,
  isFullyReady: (workload) =>
    hasObserved(workload) && (workload.status?.readyReplicas ?? 0) >= replicasOf(workload),
  hasOutdatedPods: ({ status }) => (status?.updatedReplicas ?? 0) < (status?.replicas ?? 0),
  hasCountedUpdates: ({ workload }) => hasObserved(workload),
  wouldReplace: ({ workload }, slots) =>
    slots.filter(
      ({ pod, runs, surgeReason }) =>
        pod && (surgeReason || runs !== templateKey(workload.spec.template)),
    ),
};

function templateRevisions(cluster: RevisionHistory<Deployment>): TemplateRevision[] {
  return replicaSetsOf(cluster).map((set) => ({
    key: templateKeyOf(set),
    template: withoutRevisionMarks(set.spec.template ?? {}),
    number: revisionOf(set),
    label: set.metadata.labels?.[HASH_LABEL] ?? '',
    createdAt: set.metadata.creationTimestamp,
  }));
}

function layout(cluster: ClusterState<Deployment>, { hold }: LayoutTarget): Layout {
  const { workload } = cluster;
  const sets = replicaSetsOf(cluster);
  const held = hold?.replicaSets;
  const storedReason: SurgeReason = held?.why
    ? { kind: 'stored', text: held.why }
    : { kind: 'otherReplicaSet' };
  const slots: Slot[] = [];
  let isLagging = !hasObserved(workload) || (held !== undefined && !isBalanced(workload, sets));
  const addEmptySlot = (runs: string, surgeReason?: SurgeReason): void => {
    const id = `(new ${slots.filter(({ pod }) => !pod).length})`;
    slots.push({ id, name: 'a new pod', runs, surgeReason, labelled: true });
  };
  for (const set of sets) {
    const surgeReason = held && held.destination !== set.metadata.name ? storedReason : undefined;
    const base = baseOf(cluster, set, held);
    const pods = podsOf(cluster, set);
    for (const pod of pods) {
      const { name } = pod.metadata;
      slots.push({
        id: name,
        name,
        node: pod.spec.nodeName,
        pod,
        runs: templateOfPod(pod, workload, base),
        surgeReason,
        labelled: true,
      });
    }
    for (let count = pods.length; count < replicasOf(set); count++) {
      addEmptySlot(templateKeyOf(set), surgeReason);
    }
    isLagging ||= !hasObserved(set) || pods.length > replicasOf(set);
  }
  const size = replicasOf(workload);
  // Replicas that no ReplicaSet has been given yet are down too.
  isLagging ||= slots.length < size;
  while (slots.length < size) addEmptySlot(templateKey(workload.spec.template));
  const own = ownStrategy(workload, hold);
  const surges = slots.some(({ surgeReason }) => surgeReason);
  return {
    size,
    slots,
    departing: cluster.pods.filter(
      (pod) =>
        pod.metadata.deletionTimestamp &&
        isLeaving(pod) &&
        sets.some((set) => isControlledBy(pod, set)),
    ),
    labels: {},
    maxUnavailable: own.rollingUpdate?.maxUnavailable ?? 1,
    surges,
    surge: surges ? surgeOf(workload, hold) : undefined,
    creationFailure: sets
      .flatMap((set) => (replicasOf(set) > 0 && set.status?.conditions) || [])
      .find(({ type, status }) => type === 'ReplicaFailure' && status === 'True')?.message,
    givesUpDeadNodes: own.type !== 'Recreate',
    recreationBan: own.type === 'Recreate' ? { kind: 'podsMustNotOverlap' } : undefined,
    controllerLag: isLagging ? { kind: 'controller', of: 'Deployment' } : undefined,
  };
}

/** Undefined when the pod's record is damaged, since only that tells a patched pod from others. */
function templateOfPod(pod: Pod, workload: Deployment, base: string): string | undefined {
  const { value, damage } = readRecord(pod);
  if (damage) return undefined;
  if (base === FORGOTTEN) return value?.runs;
  // `kubectl rollout undo` can copy a ReplicaSet's record into the Deployment's template. Every
  // later pod inherits that record, whatever it runs.
  const copied = recordIn(workload);
  return copied === pod.metadata.annotations?.[KEYS.record] ? base : (value?.runs ?? base);
}

/**
 * Whether the controller has shared replicas + maxSurge among the ReplicaSets, and recorded that on
 * them.
 */
function isBalanced(workload: Deployment, sets: ReplicaSet[]): boolean {
  const active = sets.filter((set) => replicasOf(set) > 0);
  const total = totalOf(active);
  const surge = liveSurge(workload);
  if (active.length < 2 || surge === undefined) return total <= replicasOf(workload);
  const wanted = replicasOf(workload) + surge;
  const isRecorded = ({ metadata }: ReplicaSet): boolean =>
    metadata.annotations?.[MAX_REPLICAS] === String(wanted);
  return total === wanted && active.every(isRecorded);
}

/** The key of the template that the ReplicaSet's pods run, unless their record says otherwise. */
export function baseOf(
  cluster: ClusterState<Deployment>,
  set: ReplicaSet,
  held: Hold['replicaSets'],
): string {
  if (held) return held.bases[set.metadata.name] ?? templateKeyOf(set);
  // Once Stayput has given a ReplicaSet another template, its new pods have a record. So a pod with
  // none runs the earlier template. Revision 0 means that the template was only marked, and not
  // replaced.
  const hasNoRecord = ({ metadata }: Pod): boolean => !metadata.annotations?.[KEYS.record];
  const forgotten = isMarked(set) && revisionOf(set) > 0 && podsOf(cluster, set).some(hasNoRecord);
  return forgotten ? FORGOTTEN : templateKeyOf(set);
}
