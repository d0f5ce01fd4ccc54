import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, TimeoutFailure, WorkflowFailedError } from '@temporalio/client';
import type { Workflows } from '../core/api/contract.js';
import { formatDuration } from '../core/api/duration.js';
import { Refusal } from '../core/api/refusal.js';
import { type Target, lockId, nameOf } from '../core/api/target.js';
import { Unreachable, causeOf } from './errors.js';
import { noWorkerMessage, withdrawIfUntouched } from './pickup.js';
import { statusIn } from './report.js';
import type { Temporal } from './temporal.js';

type Short = 'plan' | 'inspect' | 'pin' | 'unpin';
type Answer<Type extends Short> = Awaited<ReturnType<Workflows[Type]>>;

const TIME_TO_ANSWER_MS = 60_000;

/** Runs a short workflow and gives its answer. Its timeout keeps it from running late. */
export async function ask<Type extends Short>(
  temporal: Temporal,
  type: Type,
  request: { target: Target },
): Promise<Answer<Type>> {
  const { taskQueue, workerTimeoutMs } = temporal;
  const id = `${lockId(taskQueue, request.target)}/${type}/${randomUUID().slice(0, 8)}`;
  const timeoutMs = TIME_TO_ANSWER_MS + workerTimeoutMs;
  const handle = await temporal.call(({ workflow }) =>
    workflow.start(type as string, {
      workflowId: id,
      taskQueue,
      args: [request],
      workflowExecutionTimeout: timeoutMs,
      // Someone is waiting for this one. Servers that have no priorities ignore it.
      priority: { priorityKey: 1 },
      memo: { target: request.target },
      staticSummary: `${type} ${nameOf(request.target)}`,
    }),
  );
  const answer = temporal.call(() => handle.result() as Promise<Answer<Type>>, timeoutMs + 10_000);
  const slow = sleep(workerTimeoutMs, true, { ref: false });
  if (await Promise.race([slow, Promise.allSettled([answer]).then(() => false)])) {
    const withdrawn = await withdrawIfUntouched(temporal, {
      id,
      runId: handle.firstExecutionRunId,
    });
    if (withdrawn) throw new Unreachable(noWorkerMessage(temporal));
  }
  return answer.catch((error: unknown) => {
    if (!(error instanceof WorkflowFailedError)) throw error;
    if (error.cause instanceof ApplicationFailure && error.cause.type === 'Refused') {
      throw new Refusal(statusIn(error)?.message ?? error.cause.message);
    }
    const late = `A worker began the ${type} but gave no answer within ${formatDuration(timeoutMs)}. Check its log.`;
    throw new Unreachable(error.cause instanceof TimeoutFailure ? late : causeOf(error.cause));
  });
}
