import type { PodRemoval } from '../../core/holders/holder-adapter.js';
import { conditionalPatch } from '../../core/kinds/object-edit.js';
import type { KubeObject, Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { fencingTokenOf } from '../../core/objects/pod.js';
import type { PlannerInput } from '../../core/planner/planner-input.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { patchPod } from '../../kube/pod-writes.js';

/** Removes pods by scaling down what owns them. Returns those that it removed. */
export async function retirePods(
  kube: Kube,
  informer: WorkloadInformer,
  input: PlannerInput,
  pods: Pod[],
): Promise<Pod[]> {
  const planned = pods.length > 0 && input.holder.removal?.(input.cluster, pods);
  if (!planned) return [];
  const marked = await mark(kube, informer, planned);
  // A pod that has changed meanwhile was not marked, and the scaling must not count it.
  const removal = input.holder.removal?.(input.cluster, marked);
  if (!removal || removal.pods.length < marked.length) return [];
  return (await scale(kube, informer, input, removal)) ? marked : [];
}

async function mark(
  kube: Kube,
  informer: WorkloadInformer,
  { pods, annotations }: PodRemoval,
): Promise<Pod[]> {
  const answers = await Promise.all(
    pods.map((pod) => patchPod(kube, pod, { metadata: { annotations } })),
  );
  for (const answer of answers) await informer.catchUp({ pods: answer?.metadata.resourceVersion });
  return pods.filter((_pod, index) => answers[index]);
}

/** False if the revision has changed since the decision in more than its status. */
async function scale(
  kube: Kube,
  informer: WorkloadInformer,
  { adapter }: PlannerInput,
  { revision, edit }: PodRemoval,
): Promise<boolean> {
  const { namespace, name, generation } = revision.metadata;
  const at = path(adapter.revisionResource, namespace, name);
  const fresh = await kube.find<KubeObject>(at);
  if (!fresh || fresh.metadata.generation !== generation) return false;
  if (fencingTokenOf(fresh) !== fencingTokenOf(revision)) return false;
  const patch = conditionalPatch(fresh, edit);
  const written = await unless([409], kube.patch<KubeObject>(at, patch, { as: 'json' }));
  await informer.catchUp({ revisions: written?.metadata.resourceVersion });
  return written !== undefined;
}
