import { KEYS } from '../api/keys.js';
import type { Pod } from '../objects/objects.js';
import { conditionOf, gracePeriodMs, isGateClosed, isLeaving, statusOf } from '../objects/pod.js';
import { recordOf } from '../stored/pod-record.js';

/** How long a node gets, beyond the grace period, to start acting on a patch. */
const RESTART_MS = 60_000;

/** The message of a gate that this workflow has closed. */
export function closedBy(workflowId: string): string {
  return `Closed by workflow ${workflowId}`;
}

/** Whether that workflow closed the pod's gate. A gate that names no workflow counts for any. */
export function wasClosedBy(pod: Pod, workflowId: string): boolean {
  const message = conditionOf(pod, KEYS.gate)?.message ?? closedBy(workflowId);
  return isGateClosed(pod) && !isLeaving(pod) && message === closedBy(workflowId);
}

/** Whether a container that a patch replaces may still be about to stop. */
export function awaitsRestart(pod: Pod, now: number): boolean {
  return Object.entries(recordOf(pod)?.containers ?? {}).some(
    ([name, { id, at }]) =>
      statusOf(pod, name)?.containerID === id && now < at + gracePeriodMs(pod) + RESTART_MS,
  );
}
