import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { msToTs } from '@temporalio/common';

const SCHEDULE_ACTIVITY = 1;
const START_TIMER = 3;

/** No workflow of Stayput's starts this timer, so a history that has it cannot be replayed. */
export const STRAY_TIMER = {
  commandType: START_TIMER,
  startTimerCommandAttributes: { timerId: '999', startToFireTimeout: msToTs('1d') },
};

export function scheduleActivity(activityId: string, name: string, taskQueue: string) {
  const [activityType, startToCloseTimeout] = [{ name }, msToTs('1d')];
  return {
    commandType: SCHEDULE_ACTIVITY,
    scheduleActivityTaskCommandAttributes: {
      activityId,
      activityType,
      taskQueue: { name: taskQueue },
      startToCloseTimeout,
    },
  };
}

/** Plays a worker: takes the queue's next workflow task, and answers it with these commands. */
export async function playWorkflowTask(client: Client, taskQueue: string, ...commands: object[]) {
  const { namespace } = client.options;
  const { taskToken } = await client.withDeadline(Date.now() + 60_000, () =>
    client.workflowService.pollWorkflowTaskQueue({ namespace, taskQueue: { name: taskQueue } }),
  );
  await client.workflowService.respondWorkflowTaskCompleted({ namespace, taskToken, commands });
}

/** Makes an open run's history one that no worker can replay. No worker may be polling. */
export async function damageHistory(client: Client, taskQueue: string, workflowId: string) {
  const { namespace } = client.options;
  await client.workflowService.resetStickyTaskQueue({ namespace, execution: { workflowId } });
  await client.workflow.getHandle(workflowId).signal('unknown');
  await playWorkflowTask(client, taskQueue, STRAY_TIMER);
}

/** To its first workflow task. A worker sends no signal again, and the Temporal UI sends them all. */
export async function resetToStart(client: Client, workflowId: string, { resend = false } = {}) {
  const { events } = await client.workflow.getHandle(workflowId).fetchHistory();
  const firstTask = events!.find((event) => event.workflowTaskStartedEventAttributes)!;
  await client.workflowService.resetWorkflowExecution({
    namespace: client.options.namespace,
    workflowExecution: { workflowId },
    workflowTaskFinishEventId: firstTask.eventId!.add(1),
    resetReapplyExcludeTypes: resend ? [] : [1, 2],
    requestId: randomUUID(),
  });
}
