/*
 * What the Deployment controller puts in a ReplicaSet's metadata. `kubectl rollout undo` replaces
 * the Deployment's annotations with a ReplicaSet's, so one that lacked them would erase them all.
 */
import { KEYS } from '../api/keys.js';
import type { KubeObject } from '../objects/objects.js';
import { without } from '../objects/template.js';
import type { ObjectEdit } from './object-edit.js';

export const REVISION = 'deployment.kubernetes.io/revision';
/** The controller compares this with the Deployment's replicas to notice scaling. */
export const DESIRED_REPLICAS = 'deployment.kubernetes.io/desired-replicas';
export const MAX_REPLICAS = 'deployment.kubernetes.io/max-replicas';

const NOT_COPIED = [
  REVISION,
  DESIRED_REPLICAS,
  MAX_REPLICAS,
  'deployment.kubernetes.io/revision-history',
  'deprecated.deployment.rollback.to',
  'kubectl.kubernetes.io/last-applied-configuration',
  KEYS.hold,
  KEYS.stamp,
  KEYS.wake,
];

/** The annotations that pass from a Deployment to its ReplicaSet, and back in an undo. */
export function copiedAnnotations({ metadata }: KubeObject): Record<string, string> {
  return without(metadata.annotations, ...NOT_COPIED);
}

export function sizeAnnotations(replicas: number, maxSurge: number): Record<string, string> {
  return { [DESIRED_REPLICAS]: String(replicas), [MAX_REPLICAS]: String(replicas + maxSurge) };
}

/** An edit after which the ReplicaSet has these labels and annotations, and no others. */
export function replaceMetadata(
  { metadata }: KubeObject,
  labels: Record<string, string>,
  annotations: Record<string, string>,
): Pick<ObjectEdit, 'labels' | 'annotations'> {
  const removed = (map: object = {}): Record<string, null> =>
    Object.fromEntries(Object.keys(map).map((key) => [key, null]));
  return {
    labels: { ...removed(metadata.labels), ...labels },
    annotations: { ...removed(metadata.annotations), ...annotations },
  };
}
