import { KINDS, type Target } from '../core/api/target.js';
import { adapterFor, pathOf } from '../core/kinds/index.js';
import type { KubeObject, Pod, ReplicaSet, Workload } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { selects } from '../core/objects/selector.js';
import type { Kube } from '../kube/client.js';

type Owner = NonNullable<KubeObject['metadata']['ownerReferences']>[number];

/**
 * The workload that controls a pod, directly or through one of its revisions.
 *
 * Whoever may edit a pod may also write its ownerReferences. So each owner must exist under that
 * UID and select the pod, or a pod could be used to start runs on any workload.
 */
export async function workloadOf(kube: Kube, pod: Pod): Promise<Target | undefined> {
  const { namespace = '', labels = {} } = pod.metadata;
  const adapters = KINDS.map(adapterFor);
  const confirm = async (owner: Owner, at: string): Promise<KubeObject | undefined> => {
    const found = await kube.find<Workload | ReplicaSet>(at);
    return found?.metadata.uid === owner.uid && selects(found.spec.selector, labels)
      ? found
      : undefined;
  };

  let owner = controllerOf(pod);
  const indirect = adapters.find(({ podOwner }) => podOwner && isOfType(owner, podOwner));
  if (owner && indirect) {
    const revision = await confirm(owner, path(indirect.revisionResource, namespace, owner.name));
    owner = revision && controllerOf(revision);
  }
  const adapter = adapters.find((each) => isOfType(owner, each));
  if (!owner || !adapter) return undefined;
  const target = { kind: adapter.kind, name: owner.name, namespace };
  return (await confirm(owner, pathOf(target))) && target;
}

function controllerOf({ metadata }: KubeObject): Owner | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

function isOfType(owner: Owner | undefined, type: { apiVersion: string; kind: string }): boolean {
  return owner?.apiVersion === type.apiVersion && owner.kind === type.kind;
}
