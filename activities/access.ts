import { activityInfo } from '@temporalio/activity';
import type { ZodType } from 'zod';
import type { Workflows } from '../core/api/contract.js';
import type { NOTIFY_WORKFLOW } from '../core/api/notification.js';
import { Refusal } from '../core/api/refusal.js';
import { parse, target as targetSchema } from '../core/api/schema.js';
import { disruptionId, scaleId } from '../core/api/subject.js';
import { type Target, lockId, nameOf } from '../core/api/target.js';
import type { DISRUPTION_WORKFLOW } from '../core/api/temporal-names.js';
import { type Runtime, isInScope } from './runtime.js';

type WorkflowType = keyof Workflows | typeof NOTIFY_WORKFLOW | typeof DISRUPTION_WORKFLOW;

/** Who may call an activity, and how to tell from its first argument which workload it works on. */
export interface Access {
  workflows: readonly WorkflowType[];
  /** Absent for an activity that reads and writes nothing in the cluster. */
  targetOf?: (input: unknown) => Target;
}

type Restriction = <Activity>(activity: Activity) => { access: Access; activity: Activity };

export function callableBy(
  workflows: Access['workflows'],
  targetOf?: Access['targetOf'],
): Restriction {
  return (activity) => ({ access: { workflows, targetOf }, activity });
}

/** For an activity that is given a user's request. `what` names the request in a refusal. */
export function onRequest(
  workflow: WorkflowType,
  schema: ZodType<{ target: Target }>,
  what = 'request',
): Restriction {
  return callableBy([workflow], (input) => parse(schema, input, what).target);
}

/** The workflow ID is the lock: under any other, two runs could work on one workload. */
const REQUIRED_ID: Record<WorkflowType, typeof lockId | null> = {
  rollout: lockId,
  replace: lockId,
  release: lockId,
  // Its own ID lets `scale` run during a rollout, but not during another `scale`.
  scale: scaleId,
  disruption: disruptionId,
  fleet: null,
  follow: null,
  plan: null,
  inspect: null,
  pin: null,
  unpin: null,
  notify: null,
};

/**
 * Refuses a call from a foreign workflow, outside `--namespaces`, or without the lock. It trusts
 * only what the Temporal server says of the caller, since arguments can come from anyone. Returns
 * the workload that the call works on, if there is one.
 */
export async function authorize(
  runtime: Runtime,
  { workflows, targetOf }: Access,
  input: unknown,
): Promise<Target | undefined> {
  const { activityType, workflowType, workflowExecution, taskQueue } = activityInfo();
  const workflow = workflows.find((each) => each === workflowType);
  // A user's `activity` hook could name one of these activities. That is refused before parsing
  // arguments.
  if (!workflow || isHookInput(input)) {
    throw new Refusal(
      `${activityType} on task queue ${taskQueue} is one of Stayput's own activities, which only its own workflows may call.`,
    );
  }
  if (!targetOf) return undefined;
  const target = targetOf(input);
  // Whoever can start a workflow acts with the worker's rights, so the worker sets the limit.
  if (!isInScope(runtime, target)) {
    throw new Refusal(
      `The worker is limited to the namespaces ${runtime.policy.namespaces?.join(', ')}, and ${target.namespace} is not one.`,
    );
  }
  const { only } = runtime.policy;
  if (only && nameOf(only) !== nameOf(target)) {
    throw new Refusal(`The worker is limited to ${nameOf(only)}.`);
  }
  const id = REQUIRED_ID[workflow]?.(taskQueue, target);
  if (id !== undefined && id !== workflowExecution?.workflowId) {
    throw new Refusal(
      `A ${workflow} workflow on ${nameOf(target)} must have the ID ${id}, which is the lock on it.`,
    );
  }
  return target;
}

function isHookInput(input: unknown): boolean {
  return typeof input === 'object' && input !== null && 'stage' in input && 'uid' in input;
}

/** The activity uses the target as it is given, so it must need no default and no change of case. */
export function ofTarget(input: unknown): Target {
  const target = parse(targetSchema, input, 'target');
  const { kind, namespace } = input as Target;
  if (kind === target.kind && namespace === target.namespace) return input as Target;
  throw new Refusal(
    'Invalid target: it needs its namespace, and its kind as Kubernetes spells it.',
  );
}

/** For an activity that is given a desired state, or anything else with a `target`. */
export function ofTargetField(input: unknown): Target {
  return ofTarget((input as { target?: unknown } | undefined)?.target);
}
