/* What the guard changes for every kind. The workload keeps its own strategy throughout. */
import { same } from '../../api/fingerprint.js';
import type { Kind } from '../../api/target.js';
import type { Adapter, LayoutTarget } from '../../kinds/adapter.js';
import type { ClusterState } from '../../kinds/cluster-state.js';
import { adapterFor, strategyOf } from '../../kinds/index.js';
import { hasObserved } from '../../kinds/revisions.js';
import type { DaemonSet, StatefulSet, Workload } from '../../objects/objects.js';
import { templateKey } from '../../objects/template.js';
import { type Hold, writesSpec } from '../../stored/hold.js';
import type { HoldChanges } from '../holder-adapter.js';

/** A strategy that a command's change brings is written with it, and taken back by a rollback. */
export function strategyChange(kind: Kind, workload: Workload, hold: Hold): HoldChanges['fields'] {
  const { holder, nextStrategy, rollingBack, strategy } = hold;
  if (!writesSpec(holder) || !nextStrategy) return {};
  const wanted = rollingBack ? strategy : nextStrategy;
  return same(wanted, strategyOf(kind, workload))
    ? {}
    : { [adapterFor(kind).strategyField]: wanted };
}

/** The owner may change the strategy during a hold, so the hold's copy of it does not count. */
export function withStrategy(target: LayoutTarget, strategy: object = {}): LayoutTarget {
  return { ...target, hold: target.hold && { ...target.hold, strategy, nextStrategy: undefined } };
}

/**
 * The guard turns down a status that reads as finished, so the stored status may be about an earlier
 * template. The latest revision then shows whether the controller has seen the present template.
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
