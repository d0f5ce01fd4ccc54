import { KEYS } from '../api/keys.js';
import type { Deployment, Pod, ReplicaSet, Template } from '../objects/objects.js';
import { isControlledBy, isLeaving } from '../objects/pod.js';
import { templateKey } from '../objects/template.js';
import type { RevisionHistory } from './adapter.js';
import type { ClusterState } from './cluster-state.js';
import { REVISION } from './replicaset-metadata.js';

export const HASH_LABEL = 'pod-template-hash';

/** Oldest first, which is how the controller chooses between two with one template. */
export function replicaSetsOf({ workload, revisions }: RevisionHistory<Deployment>): ReplicaSet[] {
  return (revisions as ReplicaSet[])
    .filter((set) => isControlledBy(set, workload) && !set.metadata.deletionTimestamp)
    .sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp));
}

export function activeSetsOf(history: RevisionHistory<Deployment>): ReplicaSet[] {
  return replicaSetsOf(history).filter((set) => replicasOf(set) > 0);
}

export function totalOf(sets: ReplicaSet[]): number {
  return sets.reduce((sum, set) => sum + replicasOf(set), 0);
}

export function podsOf({ pods }: ClusterState<Deployment>, set: ReplicaSet): Pod[] {
  return pods.filter((pod) => isControlledBy(pod, set) && !isLeaving(pod));
}

export function replicasOf({ spec }: ReplicaSet | Deployment): number {
  return spec.replicas ?? 1;
}

export function revisionOf(set: ReplicaSet): number {
  return Number(set.metadata.annotations?.[REVISION] ?? 0);
}

export function revisionAfter(sets: ReplicaSet[]): number {
  return Math.max(0, ...sets.map(revisionOf)) + 1;
}

export function templateKeyOf(set: ReplicaSet): string {
  return templateKey(set.spec.template ?? {});
}

/**
 * Whether its template has a pod record. The template then differs from the Deployment's, which
 * hides the ReplicaSet from the Deployment controller.
 */
export function isMarked(set: ReplicaSet): boolean {
  return recordIn(set) !== undefined;
}

/** The record in its pod template. `kubectl rollout undo` copies a ReplicaSet's to the Deployment. */
export function recordIn({ spec }: ReplicaSet | Deployment): string | undefined {
  return spec.template?.metadata?.annotations?.[KEYS.record];
}

export function hashOf(set: ReplicaSet): string {
  return set.spec.selector.matchLabels?.[HASH_LABEL] ?? '';
}

/**
 * The template that this ReplicaSet must have for the controller to take it for the Deployment's.
 */
export function matchingTemplate({ spec }: Deployment, set: ReplicaSet): Template {
  const labels = { ...spec.template.metadata?.labels, [HASH_LABEL]: hashOf(set) };
  return { ...spec.template, metadata: { ...spec.template.metadata, labels } };
}
