import { same } from '../api/fingerprint.js';
import type { Adapter, HoldChanges, LayoutTarget } from '../kinds/adapter.js';
import { hasObserved } from '../kinds/revisions.js';
import type { DaemonSet, StatefulSet, Workload } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import type { ClusterState } from '../planner/cluster-state.js';
import { type Hold, writesSpec } from '../stored/hold.js';

/** What the guard changes for every kind: the workload keeps its own strategy throughout. */
export function underGuard<W extends Workload>(adapter: Adapter<W>): Adapter<W> {
  return {
    ...adapter,
    isHeld: () => true,
    showsHold: () => false,
    userStrategy: (workload) => liveStrategy(adapter, workload),
    hold: (cluster, hold) => ({ hold, fields: strategyChange(adapter, cluster.workload, hold) }),
    beforePods: undefined,
    park: undefined,
    beforeHandBack: () => undefined,
    lift: () => ({}),
  };
}

function liveStrategy<W extends Workload>({ strategyField }: Adapter<W>, { spec }: W): object {
  return (spec as unknown as Record<string, object>)[strategyField] ?? {};
}

/** A strategy that a command's change brings is written with it, and taken back by a rollback. */
export function strategyChange<W extends Workload>(
  adapter: Adapter<W>,
  workload: W,
  { holder, nextStrategy, rollingBack, strategy }: Hold,
): HoldChanges['fields'] {
  if (!writesSpec(holder) || !nextStrategy) return {};
  const wanted = rollingBack ? strategy : nextStrategy;
  return same(wanted, liveStrategy(adapter, workload)) ? {} : { [adapter.strategyField]: wanted };
}

/** The owner may change the strategy during a hold, so the hold's copy of it does not count. */
export function withLiveStrategy<W extends Workload>(
  adapter: Adapter<W>,
  workload: W,
  aim: LayoutTarget,
): LayoutTarget {
  const strategy = liveStrategy(adapter, workload);
  return { ...aim, hold: aim.hold && { ...aim.hold, strategy, nextStrategy: undefined } };
}

/**
 * The guard turns down a status that reads as finished, so the stored one may be of an earlier
 * template. That the controller has seen the present one then shows in its latest revision.
 */
export function withObservedTemplate<W extends StatefulSet | DaemonSet>(
  adapter: Adapter<W>,
  cluster: ClusterState<W>,
): ClusterState<W> {
  const { workload } = cluster;
  if (hasObserved(workload)) return cluster;
  const [latest] = adapter.revisions(cluster).sort((a, b) => b.number - a.number);
  if (latest?.key !== templateKey(workload.spec.template)) return cluster;
  const observed = {
    observedGeneration: workload.metadata.generation,
    updateRevision: latest.label,
  };
  return { ...cluster, workload: { ...workload, status: { ...workload.status, ...observed } } };
}
