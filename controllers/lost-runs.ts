import type { Runtime } from '../activities/runtime.js';
import { type LostRun, type RolloutObject, lostRunOf } from '../core/api/rollout-object.js';
import type { Target } from '../core/api/target.js';
import { templateKey } from '../core/objects/template.js';
import { NO_WRITER, storedHold } from '../core/stored/hold.js';
import { rolloutPath } from '../kube/rollout-object.js';
import type { Summary } from './workloads.js';

/**
 * For a managed workload of which Temporal has no run: the rollout that a worker may start again.
 * Only the Rollout object tells a lost run from one that ended and has outlived its retention.
 */
export async function findLostRun(
  { kube }: Runtime,
  target: Target,
  workload: Summary,
): Promise<LostRun | undefined> {
  const hold = storedHold(workload);
  if (!hold || hold.rollingBack || hold.writer === NO_WRITER) return undefined;
  if (hold.template !== templateKey(workload.spec.template)) return undefined;
  const object = await kube.find<RolloutObject>(rolloutPath(target));
  const lost = lostRunOf(object);
  // A command's options were in Temporal alone, so only that command can go on.
  return lost?.run === hold.rollout && lost.byWorker ? lost : undefined;
}

/** Why the run that replaces a lost one starts paused, if it does. */
export function pauseAfter(lost: LostRun | undefined): string | undefined {
  if (lost?.phase !== 'Paused' && lost?.phase !== 'Stalled') return undefined;
  return `Temporal has lost the run before this one, which was ${lost.phase}`;
}
