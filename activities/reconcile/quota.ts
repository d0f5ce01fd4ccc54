import { path } from '../../core/kube/paths.js';
import type { PlannerInput } from '../../core/planner/planner-input.js';
import type { OutdatedSlot } from '../../core/planner/slot-state.js';
import { type ResourceQuota, quotaShortfall, replacementsOf } from '../../core/quota.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';

/** Why a ResourceQuota would refuse these updates. A worker that may not list quotas sees none. */
export async function whyOverQuota(
  kube: Kube,
  input: PlannerInput,
  outdated: OutdatedSlot[],
): Promise<string | undefined> {
  const counted = outdated.filter(({ method }) =>
    method.kind === 'InPlace'
      ? Object.keys(method.edit.resources).length > 0
      : method.kind === 'Recreate',
  );
  if (counted.length === 0) return undefined;
  const at = path('resourcequotas', input.desired.target.namespace);
  const quotas = (await unless([403], kube.list<ResourceQuota>(at))) ?? [];
  return quotas.length > 0 ? quotaShortfall(quotas, replacementsOf(input, counted)) : undefined;
}
