import { activityInfo, getClient } from '@temporalio/activity';
import { type Client, isGrpcServiceError } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { type ActivityCall, type RunHistory, callsOf } from '../../core/progress/run-history.js';
import { Unreachable } from '../../kube/errors.js';
import { HistoryDecoder, type HistoryEvent, type RunId } from './decode.js';

const INVALID_ARGUMENT = 3;
const NOT_FOUND = 5;
const PAGE_TIMEOUT_MS = 20_000;

/** A run's events, oldest first: none if Temporal no longer has the run. */
export function fetchEvents(client: Client, run: RunId): Promise<HistoryEvent[]> {
  return fetchUntil(client, run);
}

/** A run's events at least up to its first activity. */
export function fetchFirstEvents(client: Client, run: RunId): Promise<HistoryEvent[]> {
  return fetchUntil(client, run, (event) => event.activityTaskScheduledEventAttributes);
}

async function fetchUntil(
  client: Client,
  { workflowId, runId }: RunId,
  isEnough?: (event: HistoryEvent) => unknown,
): Promise<HistoryEvent[]> {
  const { namespace } = client.options;
  const events: HistoryEvent[] = [];
  // Temporal limits a page by its events, and a client takes at most 4 MiB.
  const maximumPageSize = isEnough ? 16 : 64;
  let nextPageToken: Uint8Array | undefined;
  try {
    do {
      const request = {
        namespace,
        execution: { workflowId, runId },
        maximumPageSize,
        nextPageToken,
      };
      const page = await client.withDeadline(Date.now() + PAGE_TIMEOUT_MS, () =>
        client.workflowService.getWorkflowExecutionHistory(request),
      );
      events.push(...(page.history?.events ?? []));
      nextPageToken = page.nextPageToken;
    } while (nextPageToken.length > 0 && !(isEnough && events.some(isEnough)));
    return events;
  } catch (error) {
    const isUnknown =
      isGrpcServiceError(error) && [INVALID_ARGUMENT, NOT_FOUND].includes(error.code);
    return isUnknown ? [] : unreachable(error as Error);
  }
}

/** For an activity. Undefined if Temporal no longer has the run. */
async function readHistory(run: RunId): Promise<RunHistory | undefined> {
  const client = getClient();
  const { namespace, loadedDataConverter } = client.options;
  const events = await fetchEvents(client, run);
  if (events.length === 0) return undefined;
  return new HistoryDecoder(run, namespace, loadedDataConverter.payloadCodecs).decode(events);
}

/** Temporal tries the activity again, perhaps on a worker that has the codec. */
export function lacksCodec(): never {
  throw ApplicationFailure.retryable("This worker's codec cannot decode an earlier run.");
}

/** The history of the calling activity's run, and then of each run that a reset has replaced. */
export async function* ownAndReplacedRuns(): AsyncGenerator<RunHistory> {
  const { workflowId = '', runId: own } = activityInfo().workflowExecution ?? {};
  for (let runId = own; runId;) {
    const history = await readHistory({ workflowId, runId });
    if (history?.needsCodec) lacksCodec();
    if (history) yield history;
    runId = history?.reset?.baseRunId;
  }
}

/**
 * The calls that a run made of one activity, oldest first. Unlike a label or an annotation, a
 * history cannot be written by someone with Kubernetes rights.
 */
export async function recordedCalls(run: RunId, ...types: string[]): Promise<ActivityCall[]> {
  return callsOf((await readHistory(run))?.events ?? [], ...types);
}

/** The latest runs under a workflow ID, newest first. */
export async function latestRuns(workflowId: string, most: number): Promise<RunId[]> {
  const { workflowService, options } = getClient();
  const query = `WorkflowId = ${JSON.stringify(workflowId)}`;
  const { executions } = await workflowService
    .listWorkflowExecutions({ namespace: options.namespace, query, pageSize: most })
    .catch(unreachable);
  return executions.map(({ execution }) => ({ workflowId, runId: execution?.runId ?? '' }));
}

export function unreachable(error: Error): never {
  throw new Unreachable(`Cannot read an earlier run from Temporal: ${error.message}`);
}
