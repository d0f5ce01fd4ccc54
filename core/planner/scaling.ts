import type { PodStatus } from '../api/status.js';
import type { Target } from '../api/target.js';
import type { Slot } from '../kinds/layout.js';
import type { Pod } from '../objects/objects.js';
import { startProblemOf, statusesOf } from '../objects/pod.js';
import { describePodFailure, describePodProblem } from '../reasons/pod.js';
import { markOf } from '../stored/disruption-mark.js';
import { type HoldStart, wasCreatedDuring } from '../stored/hold.js';
import type { PodObservation } from '../update/pod-observation.js';
import { containerFailureOf } from '../update/restart-check.js';
import type { ClaimsByPod } from '../volumes/claims.js';

/** A request to scale that has been checked. */
export interface Scaling {
  target: Target;
  from: number;
  to: number;
  timeoutMs: number;
  /** Tells new pods from old ones, for a kind whose pods have no ordinals. */
  start: HoldStart;
  /** The claims that the user agreed to lose. */
  claims: ClaimsByPod;
  /** The ID of the run that the user started. A run with another ID is a reset or a retry of it. */
  askedIn?: string;
  notes: string[];
}

export interface ScaledPods {
  slots: Slot[];
  /** Pods beyond the replicas, terminating or not. */
  surplus: Pod[];
  isUp(pod: Pod): boolean;
  /** The restarts of the pod's containers that the informer has seen. */
  restartsOf(pod: Pod): Pick<PodObservation, 'tries'> & { now: number };
}

/** How far one batch has got. */
export interface BatchProgress {
  pods: PodStatus[];
  /** Pods that are ready, or were there before. */
  updated: number;
  /** Each pod that is waited for, with what holds it up. */
  awaited: string[];
  failure?: string;
}

export function batchProgressOf(scaling: Scaling, scaled: ScaledPods): BatchProgress {
  const { slots, surplus } = scaled;
  const { from, to, start } = scaling;
  // If the workload already has the replicas that were asked for, an earlier request may have added
  // any of the pods, so all are waited for.
  const isAwaited = ({ ordinal, pod }: Slot, index: number): boolean => {
    if (from >= to) return from === to;
    return ordinal === undefined ? !pod || wasCreatedDuring(start, pod) : index >= from;
  };
  const statuses = slots.map((slot, index) => podStatusOf(slot, isAwaited(slot, index), scaled));
  const leaving = surplus.map((pod): PodStatus => ({
    name: pod.metadata.name,
    node: pod.spec.nodeName ?? '',
    state: 'Updating',
    method: 'None',
    why: 'scaled away',
    detail: pod.metadata.deletionTimestamp ? 'is terminating' : whyNotRemoved(pod),
  }));
  const pods = [...statuses, ...leaving];
  const describeAll = (state: PodStatus['state']): string[] =>
    pods.filter((pod) => pod.state === state).map(({ name, detail }) => `${name} ${detail}`);
  return {
    pods,
    updated: statuses.filter(({ state }) => state === 'Updated' || state === 'Skipped').length,
    awaited: describeAll('Updating'),
    failure: describeAll('Failed')[0],
  };
}

function whyNotRemoved(pod: Pod): string {
  const { scaleIn } = markOf(pod);
  return scaleIn ? `waits for ${scaleIn.why}` : 'has not been removed yet';
}

function podStatusOf(
  { name, ordinal, pod }: Slot,
  isAwaited: boolean,
  { isUp, restartsOf }: ScaledPods,
): PodStatus {
  const why = isAwaited ? 'asked for' : 'was there before';
  const status = { name, node: pod?.spec.nodeName ?? '', method: 'None', why, ordinal } as const;
  if (pod && isUp(pod)) return { ...status, state: 'Updated' };
  if (!isAwaited) return { ...status, state: 'Skipped', why: `${why}, and is not ready` };
  if (!pod) return { ...status, state: 'Updating', detail: 'has not been created' };
  const failure = statusesOf(pod)
    .map((container) =>
      containerFailureOf(pod, container, true, { at: 0, since: 1 }, restartsOf(pod)),
    )
    .find(Boolean);
  if (failure) return { ...status, state: 'Failed', detail: describePodFailure(failure) };
  return {
    ...status,
    state: 'Updating',
    detail: describePodProblem(startProblemOf(pod) ?? { kind: 'notReady' }),
  };
}
