import { WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import type { Temporal } from '../../client/temporal.js';
import type { RunKey } from '../../core/api/run.js';
import { disruptionId } from '../../core/api/subject.js';
import { type Target, lockId, nameOf } from '../../core/api/target.js';
import { DISRUPTION_WORKFLOW, LOOK_SIGNAL } from '../../core/api/temporal-names.js';
import type { NewRun } from '../../core/managed/actions.js';
import type { RunStart } from '../../core/progress/run-start.js';

/** Starts any run that a worker starts by itself. False if the workload has one open. */
export async function startRun(temporal: Temporal, target: Target, run: NewRun): Promise<boolean> {
  const { taskQueue } = temporal;
  const { type, request, byWorker, memo } = run;
  const options = {
    workflowId: lockId(taskQueue, target),
    taskQueue,
    args: [{ ...request, target }, { byWorker } satisfies RunStart],
    memo: { ...memo, target },
    staticSummary: `${type} ${nameOf(target)}`,
  };
  try {
    await temporal.call(({ workflow }) => workflow.start(type, options));
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}

/** The signal keeps a run that is about to end from missing what has just happened. */
export async function startDisruption(temporal: Temporal, target: Target): Promise<void> {
  const { taskQueue } = temporal;
  await temporal.call(({ workflow }) =>
    workflow.signalWithStart(DISRUPTION_WORKFLOW, {
      workflowId: disruptionId(taskQueue, target),
      taskQueue,
      args: [{ target }],
      signal: LOOK_SIGNAL,
      memo: { target },
      staticSummary: `${DISRUPTION_WORKFLOW} ${nameOf(target)}`,
    }),
  );
}

/** Signals by run ID, so that a second worker cannot supersede the run that comes next. */
export async function signalRun(
  temporal: Temporal,
  { id, runId }: RunKey,
  name: string,
): Promise<void> {
  await temporal
    .call(({ workflow }) => workflow.getHandle(id, runId).signal(name))
    .catch(unlessGone);
}

/** For `catch`: Temporal no longer has the run, or has closed it. */
export function unlessGone(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError) return undefined;
  throw error;
}
