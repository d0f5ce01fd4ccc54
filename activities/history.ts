import { getClient } from '@temporalio/activity';
import { WorkflowNotFoundError, isGrpcServiceError } from '@temporalio/client';
import { type Payload, defaultPayloadConverter } from '@temporalio/common';
import { Unreachable } from '../kube/errors.js';

/** One call of an activity, as a workflow's history has it. */
export interface RecordedCall {
  args: unknown[];
  /** Absent unless the activity completed. */
  result?: unknown;
  completed: boolean;
}

export interface RunId {
  workflowId: string;
  runId: string;
}

const INVALID_ARGUMENT = 3;
const NOT_FOUND = 5;

/**
 * The calls that a run made of one activity, oldest first: none if Temporal no longer has the run.
 * Unlike a label or an annotation, a history cannot be written by someone with Kubernetes rights.
 */
export async function recordedCalls(run: RunId, activityType: string): Promise<RecordedCall[]> {
  const history = await getClient()
    .workflow.getHandle(run.workflowId, run.runId)
    .fetchHistory()
    .catch((error: Error) => (isUnknownRun(error) ? undefined : unreachable(error)));
  const calls = new Map<string, RecordedCall & { id?: string | null }>();
  for (const event of history?.events ?? []) {
    const scheduled = event.activityTaskScheduledEventAttributes;
    const completed = event.activityTaskCompletedEventAttributes;
    if (scheduled?.activityType?.name === activityType) {
      const args = await decode(run, scheduled.activityId, scheduled.input?.payloads);
      calls.set(String(event.eventId), { id: scheduled.activityId, args, completed: false });
    }
    const call = completed && calls.get(String(completed.scheduledEventId));
    if (!call) continue;
    [call.result] = await decode(run, call.id, completed.result?.payloads);
    call.completed = true;
  }
  return [...calls.values()];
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

async function decode(
  { workflowId }: RunId,
  activityId: string | null | undefined,
  encoded: Payload[] | null | undefined,
): Promise<unknown[]> {
  const { namespace, loadedDataConverter } = getClient().options;
  const activity = { activityId: activityId ?? undefined, isLocal: false };
  let payloads = encoded ?? [];
  for (const codec of loadedDataConverter.payloadCodecs.toReversed()) {
    payloads = await codec.decode(payloads, {
      type: 'activity',
      namespace,
      workflowId,
      ...activity,
    });
  }
  return payloads.map((payload) => defaultPayloadConverter.fromPayload(payload));
}

function isUnknownRun(error: Error): boolean {
  if (error instanceof WorkflowNotFoundError) return true;
  return [error, error.cause].some(
    (each) => isGrpcServiceError(each) && [INVALID_ARGUMENT, NOT_FOUND].includes(each.code),
  );
}

function unreachable(error: Error): never {
  throw new Unreachable(`Cannot read an earlier run from Temporal: ${error.message}`);
}
