/* A fleet that was reset is no longer the parent of its members' rollouts, so it asks Temporal. */
import { Context, getClient } from '@temporalio/activity';
import {
  ApplicationFailure,
  CancelledFailure,
  type WorkflowExecutionDescription,
  WorkflowFailedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import {
  type RolloutEnding,
  type SavedMember,
  isStatusSummary,
  withStatus,
} from '../../core/progress/fleet-member.js';
import { fetchEvents, unreachable } from '../history/read.js';
import type { Runtime } from '../runtime.js';

/** It polls, because a long poll on the worker's connection cannot be cancelled. */
const POLL_MS = { first: 100, slowest: 2000 };

export async function awaitMember(_: Runtime, id: string, runId: string): Promise<RolloutEnding> {
  for (let ms = POLL_MS.first; ; ms = Math.min(ms * 1.25, POLL_MS.slowest)) {
    const run = await describeLatest(id, runId);
    if (!run) return { cause: 'Temporal no longer has it' };
    ({ runId } = run);
    if (run.status.name !== 'RUNNING') return endingOf(id, runId);
    await Context.current().sleep(ms);
  }
}

/** The member may have reported to the run of the fleet that has been replaced. */
export async function withPresentStatus(member: SavedMember): Promise<SavedMember> {
  const run = member.open && (await describeLatest(member.status.id, member.open.runId));
  const status: unknown = run?.memo?.status;
  return isStatusSummary(status) ? withStatus(member, status) : member;
}

/** Follows a run through its resets, and wherever it has continued as new. */
async function describeLatest(
  workflowId: string,
  runId: string,
): Promise<WorkflowExecutionDescription | undefined> {
  const client = getClient();
  const run = await client.workflow
    .getHandle(workflowId, runId)
    .describe()
    .catch((error: Error) =>
      error instanceof WorkflowNotFoundError ? undefined : unreachable(error),
    );
  const last =
    run?.status.name === 'CONTINUED_AS_NEW' ? await fetchEvents(client, { workflowId, runId }) : [];
  const next =
    run?.raw.workflowExtendedInfo?.resetRunId ||
    last.at(-1)?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  return next ? describeLatest(workflowId, next) : run;
}

async function endingOf(id: string, runId: string): Promise<RolloutEnding> {
  try {
    return { status: await getClient().workflow.result(id, runId) };
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) return unreachable(error as Error);
    const { cause } = error;
    const hasDetails = cause instanceof ApplicationFailure || cause instanceof CancelledFailure;
    return { status: hasDetails ? cause.details?.[0] : undefined, cause: cause?.message };
  }
}
