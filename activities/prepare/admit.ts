import { activityInfo } from '@temporalio/activity';
import { Refusal } from '../../core/api/refusal.js';
import { type Target, lockId, nameOf } from '../../core/api/target.js';
import type { Runtime } from '../runtime.js';

/** Whoever can start a workflow acts with the worker's rights, so the worker sets the limit. */
export function admit({ policy: { namespaces } }: Runtime, { namespace }: Target): void {
  if (!namespaces || namespaces.includes(namespace)) return;
  throw new Refusal(
    `The worker is limited to the namespaces ${namespaces.join(', ')}, and ${namespace} is not one.`,
  );
}

/** The workflow ID is the lock: under any other, two runs could work on one workload. */
export function requireLock(target: Target): void {
  const { taskQueue, workflowExecution } = activityInfo();
  const id = lockId(taskQueue, target);
  if (workflowExecution?.workflowId === id) return;
  throw new Refusal(
    `A workflow on ${nameOf(target)} must have the ID ${id}, which is the lock on it.`,
  );
}
