import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { STAYS_UP_MS, podsThatCrashed } from '../../core/planner/recovery.js';
import { resultWithoutCluster, statusesOf } from '../../core/planner/result.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import type { Decision, ReconcileResult } from '../../core/progress/reconcile-result.js';
import {
  type StatusDigest,
  countFailed,
  digestOfStatuses,
  outlineOf,
} from '../../core/progress/status-delta.js';
import { KubeError, Unreachable } from '../../kube/errors.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { NoSuchWorkload } from '../../kube/workloads.js';
import type { Runtime } from '../runtime.js';
import { report } from './report.js';
import { REPORT_DELAY_MS, watchPlans } from './watch-plans.js';

/** What the workflow was last told, for a wait that ends only when there is something new. */
export interface LastResult {
  kind: Decision['kind'];
  why?: string;
  /** In a stall: the pods' statuses without their details. Only a change of that is reported. */
  outline?: number;
  /** In a stall: how many pods it shows as failed. More than that is reported too. */
  failed?: number;
}

/**
 * Waits on the watches until there is something to do or to report. With no `last`, it returns at
 * once.
 */
export async function observe(
  runtime: Runtime,
  desired: DesiredState,
  known: StatusDigest,
  last?: LastResult,
): Promise<ReconcileResult> {
  try {
    return await runtime.informers.use(desired.target, (informer) =>
      watch(runtime, informer, { ...desired }, known, last),
    );
  } catch (error) {
    const result = resultOfError(desired, error);
    // With nothing new to say, let Temporal try again, which adds nothing to the history.
    if (repeatsLast(desired, result.next, last)) throw error;
    return result;
  }
}

function repeatsLast(
  { mode }: DesiredState,
  next: ReconcileResult['next'],
  last?: LastResult,
): boolean {
  if (next.kind === 'workloadDeleted') return false;
  if (next.kind === 'wait') return next.why === last?.why;
  return mode === 'stall' && last !== undefined && !failsDifferently(next, last);
}

/** The workflow passes a failure's text only if it wants to hear when the cause changes. */
function failsDifferently(next: ReconcileResult['next'], last: LastResult): boolean {
  return next.kind === 'failed' && last.why !== undefined && next.why !== last.why;
}

function resultOfError(desired: DesiredState, error: unknown): ReconcileResult {
  if (error instanceof NoSuchWorkload) return resultWithoutCluster(desired, Date.now());
  if (!(error instanceof Unreachable || error instanceof KubeError)) throw error;
  return resultWithoutCluster(desired, Date.now(), error.message);
}

async function watch(
  runtime: Runtime,
  informer: WorkloadInformer,
  desired: DesiredState,
  known: StatusDigest,
  last?: LastResult,
): Promise<ReconcileResult> {
  await informer.catchUp(desired.versions);
  let reportAt = Infinity;
  const plan = await watchPlans(runtime, informer, desired, (latest, next) => {
    if (!last || !isIdle(desired, next, last)) return 0;
    if (last.outline !== undefined && latest.describesPods) {
      const delay = delayInStall(latest, next, last);
      reportAt = delay === undefined ? Infinity : Math.min(reportAt, Date.now() + delay);
    } else if (reportAt === Infinity && differsFromLast(next, latest, known, last)) {
      reportAt = Date.now() + REPORT_DELAY_MS;
    }
    return reportAt;
  });
  return report(runtime, informer, desired, known, plan);
}

/** Whether the workflow has nothing to do about this answer. */
function isIdle({ mode }: DesiredState, next: ReconcileResult['next'], last: LastResult): boolean {
  if (next.kind === 'failed') return mode === 'stall';
  return next.kind === 'wait' || (next.kind === 'reached' && last.kind === 'reached');
}

/** It compares text, since the text is all that the workflow would learn. */
function differsFromLast(
  next: ReconcileResult['next'],
  plan: PlannerOutput,
  known: StatusDigest,
  last: LastResult,
): boolean {
  if (decidesDifferently(next, last)) return true;
  return plan.describesPods && digestOfStatuses(statusesOf(plan)) !== known.all;
}

function decidesDifferently(next: ReconcileResult['next'], last: LastResult): boolean {
  if (next.kind !== last.kind || (next.kind === 'wait' && next.why !== last.why)) return true;
  return failsDifferently(next, last);
}

/**
 * How long to wait before reporting, or undefined if there is nothing new. A crashing pod changes at
 * every restart, and a stall may last all night.
 */
function delayInStall(
  plan: PlannerOutput,
  next: ReconcileResult['next'],
  last: LastResult,
): number | undefined {
  const statuses = statusesOf(plan);
  // After a delay the container might be running again, and the failure would go unreported.
  if (countFailed(statuses) > (last.failed ?? Infinity)) return 0;
  if (decidesDifferently(next, last)) return REPORT_DELAY_MS;
  if (outlineOf(statuses) === last.outline) return undefined;
  return podsThatCrashed(plan).length > 0 ? STAYS_UP_MS : REPORT_DELAY_MS;
}
