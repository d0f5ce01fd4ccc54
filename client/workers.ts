import { randomUUID } from 'node:crypto';
import { TimeoutFailure, WorkflowFailedError, WorkflowNotFoundError } from '@temporalio/client';
import { idUnder, startUnlisted } from '../core/api/temporal-names.js';
import type { Run, RunKey } from './runs.js';
import type { Temporal } from './temporal.js';

/** What keeps an open run from going on, and what must happen first. */
export interface Obstacle {
  cause: string;
  until: string;
}

/** Undefined if a worker is alive and can run the workflow. */
export async function findObstacle(temporal: Temporal, run: Run): Promise<Obstacle | undefined> {
  return isFailing(run) || (await hasNoWorker(temporal)) ? obstacleOf(temporal, run) : undefined;
}

/** The reason why a run has not answered. */
export function obstacleOf({ noWorker }: Temporal, run: Run): Obstacle {
  if (!isFailing(run)) return { cause: noWorker, until: 'a worker returns' };
  return {
    cause: "Its workflow task keeps failing; the worker's log and the Temporal UI say why",
    until: 'that task succeeds',
  };
}

/** One failure means nothing, since a worker that dies in the middle of a task leaves one. */
function isFailing({ taskFailures = 0 }: Run): boolean {
  return taskFailures > 1;
}

/** False if the client cannot tell, as when it may read workflows but not start them. */
async function hasNoWorker(temporal: Temporal): Promise<boolean> {
  const { taskQueue, workerTimeoutMs } = temporal;
  const ping = temporal.call(
    ({ workflow }) =>
      startUnlisted((typedSearchAttributes) =>
        workflow.execute('ping', {
          workflowId: idUnder(taskQueue, `ping/${randomUUID().slice(0, 8)}`),
          taskQueue,
          workflowExecutionTimeout: workerTimeoutMs,
          priority: AHEAD_OF_ROLLOUTS,
          typedSearchAttributes,
        }),
      ),
    workerTimeoutMs + 10_000,
  );
  return ping.then(
    () => false,
    (error: unknown) =>
      error instanceof WorkflowFailedError && error.cause instanceof TimeoutFailure,
  );
}

/** For a workflow that a user is waiting for. Servers without priorities ignore it. */
export const AHEAD_OF_ROLLOUTS = { priorityKey: 1 };

export function noWorkerMessage(temporal: Temporal): string {
  return `${temporal.noWorker}, so nothing was done. Start one with: stayput worker`;
}

/** Terminates a run that no worker has started, so that it cannot start by surprise hours later. */
export async function withdrawIfNotStarted(temporal: Temporal, run: RunKey): Promise<boolean> {
  if (await hasStarted(temporal, run)) return false;
  try {
    await temporal.call(({ workflow }) =>
      workflow.getHandle(run.id, run.runId).terminate('Withdrawn: no worker picked it up'),
    );
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
  // Temporal has no conditional terminate. If a worker started the run just before, the caller must
  // not say that nothing was done.
  return !(await hasStarted(temporal, run));
}

async function hasStarted(temporal: Temporal, { id, runId }: RunKey): Promise<boolean> {
  const { history, nextPageToken } = await temporal.call(({ workflowService, options }) =>
    workflowService.getWorkflowExecutionHistory({
      namespace: options.namespace,
      execution: { workflowId: id, runId },
      maximumPageSize: 100,
    }),
  );
  const started = history?.events?.some((event) => event.workflowTaskStartedEventAttributes);
  return started === true || nextPageToken.length > 0;
}
