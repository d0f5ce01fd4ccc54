import type { PodStatus } from './api/status.js';
import type { Target } from './api/target.js';
import type { ClaimsByPod } from './claims.js';
import type { Slot } from './kinds/layout.js';
import type { Pod } from './kube/objects.js';
import { startProblemOf, statusesOf } from './kube/pod.js';
import { describePodFailure, describePodProblem } from './reasons/pod.js';
import { type Lineage, wasCreatedDuring } from './stored/hold.js';
import type { PodObservation } from './update/pod-observation.js';
import { containerFailureOf } from './update/restart-check.js';

/** A request to scale that has been checked. */
export interface Scaling {
  target: Target;
  from: number;
  to: number;
  timeoutMs: number;
  /** Tells the new pods of a Deployment, which have no ordinals. */
  lineage: Lineage;
  /** The claims that the user agreed to lose. */
  claims: ClaimsByPod;
  /** The run that the user started. Any other is a reset or a retry of it. */
  askedIn?: string;
  notes: string[];
}

export interface ScaledPods {
  slots: Slot[];
  /** Pods that are going, or have yet to. */
  surplus: Pod[];
  isUp(pod: Pod): boolean;
  watched(pod: Pod): Pick<PodObservation, 'tries'> & { now: number };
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

export function batchProgressOf(scaling: Scaling, crowd: ScaledPods): BatchProgress {
  const { slots, surplus } = crowd;
  const { from, to, lineage } = scaling;
  // Asked for again, it answers for every pod, since it cannot tell which the first try added.
  const answersFor = ({ ordinal, pod }: Slot, index: number): boolean => {
    if (from >= to) return from === to;
    return ordinal === undefined ? !pod || wasCreatedDuring(lineage, pod) : index >= from;
  };
  const rows = slots.map((slot, index) => rowOf(slot, answersFor(slot, index), crowd));
  const leaving = surplus.map((pod): PodStatus => ({
    name: pod.metadata.name,
    node: pod.spec.nodeName ?? '',
    state: 'Updating',
    method: 'None',
    why: 'scaled away',
    detail: pod.metadata.deletionTimestamp ? 'is terminating' : 'has not been removed yet',
  }));
  const pods = [...rows, ...leaving];
  const told = (state: PodStatus['state']): string[] =>
    pods.filter((pod) => pod.state === state).map(({ name, detail }) => `${name} ${detail}`);
  return {
    pods,
    updated: rows.filter(({ state }) => state === 'Updated' || state === 'Skipped').length,
    awaited: told('Updating'),
    failure: told('Failed')[0],
  };
}

function rowOf(
  { name, ordinal, pod }: Slot,
  ours: boolean,
  { isUp, watched }: ScaledPods,
): PodStatus {
  const why = ours ? 'asked for' : 'was there before';
  const row = { name, node: pod?.spec.nodeName ?? '', method: 'None', why, ordinal } as const;
  if (pod && isUp(pod)) return { ...row, state: 'Updated' };
  if (!ours) return { ...row, state: 'Skipped', why: `${why}, and is not ready` };
  if (!pod) return { ...row, state: 'Updating', detail: 'has not been created' };
  const failure = statusesOf(pod)
    .map((status) => containerFailureOf(pod, status, true, { at: 0, since: 1 }, watched(pod)))
    .find(Boolean);
  if (failure) return { ...row, state: 'Failed', detail: describePodFailure(failure) };
  return {
    ...row,
    state: 'Updating',
    detail: describePodProblem(startProblemOf(pod) ?? { kind: 'notReady' }),
  };
}
