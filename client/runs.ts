import {
  type WorkflowExecutionDescription,
  type WorkflowExecutionInfo,
  type WorkflowExecutionStatusName,
  WorkflowNotFoundError,
} from '@temporalio/client';
import type { Run, RunKey, RunState } from '../core/api/run.js';
import { subjectOfId } from '../core/api/subject.js';
import { readMemo } from './stored.js';
import type { Temporal } from './temporal.js';

export { type Run, type RunKey, type RunState, isAccepted } from '../core/api/run.js';

const STATES: Partial<Record<WorkflowExecutionStatusName, RunState>> = {
  COMPLETED: 'Completed',
  FAILED: 'Failed',
  CANCELLED: 'Cancelled',
  TERMINATED: 'Terminated',
  TIMED_OUT: 'TimedOut',
};
const CLOSE_EVENT_FILTER = 2;

/** Whether the run ended before any worker saw it. Such a run says nothing about the workload. */
export function wasWithdrawn({ state, memo }: Run): boolean {
  return state === 'Terminated' && !memo.status;
}

/** Describes a run, or the one that has replaced it. With no run ID, the latest. */
export async function describeRun(temporal: Temporal, id: string, runId?: string): Promise<Run> {
  for (;;) {
    const info = await temporal.call(({ workflow }) => workflow.getHandle(id, runId).describe());
    const next = await successorOf(temporal, info);
    if (!next) {
      const { workflowExecutionInfo, pendingWorkflowTask } = info.raw;
      const taskFailures = (pendingWorkflowTask?.attempt ?? 1) - 1;
      return { ...runOf(temporal, info, workflowExecutionInfo?.firstRunId), taskFailures };
    }
    runId = next;
  }
}

export function latestRun(temporal: Temporal, id: string): Promise<Run | undefined> {
  return findRun(temporal, id);
}

async function findRun(temporal: Temporal, id: string, runId?: string): Promise<Run | undefined> {
  try {
    return await describeRun(temporal, id, runId);
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

/**
 * The latest matching run with this workflow ID. Temporal's visibility store lags, so it is
 * searched only for earlier runs.
 */
export async function latestRunMatching(
  temporal: Temporal,
  id: string,
  matches: (run: Run) => boolean,
): Promise<Run | undefined> {
  const latest = await latestRun(temporal, id);
  if (!latest || matches(latest)) return latest;
  const past = (run: Run): boolean => run.runId !== latest.runId && matches(run);
  const [earlier] = await findRuns(temporal, `WorkflowId = ${quoted(id)}`, 1, past);
  return earlier && describeRun(temporal, id, earlier.runId);
}

/** Running ones first, then the most recently closed. A run that another replaced is left out. */
export async function findRuns(
  temporal: Temporal,
  filter: string,
  limit: number,
  matches: (run: Run) => boolean,
): Promise<Run[]> {
  const query = `${filter} AND ExecutionStatus != 'ContinuedAsNew'`;
  const runs: Run[] = [];
  const pages = temporal.client.workflow.list({ query, pageSize: 200 })[Symbol.asyncIterator]();
  while (runs.length < limit) {
    const next = await temporal.call(() => pages.next());
    if (next.done) break;
    const run = runOf(temporal, next.value, next.value.raw.firstRunId);
    // A reset terminates the run that it replaces, and a list does not tell that from a termination.
    const wasReset = run.state === 'Terminated' && (await isReplaced(temporal, run));
    if (!wasReset && matches(run)) runs.push(run);
  }
  return runs;
}

/** A string literal of Temporal's query language. */
export function quoted(text: string): string {
  return `'${text.replace(/['"\\]/g, '\\$&')}'`;
}

async function isReplaced(temporal: Temporal, { id, runId }: RunKey): Promise<boolean> {
  const current = await findRun(temporal, id, runId);
  return current !== undefined && current.runId !== runId;
}

/** The run that goes on in place of this one, after a continue-as-new or a reset. */
async function successorOf(
  temporal: Temporal,
  { workflowId, runId, status, raw }: WorkflowExecutionDescription,
): Promise<string | null | undefined> {
  if (status.name === 'CONTINUED_AS_NEW') return continuationOf(temporal, workflowId, runId);
  return raw.workflowExtendedInfo?.resetRunId;
}

async function continuationOf(
  temporal: Temporal,
  workflowId: string,
  runId: string,
): Promise<string | null | undefined> {
  const { history } = await temporal.call(({ workflowService, options }) =>
    workflowService.getWorkflowExecutionHistory({
      namespace: options.namespace,
      execution: { workflowId, runId },
      historyEventFilterType: CLOSE_EVENT_FILTER,
    }),
  );
  return history?.events?.[0]?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
}

function runOf(
  temporal: Temporal,
  info: Omit<WorkflowExecutionInfo, 'raw'>,
  firstRunId?: string | null,
): Run {
  return {
    id: info.workflowId,
    runId: info.runId,
    firstRunId: firstRunId || info.runId,
    type: info.type,
    state: STATES[info.status.name] ?? 'Running',
    startedAt: info.startTime.toISOString(),
    closedAt: info.closeTime?.toISOString(),
    subject: subjectOfId(temporal.taskQueue, info.workflowId, info.memo),
    memo: readMemo(info.memo),
  };
}
