import { log } from '@temporalio/activity';
import { same } from '../../core/api/fingerprint.js';
import { movedSlotsOf } from '../../core/hold/new-pods.js';
import { holdWrite } from '../../core/holders/hold-write.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { PlannerInput } from '../../core/planner/planner-input.js';
import { type Hold, NO_WRITER } from '../../core/stored/hold.js';
import { Kube } from '../../kube/client.js';
import { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { send } from './workload-actions.js';

/** The hold with the run's progress and its moved slots, if the stored one lacks either. */
export function unstoredHold(plan: PlannerOutput): Hold | undefined {
  const { desired, hold } = plan.input;
  if (hold?.rollout !== desired.rollout || hold.writer === NO_WRITER) return undefined;
  const ahead = (desired.progress?.revision ?? 0) - (hold.progress?.revision ?? 0);
  const moved = plan.describesPods && ahead >= 0 ? movedSlotsOf(plan, hold) : hold.moved;
  if (ahead <= 0 && same(moved, hold.moved)) return undefined;
  return { ...hold, moved, progress: ahead > 0 ? desired.progress : hold.progress };
}

/** Returns false if that failed. The run's memo has the progress too, so a wait goes on regardless. */
export async function storeProgress(
  kube: Kube,
  informer: WorkloadInformer,
  { cluster, desired }: PlannerInput,
  hold: Hold,
): Promise<boolean> {
  try {
    await send(kube, informer, holdWrite(desired.target.kind, cluster, hold));
    return true;
  } catch (error) {
    log.warn('The progress was not stored with the hold', { cause: (error as Error).message });
    return false;
  }
}

/** Comes before a batch, or the webhook would give an evicted pod's successor the old template. */
export async function storeMovedSlots(
  kube: Kube,
  informer: WorkloadInformer,
  plan: PlannerOutput,
): Promise<boolean> {
  const { cluster, desired, hold } = plan.input;
  const wanted = unstoredHold(plan);
  if (!wanted || same(wanted.moved, hold?.moved)) return true;
  return send(kube, informer, holdWrite(desired.target.kind, cluster, wanted));
}
