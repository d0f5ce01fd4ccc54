import type { Progress } from '../../core/api/progress.js';
import type { Phase } from '../../core/api/status.js';
import type { Decision } from '../../core/progress/reconcile-result.js';
import { waitingStepOf } from '../../core/progress/step-state.js';

export type Wait = Extract<Decision, { kind: 'wait' }>;

/** What the run is doing: waiting as the planner has asked, or something else, in words. */
export type Work = Wait | { kind: 'doing'; what: string };

/** What decides the phase of a run that has not ended. */
export interface Situation {
  progress: Progress;
  work: Work;
  /** No pod is being updated, and the evidence for a stall has been read. */
  isSettled: boolean;
}

export function phaseOf(situation: Situation): Phase {
  const { progress, isSettled } = situation;
  if (progress.stall && isSettled) return 'Stalled';
  if (progress.paused) return 'Paused';
  if (progress.abort !== undefined) return 'RollingBack';
  const isAtStep = waitingStepOf(progress) && isSettled && !progress.stall;
  const waits = isAtStep || windowOpensAt(situation) !== undefined || awaitsHandOver(situation);
  return waits ? 'Waiting' : 'Progressing';
}

export function windowOpensAt(situation: Situation): number | undefined {
  return waitWithinStep(situation)?.opensAt;
}

/** Whether it waits for `advance` before the first hand-over of leadership. */
export function awaitsHandOver(situation: Situation): boolean {
  return waitWithinStep(situation)?.needsAdvance === true && !situation.progress.handOverApproved;
}

function waitWithinStep({ progress, work }: Situation): Wait | undefined {
  const isMoving = progress.abort === undefined && !progress.stall && !waitingStepOf(progress);
  return isMoving && work.kind === 'wait' ? work : undefined;
}
