import type { Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { patchKey } from '../../core/planner/update-progress.js';
import { recordOf } from '../../core/stored/pod-record.js';
import type { Kube } from '../../kube/client.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';

interface Event {
  reason?: string;
  lastTimestamp?: string;
  eventTime?: string;
}

/**
 * On a node that reports no observedGeneration, only Events tell a slow pull from a patch that was
 * ignored. This reads them for the pods that the planner asks about. True if there were any.
 */
export async function lookUpKubeletEvents(
  kube: Kube,
  informer: WorkloadInformer,
  { slotStates }: PlannerOutput,
): Promise<boolean> {
  const overdue = slotStates.flatMap((each) =>
    each.state === 'updating' && each.action === 'readEvents' ? (each.slot.pod ?? []) : [],
  );
  for (const pod of overdue) informer.actedOnPatch.set(patchKey(pod), await hasActed(kube, pod));
  return overdue.length > 0;
}

async function hasActed(kube: Kube, pod: Pod): Promise<boolean> {
  const fieldSelector = `involvedObject.uid=${pod.metadata.uid}`;
  const events = await kube.list<Event>(path('events', pod.metadata.namespace), { fieldSelector });
  const patchedAt = Math.max(...Object.values(recordOf(pod)?.containers ?? {}).map(({ at }) => at));
  return events.some(
    ({ reason = '', lastTimestamp, eventTime }) =>
      ['Killing', 'Pulling'].includes(reason) &&
      Date.parse(lastTimestamp ?? eventTime ?? '') + 1000 > patchedAt,
  );
}
