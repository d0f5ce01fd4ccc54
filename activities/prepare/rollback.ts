import { Refusal } from '../../core/api/refusal.js';
import type { HoldWrite } from '../../core/hold/draft.js';
import { resumedHold, rollbackWrite } from '../../core/hold/rollback.js';
import { activeHold } from '../../core/holders/index.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import type { Hold } from '../../core/stored/hold.js';
import { currentRun } from '../reconcile/current-plan.js';
import type { Runtime } from '../runtime.js';
import { restoreSnapshot } from '../volumes/replace-statefulset.js';
import { admissionOf } from './admission.js';
import { whatIsInstalled } from '../installed.js';
import { refuseAnothers, withFreshState } from './request-context.js';

/** `saved` is the workflow's copy of the hold, used if the hold was lifted or just handed back. */
export async function prepareRollback(
  runtime: Runtime,
  desired: DesiredState,
  saved: Hold | undefined,
): Promise<HoldWrite> {
  // An abort can arrive while the hold is still being written, before the workflow would stall on it.
  if (desired.options.rollback === 'Never') {
    throw new Refusal('it was aborted, and rollback is Never. Supersede it to go on');
  }
  await restoreSnapshot(runtime, desired.target);
  return withFreshState(runtime, desired.target, async (cluster) => {
    refuseAnothers(runtime, cluster, desired.target);
    const earlier =
      activeHold(desired.target.kind, cluster) ?? (saved && resumedHold(desired, cluster, saved));
    if (!earlier) {
      throw new Refusal(
        'Its hold has gone, and with it the last good template. Send supersede, and go back with stayput undo',
      );
    }
    const { good } = earlier;
    const { admitted, drift } = await admissionOf(
      runtime.kube,
      desired.target,
      cluster,
      good,
      good,
    );
    const installed = await whatIsInstalled(runtime.kube, desired.target, cluster);
    const hold = {
      ...earlier,
      ...installed,
      admitted,
      drift,
      installation: runtime.policy.guardName,
    };
    return rollbackWrite(cluster, desired, hold, currentRun());
  });
}
