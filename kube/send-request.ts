import { KEYS } from '../core/api/keys.js';
import type { ApiRequest } from '../core/holders/api-request.js';
import type { KubeObject } from '../core/objects/objects.js';
import type { Kube } from './client.js';
import { hasCode, unless } from './errors.js';
import { newFencingToken } from './pod-writes.js';

/** Makes one conditional write. Undefined if its object has changed, gone or been made meanwhile. */
export async function sendRequest<T extends KubeObject>(
  kube: Kube,
  { method, path, body, fences = [] }: Pick<ApiRequest, 'method' | 'path' | 'body' | 'fences'>,
): Promise<T | undefined> {
  for (const each of fences) if (!(await fence(kube, each.path, each.resourceVersion))) return;
  const as = Array.isArray(body) ? 'json' : 'merge';
  const send = (what: object): Promise<T | undefined> =>
    unless([404, 409], kube.request<T>(method, path, what, { as }));
  try {
    return await send(body);
  } catch (error) {
    // OpenShift lets only those who may update a Deployment's finalizers block its deletion.
    if (!hasCode(error, 403) || !error.message.includes('blockOwnerDeletion')) throw error;
    const { metadata } = body as KubeObject;
    const ownerReferences = metadata.ownerReferences?.map((owner) => ({
      ...owner,
      blockOwnerDeletion: undefined,
    }));
    return send({ ...body, metadata: { ...metadata, ownerReferences } });
  }
}

/** False if the object has changed or gone since that version. */
async function fence(kube: Kube, path: string, resourceVersion: string): Promise<boolean> {
  const write = (metadata: object): Promise<unknown> =>
    unless([404, 409], kube.patch(path, { metadata }));
  if (!(await write({ resourceVersion, annotations: newFencingToken() }))) return false;
  // `kubectl rollout undo` would copy a token that stayed on a ReplicaSet to its Deployment.
  await write({ annotations: { [KEYS.stamp]: null } });
  return true;
}
