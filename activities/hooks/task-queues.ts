import { hostname } from 'node:os';
import { getClient } from '@temporalio/activity';
import { Refusal } from '../../core/api/refusal.js';
import { type HookOptions, allHooksOf } from '../../core/progress/hook-calls.js';

const IDENTITY_SUFFIX = ' (stayput worker)';
/** Temporal's own default, with a suffix by which other Stayput workers know this one. */
export const WORKER_IDENTITY = `${process.pid}@${hostname()}${IDENTITY_SUFFIX}`;

const TASK_QUEUE_TYPE_ACTIVITY = 2;

/**
 * Refuses an `activity` hook on a queue that a Stayput worker polls. That worker would reject the
 * call, but an `afterReady` hook is first called when a pod has already restarted.
 */
export async function refuseStayputQueues(options: HookOptions): Promise<void> {
  for (const { at, hook } of allHooksOf(options)) {
    const { taskQueue } = hook.activity ?? {};
    if (taskQueue === undefined || !(await isPolledByStayput(taskQueue))) continue;
    throw new Refusal(
      `${at}.activity.taskQueue is ${taskQueue}, Stayput's own. Name the queue of your worker.`,
    );
  }
}

async function isPolledByStayput(name: string): Promise<boolean> {
  const { workflowService, options } = getClient();
  const request = { taskQueue: { name }, taskQueueType: TASK_QUEUE_TYPE_ACTIVITY };
  // A worker may lack the right to ask, which is no reason to refuse the hook.
  const queue = await workflowService
    .describeTaskQueue({ namespace: options.namespace, ...request })
    .catch(() => undefined);
  return queue?.pollers.some(({ identity }) => identity?.endsWith(IDENTITY_SUFFIX)) ?? false;
}
