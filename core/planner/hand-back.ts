import { readManaged } from '../api/managed.js';
import { rulesPatch } from '../guard/objects.js';
import { guardPath } from '../guard/role.js';
import { strategyAfterHold } from '../holders/index.js';
import type { ApiRequest } from '../kinds/adapter.js';
import { holdWrite } from '../kinds/hold-write.js';
import { pathOf } from '../kinds/index.js';
import { conditionalPatch, holdAnnotation } from '../kinds/object-edit.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';
import { type Handled, type Hold, NO_WRITER, rejectsTemplate } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import type { PlannerDecision } from './decision.js';
import type { PlannerOutput } from './plan-pods.js';

/** The next step in giving the workload back to its controller, once no pod is left to update. */
export function handBack(plan: PlannerOutput, hold: Hold): ApiRequest | PlannerDecision {
  const { cluster, adapter, policy, layout, desired } = plan.input;
  const { workload, guard } = cluster;
  const { target } = desired;
  const strategy = strategyAfterHold(target.kind, workload, hold);
  const storing = (write: WorkloadWrite, next: Hold | undefined): ApiRequest => ({
    name: 'handBack',
    write,
    ...holdWrite(adapter.resource, cluster, next),
  });
  const patching = (write: WorkloadWrite, path: string, body: object): ApiRequest => ({
    name: 'handBack',
    write,
    method: 'PATCH',
    path,
    body,
  });

  if (guard && policy.forcesHandBack) {
    const lifting = patching({ kind: 'liftGuard' }, guardPath(target), rulesPatch(guard, []));
    return { ...lifting, changes: 'guard' };
  }
  // The hold remembers the last good template, to which pods that come back are returned.
  const awaitsRevert = guard !== undefined && rejectsTemplate(hold);
  const left = awaitsRevert ? [] : adapter.wouldReplace(cluster, layout.slots, strategy);
  const idle = { ...hold, writer: NO_WRITER };
  if (left.length > 0 && !policy.forcesHandBack) {
    const pods = left.map(({ name }) => name);
    return adapter.park?.(plan, hold) ?? storing({ kind: 'stayHeld', pods }, idle);
  }
  const before = left.length > 0 ? undefined : adapter.beforeHandBack(plan, hold);
  if (before) {
    return 'wait' in before ? { kind: 'wait', reason: before.wait, blocked: true } : before;
  }
  if (awaitsRevert) return storing({ kind: 'stayRolledBack' }, idle);
  if (guard) return storing({ kind: 'endGuardedHold' }, undefined);

  const isOnDelete = hold.holder.kind === 'OnDelete';
  const isManaged = isOnDelete || readManaged(cluster)?.holder === 'OnDelete';
  const handled: Handled = {
    template: hold.template,
    rejected: isOnDelete ? hold.rollingBack : undefined,
  };
  const annotations = {
    ...holdAnnotation(undefined),
    ...(isManaged && { [KEYS.handled]: JSON.stringify(handled) }),
  };
  const spec = isOnDelete ? {} : adapter.lift(strategy);
  const body = conditionalPatch(workload, { spec, annotations });
  return patching({ kind: 'handBack' }, pathOf(target), body);
}
