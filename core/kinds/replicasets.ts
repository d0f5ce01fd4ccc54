import { fingerprint } from '../api/fingerprint.js';
import type { Deployment, KubeObject, Pod, ReplicaSet, Template } from '../objects/objects.js';
import { path } from '../objects/paths.js';
import { isControlledBy, isLeaving } from '../objects/pod.js';
import { templateKey, withoutRevisionMarks } from '../objects/template.js';
import type { ClusterState } from '../planner/cluster-state.js';
import { KEYS } from '../stored/keys.js';
import { withRecord } from '../update/pod-patch.js';
import type { ApiRequest, RevisionHistory } from './adapter.js';
import { type ObjectEdit, conditionalPatch } from './object-edit.js';
import {
  REVISION,
  copiedAnnotations,
  replaceMetadata,
  sizeAnnotations,
} from './replicaset-metadata.js';
import type { ReplicaSetSize } from './replicaset-scaling.js';
import { controllerReference } from './revisions.js';

export const HASH_LABEL = 'pod-template-hash';

/** Oldest first, which is how the controller chooses between two with one template. */
export function replicaSetsOf({ workload, revisions }: RevisionHistory<Deployment>): ReplicaSet[] {
  return (revisions as ReplicaSet[])
    .filter((set) => isControlledBy(set, workload) && !set.metadata.deletionTimestamp)
    .sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp));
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

export function sizeOfSet(set: ReplicaSet): ReplicaSetSize {
  const { name, creationTimestamp } = set.metadata;
  return { name, replicas: replicasOf(set), createdAt: creationTimestamp };
}

/** The controller matches ReplicaSets by template, so any unused hash will do. */
export function nameFor({ metadata }: Deployment, ...seed: string[]): string {
  return `${metadata.name.slice(0, 242)}-${fingerprint([metadata.uid, ...seed]).slice(-10)}`;
}

/** `marked`: its pods are created with a record of the template that they run. */
function templateFor(template: Template, hash: string, marked = false): Template {
  const { metadata = {}, spec } = withoutRevisionMarks(template);
  const annotations = marked
    ? { ...metadata.annotations, ...withRecord({ runs: templateKey(template) }) }
    : metadata.annotations;
  return {
    metadata: { ...metadata, labels: { ...metadata.labels, [HASH_LABEL]: hash }, annotations },
    spec,
  };
}

/** The record in its template also keeps the controller from matching it to the Deployment's. */
export function isMarked(set: ReplicaSet): boolean {
  return recordIn(set) !== undefined;
}

/** The record in its pod template. `kubectl rollout undo` copies a ReplicaSet's to the Deployment. */
export function recordIn({ spec }: ReplicaSet | Deployment): string | undefined {
  return spec.template?.metadata?.annotations?.[KEYS.record];
}

/** The activity that makes a request, and what the request is for. */
export type RequestLabel = Pick<ApiRequest, 'name' | 'write'>;

export function editSet(set: ReplicaSet, label: RequestLabel, edit: ObjectEdit): ApiRequest {
  const { namespace, name } = set.metadata;
  return {
    ...label,
    method: 'PATCH',
    path: path('replicasets', namespace, name),
    body: conditionalPatch(set, edit),
  };
}

export function hashOf(set: ReplicaSet): string {
  return set.spec.selector.matchLabels?.[HASH_LABEL] ?? '';
}

export function setTemplate(set: ReplicaSet, template: Template, marked: boolean): ObjectEdit {
  return { spec: { template: templateFor(template, hashOf(set), marked) } };
}

/** The Deployment's template, letter for letter, as this ReplicaSet would have it. */
export function matchingTemplate({ spec }: Deployment, set: ReplicaSet): Template {
  const labels = { ...spec.template.metadata?.labels, [HASH_LABEL]: hashOf(set) };
  return { ...spec.template, metadata: { ...spec.template.metadata, labels } };
}

/** Makes it the ReplicaSet that the controller would have made for the Deployment as it is now. */
export function makeLatest(
  workload: Deployment,
  set: ReplicaSet,
  revision: number,
  maxSurge: number,
): ApiRequest {
  const template = matchingTemplate(workload, set);
  const annotations = {
    ...copiedAnnotations(workload),
    ...sizeAnnotations(replicasOf(workload), maxSurge),
    [REVISION]: String(Math.max(revision, revisionOf(set))),
  };
  const metadata = replaceMetadata(set, template.metadata?.labels ?? {}, annotations);
  const write = { kind: 'makeLatestRevision', replicaSet: set.metadata.name } as const;
  return editSet(set, { name: 'handBack', write }, { spec: { template }, ...metadata });
}

export interface NewReplicaSet {
  name: string;
  template: Template;
  revision: number;
  /** The Deployment's own. */
  maxSurge: number;
  marked?: boolean;
  /** Whose annotations it gets, if not the Deployment's. */
  annotatedLike?: KubeObject;
}

export function createSet(
  owner: Deployment,
  label: RequestLabel,
  { name, template, revision, maxSurge, marked, annotatedLike = owner }: NewReplicaSet,
): ApiRequest {
  const hash = name.slice(name.lastIndexOf('-') + 1);
  const { selector, minReadySeconds } = owner.spec;
  const hashed = templateFor(template, hash, marked);
  const body = {
    metadata: {
      name,
      labels: hashed.metadata?.labels,
      annotations: {
        ...copiedAnnotations(annotatedLike),
        ...sizeAnnotations(replicasOf(owner), maxSurge),
        [REVISION]: String(revision),
      },
      ownerReferences: [{ ...controllerReference('Deployment', owner), blockOwnerDeletion: true }],
    },
    spec: {
      replicas: 0,
      minReadySeconds,
      selector: { ...selector, matchLabels: { ...selector.matchLabels, [HASH_LABEL]: hash } },
      template: hashed,
    },
  };
  return { ...label, method: 'POST', path: path('replicasets', owner.metadata.namespace), body };
}
