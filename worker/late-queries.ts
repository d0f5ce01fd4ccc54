import type { Payload, PayloadCodec } from '@temporalio/common';
import { optionalTsToMs } from '@temporalio/common';
import type { History } from '@temporalio/worker';
import type { Temporal } from '../client/temporal.js';
import { LAST_TASK, type LastTask, QUERY_AHEAD } from '../core/api/payloads.js';

type HistoryEvent = NonNullable<History['events']>[number];

/** The task is nearly always among the last few events. */
const PAGE_SIZE = 4;
const CLOSING = [
  'workflowExecutionCompletedEventAttributes',
  'workflowExecutionFailedEventAttributes',
  'workflowExecutionTimedOutEventAttributes',
  'workflowExecutionCanceledEventAttributes',
  'workflowExecutionTerminatedEventAttributes',
  'workflowExecutionContinuedAsNewEventAttributes',
] as const;

/**
 * Fails a query for which the SDK ran the workflow ahead: see workflows/early-events.ts. A codec is
 * the only place where a worker can ask Temporal before it answers a query.
 */
export function lateQueries(temporal: Temporal): PayloadCodec {
  const check = async (payload: Payload, workflowId: string): Promise<Payload> => {
    const { [LAST_TASK]: marker, ...metadata } = payload.metadata ?? {};
    if (!marker) return payload;
    const task = JSON.parse(Buffer.from(marker).toString()) as LastTask;
    if (await ranAhead(task, newestFirst(temporal, workflowId, task.runId))) {
      throw new Error(QUERY_AHEAD);
    }
    return { ...payload, metadata };
  };
  return {
    encode: async (payloads, context) =>
      context?.type === 'workflow'
        ? Promise.all(payloads.map((each) => check(each, context.workflowId)))
        : payloads,
    decode: async (payloads) => payloads,
  };
}

/** False if the history has that very task as completed, or if the run has closed. */
export async function ranAhead(
  task: LastTask,
  eventsNewestFirst: AsyncIterable<HistoryEvent> | Iterable<HistoryEvent>,
): Promise<boolean> {
  let following: HistoryEvent | undefined;
  for await (const event of eventsNewestFirst) {
    if (CLOSING.some((attributes) => event[attributes])) return false;
    if (Number(event.eventId) <= task.eventId) {
      const isThatTask =
        Number(event.eventId) === task.eventId && optionalTsToMs(event.eventTime) === task.time;
      return !(isThatTask && following?.workflowTaskCompletedEventAttributes);
    }
    following = event;
  }
  return true;
}

async function* newestFirst(
  temporal: Temporal,
  workflowId: string,
  runId: string,
): AsyncGenerator<HistoryEvent> {
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await temporal.call(({ workflowService, options: { namespace } }) =>
      workflowService.getWorkflowExecutionHistoryReverse({
        namespace,
        execution: { workflowId, runId },
        maximumPageSize: PAGE_SIZE,
        nextPageToken,
      }),
    );
    yield* page.history?.events ?? [];
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
}
