import type { Kind, Target } from '../api/target.js';
import { guardOf } from '../guard/role.js';
import type { KubeObject, Workload } from '../objects/objects.js';
import { path } from '../objects/paths.js';
import { type Hold, storedHold, strategyToHandBack } from '../stored/hold.js';
import type { Adapter, GuardedAdapter } from './adapter.js';
import { daemonSet } from './daemonset.js';
import { deployment } from './deployment.js';
import { guardedDaemonSet } from '../guarded/daemonset.js';
import { guardedDeployment } from '../guarded/deployment.js';
import { guardedStatefulSet } from '../guarded/statefulset.js';
import { statefulSet } from './statefulset.js';

const adapters: Record<Kind, Adapter> = {
  StatefulSet: statefulSet,
  DaemonSet: daemonSet,
  Deployment: deployment,
};

const guardedAdapters: Record<Kind, GuardedAdapter> = {
  StatefulSet: guardedStatefulSet,
  DaemonSet: guardedDaemonSet,
  Deployment: guardedDeployment,
};

/** A PersistentPodState names its workload, but not its kind. So only one kind can have pins. */
export const PINNED_KIND = statefulSet.kind;

export function adapterFor(kind: Kind): Adapter {
  return adapters[kind];
}

export function guardedAdapterFor(kind: Kind): GuardedAdapter {
  return guardedAdapters[kind];
}

/** The adapter that knows how this workload is held: by its guard, or by its own spec. */
export function adapterOf(kind: Kind, workload: Workload): Adapter {
  return guardOf(workload) ? guardedAdapters[kind] : adapters[kind];
}

/** The workload with a status whose counts are true, even where its guard has frozen the stored one. */
export function withTrueCounts(
  kind: Kind,
  workload: Workload,
  revisions: () => KubeObject[],
): Workload {
  const { withTrueCounts: recount } = guardedAdapters[kind];
  return recount && guardOf(workload) ? recount({ workload, revisions: revisions() }) : workload;
}

export function pathOf({ kind, namespace, name }: Target, sub?: string): string {
  return path(adapters[kind].resource, namespace, name, sub);
}

/** The hold, if the workload really is held: its annotation can outlive it. */
export function activeHold(kind: Kind, workload: Workload): Hold | undefined {
  const hold = storedHold(workload);
  return hold && adapterOf(kind, workload).isHeld(workload, hold) ? hold : undefined;
}

/** The workflow's copy of a hold, with what the hold wrote to the spec after that copy was made. */
export function withLaterWrites(kind: Kind, workload: Workload, copy: Hold): Hold {
  return adapters[kind].withLaterWrites?.(workload, copy) ?? copy;
}

/** The strategy that the workload gets back when the hold ends. */
export function strategyAfterHold(kind: Kind, workload: Workload, hold: Hold): object {
  if (hold.guarded) return strategyOf(kind, workload);
  const strategy = adapters[kind].userStrategy?.(workload, hold) ?? hold.strategy;
  return strategyToHandBack({ ...hold, strategy });
}

export function fieldsOf(workload: Workload): Record<string, unknown> {
  return workload.spec as unknown as Record<string, unknown>;
}

export function strategyOf(kind: Kind, workload: Workload): object {
  return fieldsOf(workload)[adapters[kind].strategyField] as object;
}
