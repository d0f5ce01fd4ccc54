import type { ApiRequest } from '../core/holders/api-request.js';
import type { KubeObject } from '../core/objects/objects.js';
import type { Kube } from './client.js';
import { hasCode, unless } from './errors.js';

/** Makes one conditional write. Undefined if its object has changed, gone or been made meanwhile. */
export async function sendRequest<T extends KubeObject>(
  kube: Kube,
  { method, path, body }: Pick<ApiRequest, 'method' | 'path' | 'body'>,
): Promise<T | undefined> {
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
