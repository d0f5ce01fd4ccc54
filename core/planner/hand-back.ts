/* Giving the workload back to its controller, once no pod is left to update. */
import { KEYS } from '../api/keys.js';
import { rulesPatch } from '../guard/objects.js';
import { isTemporary } from '../guard/role.js';
import { type ApiRequest, editObject } from '../holders/api-request.js';
import { holdWrite } from '../holders/hold-write.js';
import type { HeldPlan, Prerequisite } from '../holders/holder-adapter.js';
import { specAdapterFor, strategyAfterHold } from '../holders/index.js';
import { holdAnnotation } from '../kinds/object-edit.js';
import type { Role } from '../objects/objects.js';
import { path } from '../objects/paths.js';
import { readManaged } from '../options/managed.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';
import type { Handled } from '../stored/handled.js';
import { type Hold, NO_WRITER, rejectsTemplate } from '../stored/hold.js';
import { previousAfter } from '../stored/previous.js';
import { PlannerInput } from './planner-input.js';

/** The next write of the hand-back, or what it waits for. */
export function handBack(input: PlannerInput, held: HeldPlan): Prerequisite {
  const { cluster, holder, policy, layout, desired } = input;
  const { workload, guard } = cluster;
  const { hold } = held;
  const { kind } = desired.target;
  const store = (write: WorkloadWrite, next: Hold | undefined): ApiRequest => ({
    name: 'handBack',
    write,
    ...holdWrite(kind, cluster, next),
  });
  if (guard && policy.forcesHandBack) return liftGuard(guard);

  // The hold remembers the last good template, to which pods that come back are returned.
  const awaitsRevert = guard !== undefined && rejectsTemplate(hold);
  const strategy = strategyAfterHold(kind, workload, hold);
  const left = awaitsRevert ? [] : holder.wouldReplace(cluster, layout.slots, strategy);
  const idle = { ...hold, writer: NO_WRITER };
  if (left.length > 0 && !policy.forcesHandBack) {
    const pods = left.map(({ name }) => name);
    return holder.park?.(held) ?? store({ kind: 'stayHeld', pods }, idle);
  }
  const before = left.length > 0 ? undefined : holder.beforeHandBack?.(held);
  if (before) return before;
  if (awaitsRevert) return store({ kind: 'stayRolledBack' }, idle);
  if (!guard) return unlock(input, hold, strategy);
  const previous = { [KEYS.previous]: previousAfter(cluster, hold) ?? null };
  return {
    name: 'handBack',
    write: { kind: 'endGuardedHold' },
    ...holdWrite(kind, cluster, undefined, previous),
  };
}

/** What is left to do once the hold has gone. */
export function afterHandBack(input: PlannerInput): Prerequisite | undefined {
  const { cluster, adapter, holder, layout, policy } = input;
  const { guard } = cluster;
  if (!guard || !isTemporary(guard)) return holder.afterHandBack?.(cluster);
  // The guard let the controller count the updated pods only once the hold had gone.
  return policy.forcesHandBack || adapter.hasCountedUpdates(cluster, layout.slots)
    ? liftGuard(guard)
    : { wait: { kind: 'controller', of: adapter.kind } };
}

function liftGuard(guard: Role): ApiRequest {
  const { namespace, name } = guard.metadata;
  return {
    name: 'handBack',
    write: { kind: isTemporary(guard) ? 'removeGuard' : 'liftGuard' },
    method: 'PATCH',
    path: path('roles', namespace, name),
    body: rulesPatch(guard, []),
    changes: 'guard',
  };
}

/** Removes the hold from the workload and, in the same write, puts its own strategy back. */
function unlock({ cluster, adapter }: PlannerInput, hold: Hold, strategy: object): ApiRequest {
  const isOnDelete = hold.holder.kind === 'OnDelete';
  const isManaged = isOnDelete || readManaged(cluster)?.holder === 'OnDelete';
  const rejected = isOnDelete ? hold.rollingBack : undefined;
  const handled: Handled = {
    template: hold.template,
    rejected,
    previous: previousAfter(cluster, hold),
  };
  const annotations = {
    ...holdAnnotation(undefined),
    ...(isManaged && { [KEYS.handled]: JSON.stringify(handled) }),
  };
  const { field } = specAdapterFor(adapter.kind).lock;
  const spec = isOnDelete ? {} : { [field]: null, [adapter.strategyField]: strategy };
  const label = { name: 'handBack', write: { kind: 'handBack' } } as const;
  return editObject(adapter.resource, cluster.workload, label, { spec, annotations });
}
