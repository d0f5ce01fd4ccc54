import { fingerprint } from '../../api/fingerprint.js';
import type { RevisionHistory } from '../../kinds/adapter.js';
import type { ObjectEdit } from '../../kinds/object-edit.js';
import {
  REVISION,
  copiedAnnotations,
  replaceMetadata,
  sizeAnnotations,
} from '../../kinds/replicaset-metadata.js';
import {
  HASH_LABEL,
  hashOf,
  matchingTemplate,
  replicasOf,
  revisionOf,
} from '../../kinds/replicasets.js';
import { controllerReference } from '../../kinds/revisions.js';
import type { Deployment, KubeObject, Pod, ReplicaSet, Template } from '../../objects/objects.js';
import { path } from '../../objects/paths.js';
import { templateKey, withoutRevisionMarks } from '../../objects/template.js';
import { withRecord } from '../../stored/pod-record.js';
import { type ApiRequest, type RequestLabel, editObject } from '../api-request.js';
import type { PodRemoval } from '../holder-adapter.js';

const DELETION_COST = 'controller.kubernetes.io/pod-deletion-cost';

/**
 * The controller matches ReplicaSets by template, so any unused hash will do. Of two made in the
 * same second it takes the later name for the newer, and `s` sorts after every hash of its own.
 */
export function nameFor({ metadata }: Deployment, ...seed: string[]): string {
  return `${metadata.name.slice(0, 242)}-s${fingerprint([metadata.uid, ...seed]).slice(-9)}`;
}

/** The same whoever asks, so that a run and a worker that both miss a ReplicaSet create only one. */
export function unusedNameFor(
  { workload, revisions }: RevisionHistory<Deployment>,
  key: string,
): string {
  for (let count = 0; ; count++) {
    const name = nameFor(workload, key, `#${count}`);
    if (!revisions.some(({ metadata }) => metadata.name === name)) return name;
  }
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

export function editSet(set: ReplicaSet, label: RequestLabel, edit: ObjectEdit): ApiRequest {
  return editObject('replicasets', set, label, edit);
}

export function setTemplate(set: ReplicaSet, template: Template, marked: boolean): ObjectEdit {
  return { spec: { template: templateFor(template, hashOf(set), marked) } };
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

/** Deletes an empty ReplicaSet whose template another has too. */
export function deleteDuplicate({ metadata }: ReplicaSet, name: ApiRequest['name']): ApiRequest {
  const { uid, resourceVersion } = metadata;
  return {
    name,
    write: { kind: 'deleteDuplicate', replicaSet: metadata.name },
    method: 'DELETE',
    path: path('replicasets', metadata.namespace, metadata.name),
    body: { preconditions: { uid, resourceVersion } },
  };
}

export function scaleSet(set: ReplicaSet, replicas: number, edit: ObjectEdit = {}): ApiRequest {
  const { name: replicaSet } = set.metadata;
  const write = {
    kind: 'scaleReplicaSet',
    replicaSet,
    from: replicasOf(set),
    to: replicas,
  } as const;
  return editSet(set, { name: 'balance', write }, { ...edit, spec: { ...edit.spec, replicas } });
}

/** The pods are marked as the cheapest to delete, so that the scaling removes them and no others. */
export function removalOf(
  pods: Pod[],
  { set, replicas }: { set: ReplicaSet; replicas: number },
  now: number,
): PodRemoval {
  // The cost falls with time, so that a pod marked by an abandoned attempt does not go first.
  const cost = -Math.floor((now - Date.UTC(2025, 0)) / 1000);
  const annotations = { [DELETION_COST]: String(cost) };
  return { pods, annotations, revision: set, edit: { spec: { replicas } } };
}
