import type { DisruptionBudget, Pod } from '../objects/objects.js';
import { selects } from '../objects/selector.js';
import { type Hold, isLastingGuard } from '../stored/hold.js';
import type { ClusterState } from './cluster-state.js';
import type { Layout } from './layout.js';

export function budgetsFor(budgets: DisruptionBudget[], pod: Pod): DisruptionBudget[] {
  return budgets.filter(({ spec }) => selects(spec.selector, pod.metadata.labels));
}

/**
 * The budgets that would allow no disruption even with all of the workload's `size` pods ready, and
 * `surge` more. A rolling update ignores budgets, so waiting for one of these would be worse.
 */
export function hopelessBudgets(
  { budgets, pods }: ClusterState,
  size: number,
  surge: number,
): DisruptionBudget[] {
  const missing = Math.max(0, size - pods.length);
  return budgets.filter(({ spec, status }) => {
    const covered = pods.filter(({ metadata }) => selects(spec.selector, metadata.labels)).length;
    if (covered === 0 || !status) return false;
    // As for a percentage of a DaemonSet's pods, which Kubernetes cannot count.
    if (status.conditions?.some(({ reason }) => reason === 'SyncFailed')) return true;
    const { expectedPods, desiredHealthy } = status;
    if (typeof spec.minAvailable !== 'number') {
      return expectedPods > 0 && desiredHealthy >= expectedPods + surge;
    }
    // With a plain minimum, Kubernetes expects only the pods that exist. So for a budget that other
    // workloads share, nothing tells whether more are to come.
    return expectedPods <= covered && desiredHealthy >= Math.min(size, covered + missing) + surge;
  });
}

/** Only a managed workload has a twin, whose rollout would finish. */
export function budgetsToKeep(
  cluster: ClusterState,
  layout: Layout,
  hold: Hold | undefined,
): DisruptionBudget[] {
  if (!isLastingGuard(hold?.holder)) return cluster.budgets;
  const hopeless = hopelessBudgets(cluster, layout.size, layout.surge ?? 0);
  return cluster.budgets.filter((budget) => !hopeless.includes(budget));
}
