import { KINDS, type Target } from '../../core/api/target.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { RolloutPolicy, Workload } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { refuseCycle } from '../../core/planner/predecessors.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { purposePolicyOf } from '../../core/progress/purpose.js';
import { mayHaveGuards } from '../../kube/attachments.js';
import type { Kube } from '../../kube/client.js';
import { requireRights } from '../../kube/rights.js';
import type { Runtime } from '../runtime.js';

/** A guarded workload's hold is on its Role, so only the Roles show whether it is rolling out. */
export async function requireSightOfNeighbours(
  { kube, policy }: Runtime,
  { target, options, purpose }: DesiredState,
): Promise<void> {
  const waitsForOthers = purposePolicyOf(purpose).group !== undefined || options.after?.length;
  if (!waitsForOthers || policy.ignoresPolicies || !(await mayHaveGuards(kube))) return;
  await requireRights(kube, [{ verb: 'watch', resource: 'roles', namespace: target.namespace }]);
}

export async function refuseCycleOf(
  kube: Kube,
  target: Target,
  after: string[] = [],
  policies: RolloutPolicy[] = [],
): Promise<void> {
  if (after.length === 0) return;
  const neighbours = await Promise.all(
    KINDS.map(async (kind) => {
      const all = await kube.listShared<Workload>(
        path(adapterFor(kind).resource, target.namespace),
      );
      return all.map((workload) => ({ kind, workload, policies }));
    }),
  );
  refuseCycle(target, after, neighbours.flat());
}
