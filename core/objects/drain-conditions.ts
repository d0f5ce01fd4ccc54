import { timestamp } from '../api/duration.js';
import { KEYS } from '../api/keys.js';
import type { Pod } from './objects.js';
import { DRAINING, conditionOf, containersReady, isKeptUnready, statusesOf } from './pod.js';

/*
 * The conditions with which a pod leaves its Services and returns, as entries of a strategic merge
 * patch. A kubelet would undo them, so the admission policy in admission/drain-policy.ts turns down
 * a ready status for as long as a listed container is shown.
 */

/** Why nothing keeps a kubelet from putting a drained pod back into its Services. */
export type DrainObstacle = 'noPolicy' | 'noRight';

/** How that policy's denial begins. A worker finds out from a dry run whether it is in force. */
export const DRAIN_DENIAL = 'Stayput keeps this pod out of its Services';

/** The message begins with this and a time, which the admission policy reads. */
export const DRAINS_UNTIL = 'Until ';
export const TIMESTAMP_LENGTH = '2000-01-01T00:00:00Z'.length;

const READINESS = ['Ready', 'ContainersReady'];

export function runningIdsOf(pod: Pod, containers: string[]): string[] {
  return statusesOf(pod).flatMap(({ name, state, containerID }) =>
    containers.includes(name) && state?.running && containerID ? [containerID] : [],
  );
}

/** With no restart by `until`, as when every worker has died, the kubelet may say Ready again. */
export function drainingCondition(containerIds: string[], now: number, until: number): object {
  return {
    type: KEYS.draining,
    status: 'True',
    reason: DRAINING,
    message: `${DRAINS_UNTIL}${timestamp(until)}, or until they have restarted: ${containerIds.join(' ')}`,
    lastTransitionTime: timestamp(now),
  };
}

export function readinessConditions(isReady: boolean, now: number): object[] {
  const state = isReady
    ? { status: 'True', reason: null, message: null }
    : { status: 'False', reason: DRAINING, message: 'Stayput is about to restart a container' };
  return READINESS.map((type) => ({ type, ...state, lastTransitionTime: timestamp(now) }));
}

/** Ends a drain. Ready is put back too, where the kubelet would do that within ten seconds. */
export function undrainingConditions(pod: Pod, nodeIsReady: boolean, now: number): object[] {
  if (!conditionOf(pod, KEYS.draining)) return [];
  const gatesAreOpen = (pod.spec.readinessGates ?? []).every(
    ({ conditionType }) => conditionOf(pod, conditionType)?.status === 'True',
  );
  const isReady = isKeptUnready(pod) && nodeIsReady && containersReady(pod) && gatesAreOpen;
  return [
    { type: KEYS.draining, $patch: 'delete' },
    ...(isReady ? readinessConditions(true, now) : []),
  ];
}
