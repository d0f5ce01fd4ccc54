import type { Scene } from '../../core/kinds/adapter.js';
import { conditionalPatch } from '../../core/kinds/object-edit.js';
import { scaleToMove } from '../../core/kinds/replicaset-scaling.js';
import { sizeOfSet } from '../../core/kinds/replicasets.js';
import type { Pod, ReplicaSet } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import { fencingTokenOf, isControlledBy } from '../../core/kube/pod.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { patchPod } from '../../kube/pod-writes.js';

const COST = 'controller.kubernetes.io/pod-deletion-cost';

/**
 * Removes pods from their ReplicaSet for good: an evicted one would come back on the old template.
 * The pods are marked as the cheapest to delete, and as many replicas move to the new ReplicaSet.
 * One call serves one ReplicaSet, since the controller has to answer each scaling before the next.
 */
export async function retirePods(
  kube: Kube,
  informer: WorkloadInformer,
  { cluster, context }: Scene,
  pods: Pod[],
): Promise<Pod[]> {
  if (pods.length === 0) return [];
  const home = context.world.hold?.replicaSets?.home ?? '';
  const sets = (cluster.revisions as ReplicaSet[]).filter((set) =>
    isControlledBy(set, cluster.workload),
  );
  for (const from of sets) {
    const own = pods.filter((pod) => isControlledBy(pod, from));
    const moveOf = (count: number): ReturnType<typeof scaleToMove> =>
      scaleToMove(sets.map(sizeOfSet), home, from.metadata.name, count);
    const planned = moveOf(own.length);
    if (!planned) continue;
    const marked = await markForDeletion(kube, informer, own.slice(0, planned.removes));
    const move = moveOf(marked.length);
    const set = sets.find(({ metadata }) => metadata.name === move?.name);
    if (!move || !set || move.removes < marked.length) return [];
    return (await scale(kube, informer, set, move.replicas)) ? marked : [];
  }
  return [];
}

async function markForDeletion(
  kube: Kube,
  informer: WorkloadInformer,
  pods: Pod[],
): Promise<Pod[]> {
  // Ever lower, so that a mark left by an abandoned attempt cannot draw the deletion to its pod.
  const annotations = { [COST]: String(-Math.floor((Date.now() - Date.UTC(2025, 0)) / 1000)) };
  const answers = await Promise.all(
    pods.map((pod) => patchPod(kube, pod, { metadata: { annotations } })),
  );
  for (const answer of answers) await informer.catchUp({ pods: answer?.metadata.resourceVersion });
  return pods.filter((_pod, index) => answers[index]);
}

/** False if the ReplicaSet has changed since the decision in more than its status. */
async function scale(
  kube: Kube,
  informer: WorkloadInformer,
  set: ReplicaSet,
  replicas: number,
): Promise<boolean> {
  const at = path('replicasets', set.metadata.namespace, set.metadata.name);
  const fresh = await kube.find<ReplicaSet>(at);
  if (fresh?.metadata.generation !== set.metadata.generation) return false;
  if (!fresh || fencingTokenOf(fresh) !== fencingTokenOf(set)) return false;
  const patch = conditionalPatch(fresh, { spec: { replicas } });
  const written = await unless([409], kube.patch<ReplicaSet>(at, patch, { as: 'json' }));
  await informer.catchUp({ revisions: written?.metadata.resourceVersion });
  return written !== undefined;
}
