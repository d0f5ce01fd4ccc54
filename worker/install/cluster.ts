import { Refusal } from '../../core/api/refusal.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { Kube } from '../../kube/client.js';
import { hasCode, isRejection } from '../../kube/errors.js';

export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
}

/** Connects for one task. If the API server rejects a request, this refuses with "Cannot `task`". */
export async function inCluster<T>(
  { kubeconfig, context }: ClusterOptions,
  task: string,
  work: (kube: Kube) => Promise<T>,
): Promise<T> {
  const kube = new Kube({ kubeconfig, context });
  try {
    return await work(kube);
  } catch (error) {
    if (!isRejection(error) && !hasCode(error, 404)) throw error;
    throw new Refusal(`Cannot ${task}: ${error.message}`);
  } finally {
    kube.close();
  }
}

export function apply(
  kube: Kube,
  resource: Resource,
  name: string,
  object: object,
  namespace?: string,
): Promise<unknown> {
  const options = { as: 'apply', query: { force: true } } as const;
  return kube.patch(path(resource, namespace, name), object, options);
}
