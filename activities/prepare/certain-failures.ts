import { changesNodeSelection, nodeRemovalWarning } from '../../core/change/certain-failures.js';
import type { Node, Template } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { outdatedOf } from '../../core/preview/planned-steps.js';
import type { Kube } from '../../kube/client.js';
import { whyOverQuota } from '../reconcile/quota.js';

export async function whyQuotaIsTooSmall(
  kube: Kube,
  { input, slotStates }: PlannerOutput,
): Promise<string | undefined> {
  // The extra pods of a surge that is under way would be counted twice.
  if (input.layout.slots.length > input.layout.size) return undefined;
  const shortfall = await whyOverQuota(kube, input, outdatedOf(slotStates));
  return shortfall ? `${shortfall}. Raise the quota first.` : undefined;
}

/** Says which nodes lose their pod as soon as the template is written. */
export async function nodesThatLosePods(
  kube: Kube,
  { input }: PlannerOutput,
  before: Template,
): Promise<string | undefined> {
  if (!changesNodeSelection(input, before)) return undefined;
  return nodeRemovalWarning(input, await kube.listShared<Node>(path('nodes')));
}
