import type { Target } from '../../core/api/target.js';
import { hasHold, isTemporary, ownGuardOf } from '../../core/guard/role.js';
import { asSpecHold } from '../../core/hold/choose-holder.js';
import { activeHold } from '../../core/holders/index.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { pathOf } from '../../core/kinds/index.js';
import { conditionalPatch } from '../../core/kinds/object-edit.js';
import type { Workload } from '../../core/objects/objects.js';
import { unless } from '../../kube/errors.js';
import { disown } from '../../kube/field-ownership.js';
import { requireRights } from '../../kube/rights.js';
import { readGuardObjects, removeTemporaryGuard } from '../../kube/temporary-guard.js';
import type { Runtime } from '../runtime.js';

/**
 * Only its own installation can write a guard's rules. So another that takes over a command's hold
 * first moves that hold into the workload's spec. False if there is no such hold.
 */
export async function moveAnothersHoldToSpec(
  { kube, policy }: Runtime,
  target: Target,
  cluster: ClusterState,
): Promise<boolean> {
  const { workload, guard } = cluster;
  const hold = activeHold(target.kind, cluster);
  if (!hold || !isTemporary(guard) || ownGuardOf(cluster, policy.guardName)) return false;
  const { namespace } = target;
  const rights = ['get', 'patch', 'delete'].flatMap((verb) =>
    (['roles', 'rolebindings'] as const).map((resource) => ({ verb, resource, namespace })),
  );
  await requireRights(kube, rights);
  // After a crash between the two writes, the spec has the hold's strategy and not its own.
  if (!hasHold(workload)) {
    const patch = conditionalPatch(workload, asSpecHold(target.kind, workload, hold));
    const after = await unless([409], kube.patch<Workload>(pathOf(target), patch, { as: 'json' }));
    if (!after) return true;
    await disown(kube, target, { before: workload, after });
  }
  await removeTemporaryGuard(kube, target, await readGuardObjects(kube, target));
  return true;
}
