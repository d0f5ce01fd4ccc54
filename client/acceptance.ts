import { setTimeout as sleep } from 'node:timers/promises';
import { Unreachable } from './errors.js';
import { noWorkerMessage, withdrawIfUntouched } from './pickup.js';
import { readReport } from './report.js';
import { type Run, type RunKey, describeRun, isAccepted } from './runs.js';
import type { Temporal } from './temporal.js';

const POLL_MS = 50;
/** In worker timeouts. It leaves Temporal time to hand a dead worker's task to another. */
const LONGEST_SILENCE = 4;

/** Waits until a run has been accepted or has ended. Only a run of our own is ever withdrawn. */
export async function untilChecked(
  temporal: Temporal,
  key: RunKey,
  { own, signal }: { own: boolean; signal?: AbortSignal },
): Promise<Run> {
  const { workerTimeoutMs } = temporal;
  let heardAt = Date.now();
  let mayWithdraw = own;
  for (let polls = 1; ; polls++) {
    const run = await describeRun(temporal, key.id, key.runId);
    if (run.state !== 'Running' || isAccepted(run)) return run;
    const overdue = Date.now() - heardAt > workerTimeoutMs;
    if (mayWithdraw && (overdue || signal?.aborted)) {
      if (await withdrawIfUntouched(temporal, key)) {
        throw new Unreachable(noWorkerMessage(temporal));
      }
      mayWithdraw = false;
    }
    signal?.throwIfAborted();
    if (overdue) {
      const limit = run.memo.status || own ? LONGEST_SILENCE * workerTimeoutMs : 0;
      if (!(await readReport(temporal, run)).warning) heardAt = Date.now();
      else if (Date.now() - heardAt > limit) {
        throw new Unreachable(
          `${temporal.noWorker}. The ${run.type} ${run.id} has not been checked yet, and goes on when a worker returns.`,
        );
      }
    }
    await sleep(POLL_MS * Math.ceil(Math.min(polls, 100) / 20));
  }
}
