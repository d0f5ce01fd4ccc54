import type { Kind } from '../api/target.js';
import { adapterFor } from '../kinds/index.js';
import type { KubeObject, ObservedWorkload, Workload } from '../objects/objects.js';
import { type Hold, type Holder, strategyToHandBack } from '../stored/hold.js';
import { storedHold } from '../stored/read-hold.js';
import { guardedDaemonSet } from './guard/daemonset.js';
import { guardedDeployment } from './guard/deployment.js';
import { guardedStatefulSet } from './guard/statefulset.js';
import type { GuardAdapter, HolderAdapter, SpecAdapter } from './holder-adapter.js';
import { daemonSetBySpec } from './spec/daemonset.js';
import { deploymentBySpec } from './spec/deployment.js';
import { statefulSetBySpec } from './spec/statefulset.js';

const bySpec: Record<Kind, SpecAdapter> = {
  StatefulSet: statefulSetBySpec,
  DaemonSet: daemonSetBySpec,
  Deployment: deploymentBySpec,
};

const byGuard: Record<Kind, GuardAdapter> = {
  StatefulSet: guardedStatefulSet,
  DaemonSet: guardedDaemonSet,
  Deployment: guardedDeployment,
};

export function specAdapterFor(kind: Kind): SpecAdapter {
  return bySpec[kind];
}

export function guardAdapterFor(kind: Kind): GuardAdapter {
  return byGuard[kind];
}

export function holderAdapterFor(kind: Kind, holder: Holder): HolderAdapter {
  switch (holder.kind) {
    case 'guard':
      return byGuard[kind];
    case 'spec':
      return bySpec[kind];
    case 'OnDelete':
      // The spec already has what a hold would write.
      return { ...bySpec[kind], hold: (_cluster, { hold }) => ({ hold, fields: {} }) };
  }
}

/** For a workload that may have no hold. */
export function holderAdapterOf(kind: Kind, { guard }: ObservedWorkload): HolderAdapter {
  return guard ? byGuard[kind] : bySpec[kind];
}

/** The hold, if the workload really is held: its annotation can outlive it. */
export function activeHold(kind: Kind, observed: ObservedWorkload): Hold | undefined {
  const hold = storedHold(observed);
  if (!hold) return undefined;
  const isHeld =
    hold.holder.kind === 'guard'
      ? observed.guard !== undefined
      : !observed.guard && bySpec[kind].isHeld(observed.workload, hold);
  return isHeld ? hold : undefined;
}

/** Whether the spec is as a hold leaves it, for a workload whose own strategy is `own`. */
export function showsHold(kind: Kind, { workload, guard }: ObservedWorkload, own: object): boolean {
  return !guard && bySpec[kind].showsHold(workload, own);
}

/** The workflow's copy of a hold, with what the hold wrote to the spec after that copy was made. */
export function withLaterWrites(kind: Kind, workload: Workload, copy: Hold): Hold {
  if (copy.holder.kind === 'guard') return copy;
  return bySpec[kind].withLaterWrites?.(workload, copy) ?? copy;
}

/** The strategy that the workload has once the hold has ended. */
export function strategyAfterHold(kind: Kind, workload: Workload, hold: Hold): object {
  const strategy = holderAdapterFor(kind, hold.holder).ownStrategy(workload, hold);
  // Under the guard, a strategy that comes with the change has been written already.
  return hold.holder.kind === 'guard' ? strategy : strategyToHandBack({ ...hold, strategy });
}

/** The workload with a status whose counts are true, even where its guard has frozen the stored one. */
export function withTrueCounts(
  kind: Kind,
  observed: ObservedWorkload,
  revisions: () => KubeObject[],
): ObservedWorkload {
  const { withTrueCounts: recount } = byGuard[kind];
  if (!recount || !observed.guard) return observed;
  return { ...observed, workload: recount({ ...observed, revisions: revisions() }) };
}

/** For a workload from `withTrueCounts`, whose counts are current whatever its observedGeneration. */
export function isFullyReady(kind: Kind, { workload, guard }: ObservedWorkload): boolean {
  if (!guard || !byGuard[kind].withTrueCounts) return adapterFor(kind).isFullyReady(workload);
  const status = { ...workload.status, observedGeneration: workload.metadata.generation };
  return adapterFor(kind).isFullyReady({ ...workload, status } as Workload);
}
