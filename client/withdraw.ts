import { WorkflowNotFoundError } from '@temporalio/client';
import type { RunKey } from './runs.js';
import type { Temporal } from './temporal.js';

export function noWorkerMessage(temporal: Temporal): string {
  return `${temporal.noWorker}, so nothing was done. Start one with: stayput worker`;
}

/**
 * Terminates a run that no worker has started, so that it cannot start by surprise hours later.
 * This reads the run's history, because a task queue lists its pollers for minutes after they die.
 */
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
