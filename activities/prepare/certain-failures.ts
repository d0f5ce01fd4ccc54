import { same } from '../../core/api/fingerprint.js';
import { listOf, plural } from '../../core/api/text.js';
import { adapterFor } from '../../core/kinds/index.js';
import { fieldThatExcludes, nodeSelectionOf } from '../../core/kube/node-selection.js';
import type { Node, Template } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import { budgetsFor } from '../../core/planner/budget.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { outdatedOf, refusalOf } from '../../core/preview/planned-steps.js';
import type { Kube } from '../../kube/client.js';
import { whyOverQuota } from '../reconcile/quota.js';

/** Why the rollout is certain to fail part of the way through, if it is. */
export async function certainFailure(
  kube: Kube,
  { input, slotStates }: PlannerOutput,
  newPodRejection?: string,
): Promise<string | undefined> {
  const { cluster, layout } = input;
  const outdated = outdatedOf(slotStates);
  const recreated = outdated.filter(({ method }) => method.kind === 'Recreate');
  const refusal = refusalOf(input, slotStates);
  if (refusal) return refusal;
  if (newPodRejection && recreated.length > 0) return newPodRejection;
  const unevictable = recreated.find(
    ({ slot: { pod, retires }, free }) =>
      pod && !retires && !free && budgetsFor(cluster.budgets, pod).length > 1,
  );
  if (unevictable) {
    return `${unevictable.slot.name} needs recreation, but it is under several PodDisruptionBudgets, and Kubernetes evicts no such pod. Keep one of them.`;
  }
  // The extra pods of a surge that is under way would be counted twice.
  const shortfall =
    layout.slots.length <= layout.size && (await whyOverQuota(kube, input, outdated));
  return shortfall ? `${shortfall}. Raise the quota first.` : undefined;
}

/** Says which nodes lose their pod as soon as the template is written, whatever holds the workload. */
export async function nodesThatLosePods(
  kube: Kube,
  { input }: PlannerOutput,
  before: Template,
): Promise<string | undefined> {
  const { spec } = input.target.template;
  if (!spec || !adapterFor(input.desired.target.kind).followsNodes) return undefined;
  if (same(nodeSelectionOf(before.spec), nodeSelectionOf(spec))) return undefined;
  const occupied = new Set(input.layout.slots.flatMap(({ pod, node }) => (pod ? [node] : [])));
  const lost = (await kube.list<Node>(path('nodes'))).flatMap((node) => {
    const field = occupied.has(node.metadata.name) && fieldThatExcludes(node, spec);
    return field ? [{ name: node.metadata.name, field }] : [];
  });
  if (lost.length === 0) return undefined;
  const fields = [...new Set(lost.map(({ field }) => field))].join(' and ');
  const names = listOf(
    lost.map(({ name }) => name),
    20,
  );
  return `With the new ${fields}, Kubernetes removes the pod from ${lost.length} of ${plural(occupied.size, 'node')} at once, whatever the steps and the budget: ${names}.`;
}
