import { isFields } from '../core/api/json.js';
import type { ActivityCall } from '../core/progress/run-history.js';
import { isScheduledByEarlyRelease } from './early-runs.js';

/**
 * Release 0.1.0 stored a StatefulSet's snapshot with no signature. Such a snapshot is trusted only
 * if the workload's latest replacement is one of that release which never finished.
 */
export function leftUnsignedSnapshot(latestReplacement: ActivityCall): boolean {
  const { args, outcome } = latestReplacement;
  const hadNoKey = isFields(args[1]) && 'shape' in args[1] && !('signingKey' in args[1]);
  return isScheduledByEarlyRelease(latestReplacement) && hadNoKey && outcome !== 'completed';
}
