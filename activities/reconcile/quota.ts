import { path } from '../../core/objects/paths.js';
import type { PlannerInput } from '../../core/planner/planner-input.js';
import { type ResourceQuota, quotaShortfall, replacementsOf } from '../../core/planner/quota.js';
import type { OutdatedSlot } from '../../core/planner/slot-state.js';
import { type QuotaShortfall, describeQuotaShortfall } from '../../core/reasons/quota.js';
import { resizes } from '../../core/update/method.js';
import type { Kube } from '../../kube/client.js';

export async function findQuotaShortfall(
  kube: Kube,
  input: PlannerInput,
  outdated: OutdatedSlot[],
): Promise<QuotaShortfall | undefined> {
  const counted = outdated.filter(({ method }) => method.kind === 'Recreate' || resizes(method));
  if (counted.length === 0) return undefined;
  const at = path('resourcequotas', input.desired.target.namespace);
  const quotas = await kube.listShared<ResourceQuota>(at);
  return quotas.length > 0 ? quotaShortfall(quotas, replacementsOf(input, counted)) : undefined;
}

/** The same as a sentence, for refusing a request. */
export async function whyOverQuota(
  kube: Kube,
  input: PlannerInput,
  outdated: OutdatedSlot[],
): Promise<string | undefined> {
  const shortfall = await findQuotaShortfall(kube, input, outdated);
  return shortfall && describeQuotaShortfall(shortfall);
}
