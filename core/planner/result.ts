import { formatDuration, milliseconds } from '../api/duration.js';
import { nameOf } from '../api/target.js';
import type { DesiredState } from '../progress/desired-state.js';
import { hookKey } from '../progress/hook-calls.js';
import type { Decision, ReconcileResult } from '../progress/reconcile-result.js';
import { type SlotStatus, type StatusDigest, deltaOf } from '../progress/status-delta.js';
import { recordOf } from '../stored/pod-record.js';
import type { PlannerOutput } from './plan-pods.js';
import { slotStatusOf } from './pod-status.js';

/** What the workflow is told of a plan. `known` stands for the pod statuses that it has already. */
export function resultOf(plan: PlannerOutput, known: StatusDigest): ReconcileResult {
  const { desired, hold, layout, now } = plan.input;
  return {
    next: plan.next,
    report: plan.describesPods ? deltaOf(statusesOf(plan), known) : undefined,
    total: layout.size,
    held: hold !== undefined,
    rollingBack: hold?.rollout === desired.rollout && hold.rollingBack === true,
    versions: desired.versions,
    blockedSince: blockedSince(desired, plan.next, now),
    spentHooks: finishedHooks(plan),
  };
}

/** The result when Kubernetes gave `error`, or with none, when the workload is gone. */
export function resultWithoutCluster(
  desired: DesiredState,
  now: number,
  error?: string,
): ReconcileResult {
  const since = desired.blockedSince ?? now;
  const timeout = milliseconds(desired.options.timeout);
  const why = `Kubernetes to answer (${error})`;
  let next: Decision = { kind: 'wait', why, blocked: true };
  if (error === undefined) {
    next = { kind: 'failed', why: `${nameOf(desired.target)} has been deleted`, foreign: true };
  } else if (now >= since + timeout && (desired.mode === 'move' || desired.mode === 'end')) {
    next = { kind: 'failed', why: `waited ${formatDuration(timeout)} for ${why}`, foreign: true };
  }
  const { versions } = desired;
  return { next, rollingBack: false, versions, blockedSince: since, spentHooks: [] };
}

export function statusesOf({ input, slotStates }: PlannerOutput): SlotStatus[] {
  return slotStates.map((slotState) => slotStatusOf(input, slotState));
}

/** Since when nothing has been able to move. */
export function blockedSince(
  desired: DesiredState,
  next: ReconcileResult['next'],
  now: number,
): number | undefined {
  if (next.kind === 'wait') return next.blocked ? (desired.blockedSince ?? now) : undefined;
  // A write that is refused again and again is no progress. The time is cleared when one succeeds.
  return next.kind === 'act' || next.kind === 'chore' ? desired.blockedSince : undefined;
}

/** The keys of hooks whose pod is gone or has finished its update. */
function finishedHooks({ input, slotStates }: PlannerOutput): string[] {
  const keys = Object.keys(input.desired.hooks);
  if (keys.length === 0) return [];
  const needed = new Set(
    slotStates.flatMap(({ state, slot: { pod } }) => {
      if (!pod || (state === 'done' && recordOf(pod)?.settled)) return [];
      return [hookKey('beforeUpdate', pod.metadata.uid), hookKey('afterReady', pod.metadata.uid)];
    }),
  );
  return keys.filter((key) => !needed.has(key));
}
