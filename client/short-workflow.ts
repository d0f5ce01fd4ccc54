import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ApplicationFailure,
  TimeoutFailure,
  WorkflowFailedError,
  type WorkflowHandleWithFirstExecutionRunId,
} from '@temporalio/client';
import type { Inspection, Workflows } from '../core/api/contract.js';
import { formatDuration } from '../core/api/duration.js';
import { Refusal } from '../core/api/refusal.js';
import { type Target, lockId, nameOf } from '../core/api/target.js';
import { type Keyword, idUnder, startUnlisted } from '../core/api/temporal-names.js';
import { Unreachable, causeOf } from './errors.js';
import { statusIn } from './report.js';
import type { Temporal } from './temporal.js';
import { AHEAD_OF_ROLLOUTS, noWorkerMessage, withdrawIfNotStarted } from './workers.js';

type ShortWorkflow = 'plan' | 'inspect' | 'pin' | 'unpin';
type Result<Type extends ShortWorkflow> = Awaited<ReturnType<Workflows[Type]>>;

const EXECUTION_TIMEOUT_MS = 60_000;

/**
 * Runs a workflow that takes seconds, and returns its result. The execution timeout keeps it from
 * running long after the caller has given up.
 */
export async function runShortWorkflow<Type extends ShortWorkflow>(
  temporal: Temporal,
  type: Type,
  request: { target: Target },
): Promise<Result<Type>> {
  const { taskQueue, workerTimeoutMs } = temporal;
  const id = idUnder(lockId(taskQueue, request.target), `${type}/${randomUUID().slice(0, 8)}`);
  const timeoutMs = EXECUTION_TIMEOUT_MS + workerTimeoutMs;
  const start = (
    typedSearchAttributes: Keyword[],
  ): Promise<WorkflowHandleWithFirstExecutionRunId> =>
    temporal.client.workflow.start(type as string, {
      workflowId: id,
      taskQueue,
      args: [request],
      workflowExecutionTimeout: timeoutMs,
      priority: AHEAD_OF_ROLLOUTS,
      memo: { target: request.target },
      staticSummary: `${type} ${nameOf(request.target)}`,
      typedSearchAttributes,
    });
  // `status` and `wait` inspect again and again, which would bury the rollouts in the UI's list.
  const handle = await temporal.call(() => (type === 'inspect' ? startUnlisted(start) : start([])));
  const result = temporal.call(() => handle.result() as Promise<Result<Type>>, timeoutMs + 10_000);
  const workerTimeout = sleep(workerTimeoutMs, true, { ref: false });
  if (await Promise.race([workerTimeout, Promise.allSettled([result]).then(() => false)])) {
    const withdrawn = await withdrawIfNotStarted(temporal, {
      id,
      runId: handle.firstExecutionRunId,
    });
    if (withdrawn) throw new Unreachable(noWorkerMessage(temporal));
  }
  return result.catch((error: unknown) => {
    if (!(error instanceof WorkflowFailedError)) throw error;
    if (error.cause instanceof ApplicationFailure && error.cause.type === 'Refused') {
      throw new Refusal(statusIn(error)?.message ?? error.cause.message);
    }
    const timedOut = `A worker began the ${type} but gave no answer within ${formatDuration(timeoutMs)}. Check its log.`;
    throw new Unreachable(error.cause instanceof TimeoutFailure ? timedOut : causeOf(error.cause));
  });
}

/** The workload as it is now, or why that cannot be known. */
export async function tryToInspect(
  temporal: Temporal,
  target: Target,
): Promise<Inspection | Refusal | Unreachable> {
  try {
    return await runShortWorkflow(temporal, 'inspect', { target });
  } catch (error) {
    if (error instanceof Refusal || error instanceof Unreachable) return error;
    throw error;
  }
}
