import { log } from '@temporalio/activity';
import { holdWrite } from '../../core/holders/hold-write.js';
import type { PlannerInput } from '../../core/planner/planner-input.js';
import { NO_WRITER } from '../../core/stored/hold.js';
import type { Kube } from '../../kube/client.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { send } from './workload-actions.js';

/** Whether the run's progress is later than the copy in its hold. */
export function hasUnstoredProgress({ desired, hold }: PlannerInput): boolean {
  if (hold?.rollout !== desired.rollout || hold.writer === NO_WRITER) return false;
  return (desired.progress?.revision ?? 0) > (hold.progress?.revision ?? 0);
}

/**
 * Returns false if that failed, which never stops a rollout: the run's memo has the progress too,
 * and the hold's copy is needed only if Temporal loses its data.
 */
export async function storeProgress(
  kube: Kube,
  informer: WorkloadInformer,
  { cluster, hold, desired }: PlannerInput,
): Promise<boolean> {
  const withProgress = hold && { ...hold, progress: desired.progress };
  try {
    await send(kube, informer, holdWrite(desired.target.kind, cluster, withProgress));
    return true;
  } catch (error) {
    log.warn('The progress was not stored with the hold', { cause: (error as Error).message });
    return false;
  }
}
