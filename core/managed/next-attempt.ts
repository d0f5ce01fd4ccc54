import { type Run, isAccepted, isByWorker } from '../api/run.js';

/** A rollout that a worker would start, as its memo would have it. */
export interface Attempt {
  holder: 'guard' | 'OnDelete';
  template: string;
  /** The fingerprint of its options. */
  request: string;
  trigger: string;
  /** The immutable fields that are still to be applied, in words. */
  wanted?: string;
  /** The hold, or the annotation `stayput.dev/handled`, shows that a run has had this template. */
  isRecorded: boolean;
}

const AFTER_REFUSAL_MS = 15_000;
const AFTER_LOST_HOLD_MS = 250;
const LONGEST_DELAY_MS = 3_600_000;

/**
 * For a workload that is behind its template or still held: how long after the last rollout has
 * closed the next may start. Undefined if none may until the template or the options change.
 */
export function delayBeforeStart(attempt: Attempt, last: Run | undefined): number | undefined {
  const { holder, template, request, trigger, wanted, isRecorded } = attempt;
  if (wanted && wanted !== last?.memo.wanted) return 0;
  // Temporal deletes runs after its retention period, so the cluster's record counts too.
  if (!last) return isRecorded ? undefined : 0;
  const byWorker = isByWorker(last);
  if (last.memo.template !== template) return isRecorded && !byWorker ? undefined : 0;
  if (byWorker && last.memo.request !== request) return 0;
  // What a rollout was refused for, such as a quota or an outage, may have gone by now.
  if (!isAccepted(last)) return grown(byWorker ? AFTER_REFUSAL_MS : AFTER_LOST_HOLD_MS, last);

  const phase = last.memo.status?.phase;
  const hasNewSpec = last.memo.trigger !== trigger;
  // A run that cannot apply them still updates the pods, and the next is refused with the cause.
  if (wanted && phase === 'Succeeded') return grown(AFTER_LOST_HOLD_MS, last);
  // Someone ended the run, or it left pods out as it was told to.
  if (isRecorded) return phase === 'Superseded' && byWorker && hasNewSpec ? 0 : undefined;
  // With OnDelete, old pods are what `release` is meant to leave.
  if (holder === 'OnDelete') return hasNewSpec && last.state !== 'Terminated' ? 0 : undefined;
  // Under the guard only a rollout can update them, unless it was aborted before its hold.
  return phase === 'RolledBack' ? undefined : grown(AFTER_LOST_HOLD_MS, last);
}

/** A delay that doubles with each run that workers have started for the same request. */
export function grown(delayMs: number, { memo }: Run): number {
  return Math.min(delayMs * 2 ** (memo.attempt ?? 1), LONGEST_DELAY_MS);
}
