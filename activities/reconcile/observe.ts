import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationSignal } from '@temporalio/activity';
import type { Answers } from '../../core/kinds/cluster-state.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { STAYS_UP_MS, hasRecovered, podsThatCrashed } from '../../core/planner/recovery.js';
import {
  blockedSince,
  laterProgressOf,
  nextOf,
  resultWithoutCluster,
  statusesOf,
} from '../../core/planner/result.js';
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
import { askMembers } from './ask-members.js';
import { lookUpCreationFailure, nextEventsReadAt } from './creation-failures.js';
import { livePlan } from './current-plan.js';
import { lookUpKubeletEvents } from './kubelet-events.js';
import { report } from './report.js';
import { storeProgress, unstoredHold } from './store-progress.js';

/** A change that calls for no action is reported only after this long, so that several go as one. */
const REPORT_DELAY_MS = 1000;

const STORES_AT_ONCE = 5;
const STORE_AGAIN_MS = 10_000;
const LONGEST_WAIT_MS = 6 * 3_600_000;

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
  const signal = cancellationSignal();
  const end = Date.now() + LONGEST_WAIT_MS;
  let reportAt = last ? end : 0;
  let [stores, storeAt] = [0, 0];
  await informer.catchUp(desired.versions);
  for (let answers: Answers | undefined; ;) {
    const plan = await livePlan(informer, desired, answers);
    if (!plan) return report(runtime, informer, desired, known, plan);
    const mustStore = unstoredHold(plan);
    if (mustStore && Date.now() >= storeAt) {
      const isAnswered = await storeProgress(runtime.kube, informer, plan.input, mustStore);
      // A conflict is tried again at once, but not for ever: someone may keep undoing the write.
      if (!isAnswered || ++stores >= STORES_AT_ONCE) storeAt = Date.now() + STORE_AGAIN_MS;
      signal.throwIfAborted();
      continue;
    }
    if (!mustStore) stores = 0;
    const newAnswers = plan.batch.question && (await askMembers(runtime, plan));
    if (newAnswers) {
      answers = newAnswers;
      signal.throwIfAborted();
      continue;
    }
    // Listening starts before anything is awaited, so that no change is missed.
    const stop = new AbortController();
    const changed = informer.changed(end - Date.now(), AbortSignal.any([signal, stop.signal]));
    if (await lookUpKubeletEvents(runtime.kube, informer, plan)) continue;
    if (await lookUpCreationFailure(runtime.kube, informer, plan)) continue;
    const next = nextOf(plan);
    desired.blockedSince = blockedSince(desired, next, Date.now());
    const idle = isIdle(desired, next, last);
    if (idle && last?.outline !== undefined && plan.describesPods) {
      const delay = delayInStall(plan, next, last);
      reportAt = delay === undefined ? end : Math.min(reportAt, Date.now() + delay);
    } else if (idle && reportAt === end && differsFromLast(next, plan, known, last)) {
      reportAt = Date.now() + REPORT_DELAY_MS;
    }
    if (!idle || Date.now() >= reportAt || laterProgressOf(plan) || hasRecovered(plan)) {
      stop.abort();
      return report(runtime, informer, desired, known, plan);
    }
    const planningMs = Date.now() - plan.input.now;
    const replanAt = Math.min(
      reportAt,
      plan.until,
      nextEventsReadAt(informer),
      mustStore ? storeAt : end,
      (next.kind === 'wait' && next.until) || end,
    );
    const timer = setTimeout(() => stop.abort(), replanAt - Date.now());
    await changed;
    clearTimeout(timer);
    signal.throwIfAborted();
    // With thousands of pods, planning at every event would leave no time to read the next.
    if (planningMs > 2) await sleep(Math.min(planningMs * 3, 250));
  }
}

/** Whether the workflow has nothing to do about this answer. */
function isIdle({ mode }: DesiredState, next: ReconcileResult['next'], last?: LastResult): boolean {
  if (next.kind === 'failed') return mode === 'stall';
  return next.kind === 'wait' || (next.kind === 'reached' && last?.kind === 'reached');
}

/** It compares text, since the text is all that the workflow would learn. */
function differsFromLast(
  next: ReconcileResult['next'],
  plan: PlannerOutput,
  known: StatusDigest,
  last?: LastResult,
): boolean {
  if (!last || decidesDifferently(next, last)) return true;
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
