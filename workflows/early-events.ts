import { type WorkflowInterceptors, workflowInfo } from '@temporalio/workflow';
import { LAST_TASK, type LastTask, QUERY_AHEAD } from '../core/api/payloads.js';

/** The SDK's ID for a query that comes as a task of its own, and not with a workflow task. */
const LEGACY_QUERY = 'legacy_query';

/**
 * A query that has waited for a worker can arrive with events that no workflow task has handled.
 * The SDK runs the workflow on them, and sends those commands with the next task. A replay may then
 * decide otherwise, and the run has to be reset.
 *
 * From here that looks like any workflow task with a query after it. So the answer is marked, and
 * worker/late-queries.ts asks Temporal. Failing the query makes the worker read the history anew.
 */
export function interceptors(): WorkflowInterceptors {
  let unchecked: LastTask | undefined;
  return {
    internals: [
      {
        activate(input, next) {
          const { runId, historyLength: eventId } = workflowInfo();
          // `isReplaying` cannot tell, since the SDK sets it for all events that come with a query.
          const hasEvents = input.activation.jobs?.some(({ queryWorkflow }) => !queryWorkflow);
          if (hasEvents) unchecked = { runId, eventId, time: Date.now() };
          next(input);
        },
        concludeActivation(input, next) {
          const { queryId, succeeded } = input.commands[0]?.respondToQuery ?? {};
          if (queryId !== LEGACY_QUERY || !unchecked) return next(input);
          const answer = succeeded?.response;
          // A query that has failed has no answer to mark.
          if (!answer) throw new Error(QUERY_AHEAD);
          const marker = new TextEncoder().encode(JSON.stringify(unchecked));
          answer.metadata = { ...answer.metadata, [LAST_TASK]: marker };
          unchecked = undefined;
          return next(input);
        },
      },
    ],
  };
}
