import { type WorkflowInterceptors, workflowInfo } from '@temporalio/workflow';

/**
 * A query that has waited for a dead worker can arrive with events that no workflow task has been
 * started for. The SDK runs the workflow on them, with the last task's clock, and sends those
 * commands with the next task. A replay may then decide otherwise, and the run is stuck for good.
 * Failing here fails only that query, and makes the worker read the history anew.
 */
export function interceptors(): WorkflowInterceptors {
  let last = { events: 0, time: 0 };
  return {
    internals: [
      {
        activate(input, next) {
          const now = { events: workflowInfo().historyLength, time: Date.now() };
          if (!input.activation.isReplaying && now.events > last.events && now.time === last.time) {
            throw new Error('The query came ahead of a workflow task. Ask again.');
          }
          last = now;
          next(input);
        },
      },
    ],
  };
}
