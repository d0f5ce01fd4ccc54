import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationSignal } from '@temporalio/activity';
import type { Answers } from '../../core/kinds/cluster-state.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { hasRecovered } from '../../core/planner/recovery.js';
import { blockedSince, laterProgressOf, nextOf } from '../../core/planner/result.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import type { ReconcileResult } from '../../core/progress/reconcile-result.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import type { Runtime } from '../runtime.js';
import { askMembers } from './ask-members.js';
import { lookUpCreationFailure, nextEventsReadAt } from './creation-failures.js';
import { livePlan } from './current-plan.js';
import { lookUpKubeletEvents } from './kubelet-events.js';
import { storeProgress, unstoredHold } from './store-progress.js';

/** A change that calls for no action is reported only after this long, so that several go as one. */
export const REPORT_DELAY_MS = 1000;

const STORES_AT_ONCE = 5;
const STORE_AGAIN_MS = 10_000;
const LONGEST_WAIT_MS = 6 * 3_600_000;

/**
 * Plans at each change of the watches, and returns the plan whose time has come. `dueAtOf` says when
 * that is, if nothing changes before. It keeps `desired.blockedSince` up to date.
 */
export async function watchPlans(
  runtime: Runtime,
  informer: WorkloadInformer,
  desired: DesiredState,
  dueAtOf: (plan: PlannerOutput, next: ReconcileResult['next']) => number,
): Promise<PlannerOutput | undefined> {
  const signal = cancellationSignal();
  const end = Date.now() + LONGEST_WAIT_MS;
  let [stores, storeAt] = [0, 0];
  for (let answers: Answers | undefined; ; signal.throwIfAborted()) {
    const plan = await livePlan(informer, desired, answers);
    if (!plan) return undefined;
    const mustStore = unstoredHold(plan);
    if (mustStore && Date.now() >= storeAt) {
      const isAnswered = await storeProgress(runtime.kube, informer, plan.input, mustStore);
      // A conflict is tried again at once, but not for ever: someone may keep undoing the write.
      if (!isAnswered || ++stores >= STORES_AT_ONCE) storeAt = Date.now() + STORE_AGAIN_MS;
      continue;
    }
    if (!mustStore) stores = 0;
    const newAnswers = plan.batch.question && (await askMembers(runtime, plan));
    if (newAnswers) {
      answers = newAnswers;
      continue;
    }
    // Listening starts before anything is awaited, so that no change is missed.
    const stop = new AbortController();
    const changed = informer.changed(end - Date.now(), AbortSignal.any([signal, stop.signal]));
    if (await lookUpKubeletEvents(runtime.kube, informer, plan)) continue;
    if (await lookUpCreationFailure(runtime.kube, informer, plan)) continue;
    const next = nextOf(plan);
    desired.blockedSince = blockedSince(desired, next, Date.now());
    const dueAt = Math.min(dueAtOf(plan, next), end);
    if (Date.now() >= dueAt || laterProgressOf(plan) || hasRecovered(plan)) {
      stop.abort();
      return plan;
    }
    const planningMs = Date.now() - plan.input.now;
    const replanAt = Math.min(
      dueAt,
      plan.until,
      nextEventsReadAt(informer),
      mustStore ? storeAt : end,
      (next.kind === 'wait' && next.until) || end,
    );
    const timer = setTimeout(() => stop.abort(), replanAt - Date.now());
    await changed;
    clearTimeout(timer);
    // With thousands of pods, planning at every event would leave no time to read the next.
    if (planningMs > 2) await sleep(Math.min(planningMs * 3, 250));
  }
}
