import { setTimeout as sleep } from 'node:timers/promises';
import { Unreachable } from './errors.js';
import { type Run, type RunKey, describeRun, isAccepted } from './runs.js';
import type { Temporal } from './temporal.js';
import { findObstacle, noWorkerMessage, withdrawIfNotStarted } from './workers.js';

const POLL_MS = { first: 50, longest: 250 };
/** Leaves Temporal the time to hand the task of a worker that has died to another. */
const MOST_WORKER_TIMEOUTS = 4;

/**
 * Waits until a run has been accepted or has closed. If the caller started the run (`own`) and no
 * worker picks it up, the run is withdrawn.
 */
export async function untilAcceptedOrClosed(
  temporal: Temporal,
  key: RunKey,
  { own, signal }: { own: boolean; signal?: AbortSignal },
): Promise<Run> {
  const { workerTimeoutMs } = temporal;
  let workerSeenAt = Date.now();
  let mayWithdraw = own;
  for (let pause = POLL_MS.first; ; pause = Math.min(pause * 1.2, POLL_MS.longest)) {
    const run = await describeRun(temporal, key.id, key.runId);
    if (run.state !== 'Running' || isAccepted(run)) return run;
    const isOverdue = Date.now() - workerSeenAt > workerTimeoutMs;
    if (mayWithdraw && (isOverdue || signal?.aborted)) {
      if (await withdrawIfNotStarted(temporal, key)) {
        throw new Unreachable(noWorkerMessage(temporal));
      }
      mayWithdraw = false;
    }
    signal?.throwIfAborted();
    if (isOverdue) {
      const obstacle = await findObstacle(temporal, run);
      const patienceMs = run.memo.status || own ? MOST_WORKER_TIMEOUTS * workerTimeoutMs : 0;
      if (!obstacle) workerSeenAt = Date.now();
      else if (Date.now() - workerSeenAt > patienceMs) {
        throw new Unreachable(
          `${obstacle.cause}. The ${run.type} ${run.id} has not been checked yet, and goes on when ${obstacle.until}.`,
        );
      }
    }
    await sleep(pause);
  }
}
