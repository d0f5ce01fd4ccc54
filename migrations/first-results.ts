/* After a reset, a run takes the pods and claims that its request means from its first run. */
import type { ActivityCall } from '../core/progress/run-history.js';
import { isScheduledByEarlyRelease } from './early-runs.js';
import { upgradeLineage } from './hold.js';

type Json = Record<string, unknown>;

/** The result of `prepareReplace` or `prepareScale`, with today's names for what is read of it. */
export function upgradeFirstResult(call: ActivityCall): unknown {
  if (!isScheduledByEarlyRelease(call)) return call.result;
  const withStart = ({ lineage, ...rest }: Json): Json => ({
    ...rest,
    start: upgradeLineage(lineage as Json),
  });
  const { goal, ...result } = call.result as Json;
  return goal ? { ...result, desired: withStart(goal as Json) } : withStart(result);
}
