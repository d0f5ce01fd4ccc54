import { activityInfo } from '@temporalio/activity';
import type { ZodType } from 'zod';
import type { Workflows } from '../core/api/contract.js';
import type { NOTIFY_WORKFLOW } from '../core/api/notification.js';
import { Refusal } from '../core/api/refusal.js';
import { parse, target as targetSchema } from '../core/api/schema.js';
import { scaleId } from '../core/api/subject.js';
import { type Target, lockId, nameOf } from '../core/api/target.js';
import { type Runtime, isInScope } from './runtime.js';

type WorkflowType = keyof Workflows | typeof NOTIFY_WORKFLOW;

/** What a call would work on. */
export interface Subject {
  target: Target;
}

/** Who may call an activity, and how to tell from its arguments what it would work on. */
export interface Access<Args extends unknown[]> {
  workflows: readonly WorkflowType[];
  /** Null for an activity that reads and writes nothing in the cluster. */
  subject: ((...args: Args) => Subject) | null;
}

/** The workflow ID is the lock: under any other, two runs could work on one workload. */
const REQUIRED_ID: Record<WorkflowType, typeof lockId | null> = {
  rollout: lockId,
  replace: lockId,
  release: lockId,
  // Its own ID lets `scale` run during a rollout, but not during another `scale`.
  scale: scaleId,
  fleet: null,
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
  { workflows, subject }: Access<unknown[]>,
  args: unknown[],
): Promise<Target | undefined> {
  const { activityType, workflowType, workflowExecution, taskQueue } = activityInfo();
  const workflow = workflows.find((each) => each === workflowType);
  // A user's `activity` hook could name one of these activities. That is refused before parsing
  // arguments.
  if (!workflow || isHookInput(args[0])) {
    throw new Refusal(
      `${activityType} on task queue ${taskQueue} is one of Stayput's own activities, which only its own workflows may call.`,
    );
  }
  if (!subject) return undefined;
  const { target } = subject(...args);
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

/** For an activity that is given a user's request. */
export function ofRequest(schema: ZodType<Subject>, what: string): (input: unknown) => Subject {
  return (input) => parse(schema, input, what);
}

/**
 * The activity uses the target as it is given, so it must need no default and no change of case.
 */
export function ofTarget(input: Target): Subject {
  const { kind, namespace } = parse(targetSchema, input, 'target');
  if (kind !== input.kind || namespace !== input.namespace) {
    throw new Refusal(
      'Invalid target: it needs its namespace, and its kind as Kubernetes spells it.',
    );
  }
  return { target: input };
}

/** For an activity that is given a desired state, or anything else with a `target`. */
export function ofTargetField(input: { target: Target }): Subject {
  return ofTarget(input?.target);
}
