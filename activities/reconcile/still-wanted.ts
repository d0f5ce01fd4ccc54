import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo, getClient } from '@temporalio/activity';

const RUNNING = 1;
const STARTED = 2;
const ANSWER_WITHIN_MS = 1000;
const ASK_AGAIN_MS = 10;

/**
 * Whether the workflow still waits for this activity, and has handled every signal sent so far. An
 * activity that has waited asks before it writes, since a cancellation reaches it only with a heartbeat.
 */
export async function isStillWanted(): Promise<boolean> {
  const { activityId, workflowExecution: execution } = activityInfo();
  const client = getClient();
  const request = { namespace: client.options.namespace, execution };
  for (const end = Date.now() + ANSWER_WITHIN_MS; Date.now() < end; await sleep(ASK_AGAIN_MS)) {
    const run = await client
      .withDeadline(end, () => client.workflowService.describeWorkflowExecution(request))
      .catch(() => undefined);
    if (run?.workflowExecutionInfo?.status !== RUNNING) return false;
    if (run.pendingWorkflowTask) continue;
    return run.pendingActivities.some(
      (pending) => pending.activityId === activityId && pending.state === STARTED,
    );
  }
  return false;
}
