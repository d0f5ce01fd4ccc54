import { type WorkflowInterceptors, workflowInfo } from '@temporalio/workflow';
import { isUnreadable } from '../core/api/payloads.js';
import { activityIdOf } from '../core/api/release.js';

/** Keeps a worker from going on with a run that it would misread. See worker/resets/. */
export function interceptors(): WorkflowInterceptors {
  return {
    outbound: [
      {
        scheduleActivity(input, next) {
          // Only a user's `activity` hook names a task queue.
          const activityId = activityIdOf(input.seq, input.options.taskQueue !== undefined);
          return next({ ...input, options: { ...input.options, activityId } });
        },
      },
    ],
    inbound: [
      {
        execute(input, next) {
          // Refusing the request would end a rollout that is under way. An error fails only the
          // workflow task, which a worker that has the codec then takes.
          if (isUnderWay() && input.args.some(isUnreadable)) {
            throw new Error("This worker's codec cannot decode the run's arguments.");
          }
          return next(input);
        },
      },
    ],
  };
}

/** Whether an earlier run has accepted the request: one that was reset, or that continued as new. */
function isUnderWay(): boolean {
  const info = workflowInfo();
  const isRetry = info.attempt > 1 || Boolean(info.cronSchedule);
  const isContinued = Boolean(info.continuedFromExecutionRunId) && !isRetry;
  return isContinued || info.runId !== info.originalExecutionRunId;
}
