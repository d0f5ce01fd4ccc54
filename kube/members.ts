/* Writes for a StatefulSet with members: the Role that marks it, and the marks on its pods. */
import { same } from '../core/api/fingerprint.js';
import { KEYS } from '../core/api/keys.js';
import type { Target } from '../core/api/target.js';
import {
  MEMBERS_RESOURCES,
  type MembersObjects,
  type MembersResource,
  membersRoleName,
} from '../core/disruption/role.js';
import { ownPods } from '../core/guard/marks.js';
import type { ObservedWorkload, Pod } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { type DisruptionMark, markOf, withMark } from '../core/stored/disruption-mark.js';
import type { Kube } from './client.js';
import { unless } from './errors.js';
import { readOwned, wakeController } from './guard.js';
import { patchPod, podPath, preconditionsOf } from './pod-writes.js';

export async function applyMembersObjects(
  kube: Kube,
  target: Target,
  objects: Record<MembersResource, object>,
): Promise<void> {
  for (const resource of MEMBERS_RESOURCES) {
    const at = path(resource, target.namespace, membersRoleName(target));
    await kube.patch(at, objects[resource], { as: 'apply', query: { force: true } });
  }
}

/** The Role goes last, since it is what tells a worker that there is something to clean up. */
export async function unmarkMembers(
  kube: Kube,
  target: Target,
  objects: MembersObjects = {},
  observed?: ObservedWorkload,
): Promise<void> {
  const remove = async (resource: MembersResource): Promise<void> => {
    const object = objects[resource];
    const at = path(resource, target.namespace, membersRoleName(target));
    if (object) await unless([404], kube.delete(at, { preconditions: preconditionsOf(object) }));
  };
  await remove('rolebindings');
  if (observed) {
    const cluster = await readOwned(kube, target, observed);
    const marked = ownPods(cluster).filter(
      ({ metadata }) => metadata.annotations?.[KEYS.disruption],
    );
    const removal = { metadata: { annotations: withMark({}) } };
    await Promise.all(marked.map((pod) => unless([404], kube.patch(podPath(pod), removal))));
    await wakeController(kube, target, cluster);
  }
  await remove('roles');
}

/** Changes some parts of the pod's mark. Undefined if the pod has changed or gone. */
export async function writeMark(
  kube: Kube,
  pod: Pod,
  change: DisruptionMark,
): Promise<Pod | undefined> {
  const annotations = withMark({ ...markOf(pod), ...change });
  if (same(annotations, withMark(markOf(pod)))) return pod;
  return patchPod(kube, pod, { metadata: { annotations } });
}

/** The same, whatever else changes the pod meanwhile. Undefined if it has gone. */
export async function editMark(
  kube: Kube,
  pod: Pod,
  edit: (mark: DisruptionMark) => DisruptionMark,
): Promise<Pod | undefined> {
  for (let now: Pod | undefined = pod; now?.metadata.uid === pod.metadata.uid;) {
    const written = await writeMark(kube, now, edit(markOf(now)));
    if (written) return written;
    now = await kube.find<Pod>(podPath(pod));
  }
  return undefined;
}
