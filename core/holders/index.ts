import type { Kind } from '../api/target.js';
import { guardedDaemonSet } from '../guarded/daemonset.js';
import { guardedDeployment } from '../guarded/deployment.js';
import { guardedStatefulSet } from '../guarded/statefulset.js';
import type { Adapter, GuardedAdapter } from '../kinds/adapter.js';
import { adapterFor, strategyOf } from '../kinds/index.js';
import type { KubeObject, ObservedWorkload, Workload } from '../objects/objects.js';
import { type Hold, storedHold, strategyToHandBack } from '../stored/hold.js';

const guardedAdapters: Record<Kind, GuardedAdapter> = {
  StatefulSet: guardedStatefulSet,
  DaemonSet: guardedDaemonSet,
  Deployment: guardedDeployment,
};

export function guardAdapterFor(kind: Kind): GuardedAdapter {
  return guardedAdapters[kind];
}

/** The adapter that knows how this workload is held: by its guard, or by its own spec. */
export function holderAdapterOf(kind: Kind, { guard }: ObservedWorkload): Adapter {
  return guard ? guardedAdapters[kind] : adapterFor(kind);
}

/** The workload with a status whose counts are true, even where its guard has frozen the stored one. */
export function withTrueCounts(
  kind: Kind,
  observed: ObservedWorkload,
  revisions: () => KubeObject[],
): ObservedWorkload {
  const { withTrueCounts: recount } = guardedAdapters[kind];
  if (!recount || !observed.guard) return observed;
  return { ...observed, workload: recount({ ...observed, revisions: revisions() }) };
}

/** The hold, if the workload really is held: its annotation can outlive it. */
export function activeHold(kind: Kind, observed: ObservedWorkload): Hold | undefined {
  const hold = storedHold(observed);
  return hold && holderAdapterOf(kind, observed).isHeld(observed.workload, hold) ? hold : undefined;
}

/** The workflow's copy of a hold, with what the hold wrote to the spec after that copy was made. */
export function withLaterWrites(kind: Kind, workload: Workload, copy: Hold): Hold {
  return adapterFor(kind).withLaterWrites?.(workload, copy) ?? copy;
}

/** The strategy that the workload gets back when the hold ends. */
export function strategyAfterHold(kind: Kind, workload: Workload, hold: Hold): object {
  if (hold.holder.kind === 'guard') return strategyOf(kind, workload);
  const strategy = adapterFor(kind).userStrategy?.(workload, hold) ?? hold.strategy;
  return strategyToHandBack({ ...hold, strategy });
}
