import type { Context } from '../../core/context.js';
import { type ResourceQuota, quotaShortfall, replacementsOf } from '../../core/quota.js';
import type { Stale } from '../../core/standing.js';
import type { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { path } from '../kube/paths.js';

/** Why a ResourceQuota would refuse these updates. A worker that may not list quotas sees none. */
export async function whyOverQuota(
  kube: Kube,
  context: Context,
  stale: Stale[],
): Promise<string | undefined> {
  const counted = stale.filter(({ method }) =>
    method.kind === 'InPlace'
      ? Object.keys(method.edit.resources).length > 0
      : method.kind === 'Recreate',
  );
  if (counted.length === 0) return undefined;
  const at = path('resourcequotas', context.goal.target.namespace);
  const quotas = (await unless([403], kube.list<ResourceQuota>(at))) ?? [];
  return quotas.length > 0 ? quotaShortfall(quotas, replacementsOf(context, counted)) : undefined;
}
