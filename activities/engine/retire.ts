import type { Pod, ReplicaSet } from '../../core/objects.js';
import { isControlledBy, stampOf } from '../../core/pod.js';
import { scaleToMove } from '../../core/surge.js';
import type { Tracker } from '../cluster/tracker.js';
import type { Scene } from '../kinds/adapter.js';
import { conditional } from '../kinds/edit.js';
import { sizeOfSet } from '../kinds/replicasets.js';
import type { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { path } from '../kube/paths.js';
import { patchPod } from './pod-writes.js';

const COST = 'controller.kubernetes.io/pod-deletion-cost';

/**
 * Removes pods from their ReplicaSet for good: an evicted one would come back on the old template.
 * The pods are marked as the cheapest to delete, and as many replicas move to the new ReplicaSet.
 * One call serves one ReplicaSet, since the controller has to answer each scaling before the next.
 */
export async function retirePods(
  kube: Kube,
  tracker: Tracker,
  { snapshot, context }: Scene,
  pods: Pod[],
): Promise<Pod[]> {
  if (pods.length === 0) return [];
  const home = context.world.hold?.replicaSets?.home ?? '';
  const sets = (snapshot.revisions as ReplicaSet[]).filter((set) =>
    isControlledBy(set, snapshot.workload),
  );
  for (const from of sets) {
    const own = pods.filter((pod) => isControlledBy(pod, from));
    const moveOf = (count: number): ReturnType<typeof scaleToMove> =>
      scaleToMove(sets.map(sizeOfSet), home, from.metadata.name, count);
    const planned = moveOf(own.length);
    if (!planned) continue;
    const marked = await markForDeletion(kube, tracker, own.slice(0, planned.removes));
    const move = moveOf(marked.length);
    const set = sets.find(({ metadata }) => metadata.name === move?.name);
    if (!move || !set || move.removes < marked.length) return [];
    return (await scale(kube, tracker, set, move.replicas)) ? marked : [];
  }
  return [];
}

async function markForDeletion(kube: Kube, tracker: Tracker, pods: Pod[]): Promise<Pod[]> {
  // Ever lower, so that a mark left by an abandoned attempt cannot draw the deletion to its pod.
  const annotations = { [COST]: String(-Math.floor((Date.now() - Date.UTC(2025, 0)) / 1000)) };
  const answers = await Promise.all(
    pods.map((pod) => patchPod(kube, pod, { metadata: { annotations } })),
  );
  for (const answer of answers) await tracker.catchUp({ pods: answer?.metadata.resourceVersion });
  return pods.filter((_pod, index) => answers[index]);
}

/** False if the ReplicaSet has changed since the decision in more than its status. */
async function scale(
  kube: Kube,
  tracker: Tracker,
  set: ReplicaSet,
  replicas: number,
): Promise<boolean> {
  const at = path('replicasets', set.metadata.namespace, set.metadata.name);
  const fresh = await kube.find<ReplicaSet>(at);
  if (fresh?.metadata.generation !== set.metadata.generation) return false;
  if (!fresh || stampOf(fresh) !== stampOf(set)) return false;
  const patch = conditional(fresh, { spec: { replicas } });
  const written = await unless([409], kube.patch<ReplicaSet>(at, patch, { as: 'json' }));
  await tracker.catchUp({ revisions: written?.metadata.resourceVersion });
  return written !== undefined;
}
