import { type ObjectEdit, conditionalPatch } from '../kinds/object-edit.js';
import type { KubeObject, Pod } from '../objects/objects.js';
import { type Resource, path } from '../objects/paths.js';
import type { WorkloadAction } from '../progress/reconcile-result.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';

/** One conditional write to the workload or to what it owns. */
export interface ApiRequest {
  /** The activity that makes it. */
  name: WorkloadAction['name'];
  write: WorkloadWrite;
  method: 'POST' | 'PATCH' | 'DELETE';
  path: string;
  /** An array is a JSON patch, and any other patch a merge patch. */
  body: object;
  /**
   * Other objects on which the decision rests. Each gets a fencing token first, so that the request
   * fails if someone has written one of them, and their write fails if it is still to come.
   */
  fences?: { path: string; resourceVersion: string }[];
  /** The watch that will show the write, unless it is to the workload or a revision. */
  changes?: 'guard' | 'pods';
}

/** The activity that makes a request, and what the request is for. */
export type RequestLabel = Pick<ApiRequest, 'name' | 'write'>;

/** A patch that applies only to this version of the object. */
export function editObject(
  resource: Resource,
  object: KubeObject,
  label: RequestLabel,
  edit: ObjectEdit,
): ApiRequest {
  const { namespace, name } = object.metadata;
  const body = conditionalPatch(object, edit);
  return { ...label, method: 'PATCH', path: path(resource, namespace, name), body };
}

/** A write to a pod's labels or annotations, which changes how its controller counts that pod. */
export function editPod(pod: Pod, write: WorkloadWrite, edit: ObjectEdit): ApiRequest {
  return { ...editObject('pods', pod, { name: 'balance', write }, edit), changes: 'pods' };
}
