/* Reads and writes around a guard that happen outside any run. */
import { KEYS } from '../core/api/keys.js';
import type { Target } from '../core/api/target.js';
import { marksOf } from '../core/guard/marks.js';
import { guardBinding, ownedBy } from '../core/guard/objects.js';
import { guardName, guardPath } from '../core/guard/role.js';
import { guardAdapterFor } from '../core/holders/index.js';
import type { ClusterState } from '../core/kinds/cluster-state.js';
import { adapterFor, pathOf } from '../core/kinds/index.js';
import type { PinRecords } from '../core/nodes/pins.js';
import type { KubeObject, ObservedWorkload, Pod, Role } from '../core/objects/objects.js';
import { type Resource, path } from '../core/objects/paths.js';
import { isControlledBy } from '../core/objects/pod.js';
import { selectorQuery } from '../core/objects/selector.js';
import { observePod } from '../core/update/pod-observation.js';
import type { Kube } from './client.js';
import { unless } from './errors.js';

/** The workload's pods and revisions as they are now, with no watch and nothing about nodes. */
export async function readOwned(
  kube: Kube,
  { kind, namespace }: Target,
  observed: ObservedWorkload,
): Promise<ClusterState> {
  const { workload } = observed;
  const query = { labelSelector: selectorQuery(workload.spec.selector) };
  const [pods, revisions] = await Promise.all([
    kube.list<Pod>(path('pods', namespace), query),
    kube.list<KubeObject>(path(adapterFor(kind).revisionResource, namespace), query),
  ]);
  const now = Date.now();
  return {
    ...observed,
    now,
    pods,
    revisions,
    nodes: new Map(),
    budgets: [],
    observationOf: (pod) => observePod(undefined, pod, now),
    actedOnPatch: new Map(),
  };
}

/** Creates the guard's Role or RoleBinding, owned by the workload. One that exists is left. */
export async function createGuardObject(
  kube: Kube,
  resource: 'roles' | 'rolebindings',
  target: Target,
  workload: KubeObject,
  { labels, rules }: { labels?: Record<string, string>; rules?: Role['rules'] },
): Promise<void> {
  const metadata = { name: guardName(target), labels, ownerReferences: ownedBy(target, workload) };
  const body = resource === 'roles' ? { metadata, rules } : { metadata, ...guardBinding(target) };
  await unless([409], kube.create(path(resource, target.namespace), body));
}

/** The Role goes last, since it is what tells a worker that there is something to clean up. */
export async function deleteGuardObjects(
  kube: Kube,
  target: Target,
  { role, binding }: { role?: KubeObject; binding?: KubeObject },
): Promise<void> {
  for (const [resource, object] of [
    ['rolebindings', binding],
    ['roles', role],
  ] as const) {
    if (!object) continue;
    const { uid, resourceVersion } = object.metadata;
    const preconditions = { uid, resourceVersion };
    await unless([404, 409], kube.delete(guardPath(target, resource), { preconditions }));
  }
}

export async function writeWorkloadStatus(
  kube: Kube,
  target: Target,
  { metadata: { resourceVersion } }: KubeObject,
  status: object,
): Promise<void> {
  await unless(
    [404, 409],
    kube.patch(pathOf(target, 'status'), { metadata: { resourceVersion }, status }),
  );
}

/** The guard lets a controller delete a pod that has this mark. */
export async function markRemovable(kube: Kube, pods: Pod[], isRemovable: boolean): Promise<void> {
  const annotations = { [KEYS.removable]: isRemovable ? 'true' : null };
  await Promise.all(pods.map((pod) => annotate(kube, 'pods', pod, annotations)));
}

/**
 * A controller that has been turned down waits up to 17 minutes before it tries again, unless
 * something that it owns changes.
 */
export async function wakeController(
  kube: Kube,
  target: Target,
  cluster: ClusterState,
): Promise<void> {
  const { workload, pods, revisions } = cluster;
  const { podOwner, revisionResource } = adapterFor(target.kind);
  const resource = podOwner ? revisionResource : 'pods';
  const owned = (podOwner ? revisions : pods).find(
    (each) => isControlledBy(each, workload) && !each.metadata.deletionTimestamp,
  );
  if (!owned) return;
  await annotate(kube, resource, owned, { [KEYS.wake]: String(cluster.now) });
  await annotate(kube, resource, owned, { [KEYS.wake]: null });
}

/** Leaves a workload whose guard is not in force so that its controller can go on by itself. */
export async function tidyAfterGuard(
  kube: Kube,
  target: Target,
  cluster: ClusterState,
  { removeMarks }: { removeMarks: boolean },
): Promise<void> {
  for (const { method, path: at, body } of guardAdapterFor(target.kind).afterGuard?.(cluster) ??
    []) {
    await unless([404], kube.request(method, at, body, { as: 'json' }));
  }
  const removals = marksOf(target.kind, cluster).map(async (marked) => {
    const keys = marked.annotations.filter((key) => removeMarks || key === KEYS.removable);
    const removal = Object.fromEntries(keys.map((key) => [key, null]));
    if (keys.length > 0) await annotate(kube, marked.resource, marked.object, removal);
  });
  await Promise.all(removals);
  if (removeMarks && adapterFor(target.kind).stableNames) await deleteUnusedPins(kube, target);
}

/** Rollouts record each pod's node. The record stays only if `stayput pin` has asked for it. */
async function deleteUnusedPins(kube: Kube, { namespace, name }: Target): Promise<void> {
  const at = path('persistentpodstates', namespace, name);
  const state = await unless([403, 404], kube.get<KubeObject & PinRecords>(at));
  if (!state || state.spec?.policy) return;
  const preconditions = { resourceVersion: state.metadata.resourceVersion };
  await unless([403, 404], kube.delete(at, { preconditions }));
}

/** The UID keeps the write from reaching a later object of the same name. */
async function annotate(
  kube: Kube,
  resource: Resource,
  { metadata: { namespace, name, uid } }: KubeObject,
  annotations: Record<string, string | null>,
): Promise<void> {
  const patch = { metadata: { uid, annotations } };
  await unless([404, 409, 422], kube.patch(path(resource, namespace, name), patch));
}
