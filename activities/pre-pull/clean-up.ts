import { KEYS } from '../../core/api/keys.js';
import type { Target } from '../../core/api/target.js';
import { isLeftOver, isPullPod, pullLabelOf } from '../../core/nodes/pre-pull.js';
import type { Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import type { Selection } from '../../kube/informers/selection.js';
import { podPath } from '../../kube/pod-writes.js';
import type { Runtime } from '../runtime.js';

/** Removes a workload's pre-pull pods, whichever run made them. */
export async function clearPrePull(runtime: Runtime, target: Target): Promise<void> {
  const { kube, informers } = runtime;
  const selector = { matchLabels: { [KEYS.prePull]: pullLabelOf(target) } };
  await informers.withSelection(
    'pods',
    target.namespace,
    { selector },
    async (pods: Selection<Pod>) => {
      if (!pods.live) await pods.refresh();
      for (const cached of pods.values()) {
        // The informer's copy lacks the fields that prove that Stayput made the pod.
        const pod = await kube.find<Pod>(podPath(cached));
        if (pod?.metadata.uid === cached.metadata.uid) await removePullPod(kube, pod);
      }
    },
  );
}

/** Removes the pre-pull pods that are past their deadline, in every namespace of the worker. */
export async function sweepPrePulls(
  { kube, policy }: Pick<Runtime, 'kube' | 'policy'>,
  now = Date.now(),
): Promise<void> {
  for (const namespace of policy.namespaces ?? [undefined]) {
    const pods = await kube.list<Pod>(path('pods', namespace), { labelSelector: KEYS.prePull });
    for (const pod of pods) if (isLeftOver(pod, now)) await removePullPod(kube, pod);
  }
}

/** A 403 is ignored: the pod ends at its own deadline, so the rollout need not stop. */
export async function removePullPod(kube: Kube, pod: Pod): Promise<void> {
  if (!isPullPod(pod)) return;
  const options = { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } };
  await unless([403, 404, 409], kube.delete(podPath(pod), options));
}
