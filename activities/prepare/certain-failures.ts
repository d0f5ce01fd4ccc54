import { budgetsFor } from '../../core/budget.js';
import { same } from '../../core/fingerprint.js';
import { fieldThatExcludes, nodeSelectionOf } from '../../core/node-selection.js';
import type { Node, Template } from '../../core/objects.js';
import { refusalOf, staleOf } from '../../core/plan.js';
import { plural, some } from '../../core/words.js';
import { whyOverQuota } from '../engine/quota.js';
import type { Scene } from '../kinds/adapter.js';
import { adapterFor } from '../kinds/index.js';
import type { Kube } from '../kube/client.js';
import { path } from '../kube/paths.js';

/** Why the rollout is certain to fail part of the way through, if it is. */
export async function certainFailure(
  kube: Kube,
  { context, survey }: Scene,
  newPodRejection?: string,
): Promise<string | undefined> {
  const { world } = context;
  const stale = staleOf(survey.standings);
  const recreated = stale.filter(({ method }) => method.kind === 'Recreate');
  const refusal = refusalOf(context, survey.standings);
  if (refusal) return refusal;
  if (newPodRejection && recreated.length > 0) return newPodRejection;
  const unevictable = recreated.find(
    ({ slot: { pod, retires }, free }) =>
      pod && !retires && !free && budgetsFor(world.budgets, pod).length > 1,
  );
  if (unevictable) {
    return `${unevictable.slot.name} needs recreation, but it is under several PodDisruptionBudgets, and Kubernetes evicts no such pod. Keep one of them.`;
  }
  // The extra pods of a surge that is under way would be counted twice.
  const shortfall = world.slots.length <= world.size && (await whyOverQuota(kube, context, stale));
  return shortfall ? `${shortfall}. Raise the quota first.` : undefined;
}

/** Says which nodes lose their pod as soon as the template is written, whatever holds the workload. */
export async function nodesThatLosePods(
  kube: Kube,
  { context }: Scene,
  before: Template,
): Promise<string | undefined> {
  const { spec } = context.world.target.template;
  if (!spec || !adapterFor(context.goal.target.kind).followsNodes) return undefined;
  if (same(nodeSelectionOf(before.spec), nodeSelectionOf(spec))) return undefined;
  const occupied = new Set(context.world.slots.flatMap(({ pod, node }) => (pod ? [node] : [])));
  const lost = (await kube.list<Node>(path('nodes'))).flatMap((node) => {
    const field = occupied.has(node.metadata.name) && fieldThatExcludes(node, spec);
    return field ? [{ name: node.metadata.name, field }] : [];
  });
  if (lost.length === 0) return undefined;
  const fields = [...new Set(lost.map(({ field }) => field))].join(' and ');
  const names = some(
    lost.map(({ name }) => name),
    20,
  );
  return `With the new ${fields}, Kubernetes removes the pod from ${lost.length} of ${plural(occupied.size, 'node')} at once, whatever the steps and the budget: ${names}.`;
}
