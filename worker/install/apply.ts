import { type Resource, path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';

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
