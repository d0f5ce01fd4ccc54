import { initialProgress } from '../../core/api/progress.js';
import { SIGNALS } from '../../core/api/status.js';
import {
  type Message,
  type RunEvent,
  type RunHistory,
  eventsOf,
  memoAfter,
  splitAtLastRecord,
} from '../../core/progress/run-history.js';
import type { EarlierRun } from '../../core/progress/run-start.js';
import { isRecordedByEarlyRelease } from '../../migrations/early-runs.js';
import { progressCarriedOver, progressOfEarlyRun } from '../../migrations/rollout-progress.js';
import { ownAndReplacedRuns } from './read.js';

/** A new run, and then each run that a reset has replaced. */
export type Runs = AsyncIterable<RunHistory> | Iterable<RunHistory>;

/** Where a new run takes its state from. */
export interface Resumption {
  /** The latest run that recorded its state. If none did, the first, which may be the new run itself. */
  source: RunHistory;
  /** The events of `source` up to its last record. None if it has only the state that it began with. */
  recorded: RunEvent[];
  isReset: boolean;
  unhandled: EarlierRun['unhandled'];
  resent: number;
  /** A reset drops the request to cancel, so `unhandled` has an `abort` in its place. */
  isCancelled: boolean;
}

export async function findResumption(
  runs: Runs,
  hasRecord: (run: RunHistory) => boolean,
): Promise<Resumption | undefined> {
  let own: RunHistory | undefined;
  let source: RunHistory | undefined;
  let recorded: RunEvent[] = [];
  let later: RunEvent[] = [];
  for await (const run of runs) {
    source = run;
    if (!own) {
      own = run;
    } else if (hasRecord(run)) {
      const parts = splitAtLastRecord(run.events);
      recorded = parts.recorded;
      later = [...parts.later, ...later];
      break;
    } else {
      // It was reset before it had taken up its signals. Those that it was sent again are in its base.
      later = [...run.events.filter((event) => !isResent(event)), ...later];
    }
  }
  if (!own || !source || (source === own && !own.isContinued)) return undefined;
  const signals = later.flatMap((event): EarlierRun['unhandled'] => {
    if (event.kind === 'cancellation') return [{ name: 'abort', payload: { reason: 'cancelled' } }];
    // An Update is handled in the task that accepts it, or else its sender gets an error.
    if (event.kind !== 'signal') return [];
    const name = SIGNALS.find((each) => each === event.name);
    return name ? [{ name, payload: event.payload }] : [];
  });
  return {
    source,
    recorded,
    isReset: source !== own,
    unhandled: signals,
    resent: source === own ? 0 : own.events.filter(isResentSteering).length,
    isCancelled: eventsOf(later, 'cancellation').length > 0,
  };
}

/** What the calling activity's run has to know of the runs before it, if there were any. */
export function readEarlierRun(): Promise<EarlierRun | undefined> {
  return earlierRunIn(ownAndReplacedRuns());
}

export async function earlierRunIn(runs: Runs): Promise<EarlierRun | undefined> {
  const resumption = await findResumption(runs, hasProgress);
  if (!resumption) return undefined;
  const { source, recorded, unhandled, resent, isCancelled } = resumption;
  // A run that continued as new, and was not reset, has its state in its own argument.
  if (!resumption.isReset && !progressCarriedOver(source)) return undefined;
  // Any client can start a run with a memo, so only one that the run before wrote counts.
  const { checkpoint, status } = memoAfter(recorded, source.isContinued ? source.memo : {});
  const progress =
    checkpoint ?? (recorded.length > 0 ? progressOfEarlyRun(source) : progressCarriedOver(source));
  return {
    progress: isCancelled ? { ...(progress ?? initialProgress()), cancelled: true } : progress,
    status,
    unhandled,
    resent,
  };
}

function hasProgress(run: RunHistory): boolean {
  const writes = eventsOf(run.events, 'memo');
  return writes.some(({ memo }) => memo.checkpoint) || isRecordedByEarlyRelease(run);
}

function isResent(event: RunEvent): event is Message {
  return 'isResent' in event && event.isResent === true;
}

function isResentSteering(event: RunEvent): boolean {
  return isResent(event) && SIGNALS.some((name) => name === event.name);
}
