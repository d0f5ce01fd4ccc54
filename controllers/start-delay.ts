import { type Run, isAccepted } from '../client/runs.js';
import type { Hold } from '../core/stored/hold.js';
import { triggerOf } from './start-workflow.js';

/** What a run that a worker starts is for, as its memo has it. */
export interface Attempt {
  template: string;
  /** The fingerprint of its options. */
  request?: string;
  trigger: string;
}

const AFTER_REFUSAL_MS = 15_000;
const AFTER_LOST_HOLD_MS = 250;
const LONGEST_MS = 3_600_000;

/**
 * For a guarded workload that is behind its template or still held: how long after the last run
 * the next may start. Undefined if none may. `tries` counts earlier starts for the same request.
 */
export function delayBeforeStart(
  { template, request, trigger }: Attempt,
  hold: Hold | undefined,
  last: Run | undefined,
  tries: number,
): number | undefined {
  const isHeld = hold?.template === template;
  // Temporal deletes runs after its retention period, so the hold counts too.
  if (!last) return isHeld ? undefined : 0;
  const byWorker = triggerOf(last) !== undefined;
  if (last.memo.template !== template) return isHeld && !byWorker ? undefined : 0;
  if (byWorker && last.memo.request !== request) return 0;
  const backOff = (ms: number): number => Math.min(ms * 2 ** tries, LONGEST_MS);
  // What a rollout was refused for, such as a quota or an outage, may have gone by now.
  if (!isAccepted(last)) return backOff(byWorker ? AFTER_REFUSAL_MS : AFTER_LOST_HOLD_MS);
  const { phase } = last.memo.status ?? {};
  if (!isHeld) return phase === 'RolledBack' && !hold ? undefined : backOff(AFTER_LOST_HOLD_MS);
  // Someone ended it, or it left pods out as it was told to. Only a change of the spec renews it.
  return phase === 'Superseded' && byWorker && triggerOf(last) !== trigger ? 0 : undefined;
}
