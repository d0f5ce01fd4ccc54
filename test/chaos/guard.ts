import type { Target } from '../../core/api/target.js';
import { guardPath } from '../../core/guard/role.js';
import type { Role } from '../../core/objects/objects.js';
import type { Cluster } from '../harness/index.js';
import type { Stage } from './stage.js';

/** What the workload's Role and RoleBinding say now. */
export async function readGuard({ api }: Stage, { kube }: Cluster, target: Target) {
  const [role, binding] = await api.use(() =>
    Promise.all([kube.find<Role>(guardPath(target)), kube.find(guardPath(target, 'rolebindings'))]),
  );
  return {
    inForce: Boolean(role?.rules?.length && binding),
    held: role?.metadata.annotations?.['stayput.dev/hold'] !== undefined,
  };
}
