import { setTimeout as sleep } from 'node:timers/promises';
import { Unreachable } from './errors.js';
import { memoOmitsPods, readOpenRun, withPods } from './open-run.js';
import { type Report, type RunReport, readReport, reportFromMemo } from './report.js';
import { type Run, type RunKey, describeRun } from './runs.js';
import type { Temporal } from './temporal.js';

export interface FollowOptions {
  /**
   * Where to return, short of the run's end: at a stall (the default), also at a pause or timer
   * (`waiting`), wherever only a signal makes it go on (`signal`), or nowhere (`end`).
   */
  until?: 'stalled' | 'waiting' | 'signal' | 'end';
  /** Called with the first report, each one that differs, and the last. */
  onUpdate?: (report: Report) => void;
  /** Stops following, by throwing. The run goes on. */
  signal?: AbortSignal;
}

export const POLL_MS = 200;
const MAX_OUTAGE_MS = 120_000;
/** Temporal Cloud bills each check for a worker, so they become rare while a run waits. */
const CHECK_GAP_MS = { shortest: 5000, longest: 300_000 };
/** An inspection reads every pod, so the gap between two grows with the workload. */
const INSPECTION_GAP_MS = { shortest: 2000, perPod: 1 };

export function stopsAt(
  { phase, waitsUntil }: Pick<Report, 'phase' | 'waitsUntil'>,
  until: NonNullable<FollowOptions['until']>,
): boolean {
  if (until === 'end') return false;
  if (phase === 'Stalled') return true;
  const waits = phase === 'Waiting' || phase === 'Paused';
  return waits && (until === 'waiting' || (until === 'signal' && !waitsUntil));
}

/** Polls a run's memo. It goes on to the next run if the workflow continues as new or is reset. */
export async function follow(
  temporal: Temporal,
  { id, runId }: RunKey,
  { until = 'stalled', onUpdate, signal }: FollowOptions = {},
): Promise<RunReport> {
  const reader = new OpenRunReader(temporal);
  let shown: RunReport | undefined;
  let reachedAt = Date.now();
  const show = (report: RunReport): void => {
    if (JSON.stringify(report) !== JSON.stringify(shown)) onUpdate?.(report);
    shown = report;
  };
  for (;;) {
    signal?.throwIfAborted();
    try {
      const run = await describeRun(temporal, id, runId);
      runId = run.runId;
      reachedAt = Date.now();
      const isOpen = run.state === 'Running';
      const stops = !isOpen || stopsAt(reportFromMemo(run), until);
      const report = await (isOpen ? reader.read(run, stops) : readReport(temporal, run));
      show(report);
      if (stops) return report;
    } catch (error) {
      if (!(error instanceof Unreachable) || !shown) throw error;
      if (Date.now() - reachedAt > MAX_OUTAGE_MS) throw error;
      show({ ...shown, warning: 'Temporal is not answering. Trying again.' });
    }
    await sleep(POLL_MS, undefined, { signal });
  }
}

/** Reports on an open run at every poll, but asks a worker only now and then. */
class OpenRunReader {
  private last?: RunReport;
  private memo = '';
  private memoChangedAt = 0;
  private askedAt = 0;

  constructor(private readonly temporal: Temporal) {}

  async read(run: Run, isFinal: boolean): Promise<RunReport> {
    const { pods = [], warning } = this.last ?? {};
    const memo = JSON.stringify(run.memo);
    const hasChanged = memo !== this.memo;
    this.memo = memo;
    if (hasChanged) this.memoChangedAt = Date.now();
    if (isFinal || this.isTimeToAsk(run)) {
      this.last = await readOpenRun(this.temporal, run, pods);
      this.askedAt = Date.now();
    } else {
      // Only a worker can change the memo, so a change disproves the warning.
      this.last = {
        ...withPods(reportFromMemo(run), pods),
        warning: hasChanged ? undefined : warning,
      };
    }
    return this.last;
  }

  private isTimeToAsk(run: Run): boolean {
    const { askedAt, memoChangedAt } = this;
    if (memoOmitsPods(run) && memoChangedAt > askedAt) {
      const { shortest, perPod } = INSPECTION_GAP_MS;
      return Date.now() - askedAt > Math.max(shortest, perPod * (run.memo.status?.total ?? 0));
    }
    const quietMs = this.last?.warning ? 0 : askedAt - memoChangedAt;
    const gap = Math.min(Math.max(CHECK_GAP_MS.shortest, quietMs), CHECK_GAP_MS.longest);
    return Date.now() - Math.max(askedAt, memoChangedAt) > gap;
  }
}
