import {
  type Memo,
  type Phase,
  type StatusSummary,
  blankStatus,
} from '../../../core/api/status.js';
import type { RunEvent, RunHistory } from '../../../core/progress/run-history.js';

export function run(events: RunEvent[], rest: Partial<RunHistory> = {}): RunHistory {
  return {
    runId: 'run',
    args: [],
    memo: {},
    isContinued: false,
    needsCodec: false,
    events,
    ...rest,
  };
}

/** A run that a worker has begun by resetting another. */
export function reset(events: RunEvent[] = [], rest: Partial<RunHistory> = {}): RunHistory {
  const reason = 'Stayput 0.3.0 cannot replay this run';
  return run(events, { ...rest, reset: { baseRunId: 'base', reason } });
}

export const signal = (name: string, payload?: unknown): RunEvent => ({
  kind: 'signal',
  name,
  payload,
});
export const resent = (name: string): RunEvent => ({ kind: 'signal', name, isResent: true });
export const update = (name: string, payload?: unknown): RunEvent => ({
  kind: 'update',
  name,
  payload,
});
export const cancellation: RunEvent = { kind: 'cancellation' };
export const memo = (fields: Memo): RunEvent => ({ kind: 'memo', memo: fields });

export function status(phase: Phase, step: number, rest: Partial<StatusSummary> = {}): RunEvent {
  return memo({ status: { ...blankStatus(phase, ''), step, ...rest } });
}

/** With a plain ID, as releases 0.1.0 and 0.2.0 gave it. */
export function call(type: string, args: unknown[], result?: unknown): RunEvent {
  return { kind: 'activity', id: '1', type, args, result, outcome: 'completed' };
}
