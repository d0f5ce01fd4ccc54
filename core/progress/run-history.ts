import type { Memo } from '../api/status.js';

/** What a new run needs of an earlier run's history in Temporal, with its payloads decoded. */
export interface RunHistory {
  runId: string;
  args: unknown[];
  /** The memo that it started with. */
  memo: Memo;
  /** The run before it continued as new, and wrote its arguments and its memo. */
  isContinued: boolean;
  /** Present if it replaced another run by a reset. */
  reset?: Reset;
  /** Oldest first. A signal that comes before a memo was handled by the time that was written. */
  events: RunEvent[];
  /** This worker cannot decode the run's arguments, or something that its workflow wrote. */
  needsCodec: boolean;
}

export interface Reset {
  baseRunId: string;
  reason: string;
}

export type RunEvent =
  Message | Cancellation | MemoWrite | ActivityCall | Timer | Child | SentSignal;

export interface Message {
  kind: 'signal' | 'update';
  name: string;
  payload?: unknown;
  /** The reset copied it from the run that this one replaced. */
  isResent?: boolean;
}

export interface Cancellation {
  kind: 'cancellation';
}

export interface MemoWrite {
  kind: 'memo';
  memo: Memo;
}

export interface ActivityCall {
  kind: 'activity';
  id: string;
  type: string;
  args: unknown[];
  /** Absent while it has not ended. */
  outcome?: 'completed' | 'failed';
  result?: unknown;
}

export interface Timer {
  kind: 'timer';
  /** In milliseconds since 1970. */
  ends: number;
  isCancelled?: boolean;
}

export interface Child {
  kind: 'child';
  type: string;
  workflowId: string;
  taskQueue: string;
  args: unknown[];
  /** Absent if it has not started. */
  runId?: string;
  hasEnded?: boolean;
  /** Its result, or the first detail of its failure or cancellation. */
  result?: unknown;
}

export interface SentSignal {
  kind: 'sentSignal';
  workflowId: string;
  name: string;
  payload?: unknown;
  /** Temporal has delivered it, or has found that it cannot. */
  isSettled?: boolean;
}

/** Whether a worker made the reset, of whichever release, and not a person. */
export function isByWorker({ reason }: Reset): boolean {
  return /^Stayput \S+ cannot replay/.test(reason);
}

export function eventsOf<Kind extends RunEvent['kind']>(
  events: RunEvent[],
  ...kinds: Kind[]
): (RunEvent & { kind: Kind })[] {
  return events.filter((event): event is RunEvent & { kind: Kind } =>
    kinds.some((kind) => kind === event.kind),
  );
}

export function callsOf(events: RunEvent[], ...types: string[]): ActivityCall[] {
  return eventsOf(events, 'activity').filter(({ type }) => types.includes(type));
}

/** The memo after these events. */
export function memoAfter(events: RunEvent[], memo: Memo): Memo {
  return Object.assign({}, memo, ...eventsOf(events, 'memo').map((write) => write.memo)) as Memo;
}

/**
 * Divides the events at the run's last record of its state. That record shows the effect of every
 * signal in `recorded`, and of none in `later`.
 */
export function splitAtLastRecord(events: RunEvent[]): { recorded: RunEvent[]; later: RunEvent[] } {
  const isRecord = ({ status, checkpoint, fleetCheckpoint }: Memo): unknown =>
    status ?? checkpoint ?? fleetCheckpoint;
  const last = events.findLastIndex((event) => event.kind === 'memo' && isRecord(event.memo));
  return { recorded: events.slice(0, last + 1), later: events.slice(last + 1) };
}
