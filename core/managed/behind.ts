import type { Kind } from '../api/target.js';
import { guardAdapterFor, withTrueCounts } from '../holders/index.js';
import { adapterFor } from '../kinds/index.js';
import { hasObserved } from '../kinds/revisions.js';
import type { Workload } from '../objects/objects.js';
import type { Observed } from './observed.js';

/** Whether its status shows that its controller has no pod left to replace. */
export function isSettled(kind: Kind, workload: Workload): boolean {
  return hasObserved(workload) && !adapterFor(kind).hasOutdatedPods(workload);
}

/** The workload with true counts in its status, which the guard freezes for a Deployment. */
export function recounted(observed: Observed): Workload {
  return withTrueCounts(observed.target.kind, observed, () => observed.replicaSets).workload;
}

/** False if a guarded workload's status is enough to tell that it has nothing to roll out. */
export function mayBeBehind(observed: Observed): boolean {
  const { kind } = observed.target;
  return guardAdapterFor(kind).statusHidesOldPods === true || !isSettled(kind, recounted(observed));
}

/** Whether it has pods that only a rollout will update. Undefined if its pods have to be read first. */
export function isBehind(observed: Observed): boolean | undefined {
  const { target, workload, guard, cluster } = observed;
  if (!guard) return hasObserved(workload) && adapterFor(target.kind).hasOutdatedPods(workload);
  if (!mayBeBehind(observed)) return false;
  const adapter = guardAdapterFor(target.kind);
  // A ReplicaSet that someone has scaled by hand is healed, and needs no rollout.
  return cluster && adapter.isBehind(cluster) && !adapter.nextHealing?.(cluster);
}
