import { same } from '../api/fingerprint.js';
import { listOf, plural } from '../api/text.js';
import { budgetsFor } from '../kinds/disruption-budgets.js';
import { adapterFor } from '../kinds/index.js';
import { fieldThatExcludes, nodeSelectionOf } from '../objects/node-selection.js';
import type { Node, Template } from '../objects/objects.js';
import { mustBeDeleted } from '../planner/budget.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import type { PlannerInput } from '../planner/planner-input.js';
import { outdatedOf, refusalOf } from '../preview/planned-steps.js';
import { describePodFailure } from '../reasons/pod.js';

/** Why the rollout is certain to fail part of the way through, if it is. */
export function certainFailure(
  { input, slotStates }: PlannerOutput,
  newPodRejection?: string,
): string | undefined {
  const { cluster } = input;
  const recreated = outdatedOf(slotStates).filter(({ method }) => method.kind === 'Recreate');
  const refusal = refusalOf(input, slotStates);
  if (refusal) return refusal;
  const back = slotStates
    .filter((each) => each.state === 'failed')
    .find(({ failure }) => failure.kind === 'goesBack' || failure.kind === 'downgrade');
  // If the workload's owner has reverted the template, there is no write to refuse, and the run
  // stalls.
  if (back && !input.onlyMovesPods) {
    return `${back.slot.name} ${describePodFailure(back.failure)}.`;
  }
  if (newPodRejection && recreated.length > 0) return newPodRejection;
  const unevictable = recreated.find(
    ({ slot: { pod, surgeReason }, alreadyDown }) =>
      pod &&
      !surgeReason &&
      !alreadyDown &&
      budgetsFor(cluster.budgets, pod).length > 1 &&
      !mustBeDeleted(input, pod),
  );
  if (unevictable) {
    return `${unevictable.slot.name} needs recreation, but it is under several PodDisruptionBudgets, and Kubernetes evicts no such pod. Keep one of them.`;
  }
  return undefined;
}

/** Whether the controller may remove pods from some nodes as soon as the template is written. */
export function changesNodeSelection({ desired, target }: PlannerInput, before: Template): boolean {
  const { spec } = target.template;
  if (!spec || !adapterFor(desired.target.kind).followsNodes) return false;
  return !same(nodeSelectionOf(before.spec), nodeSelectionOf(spec));
}

/** Says which of these nodes the new template excludes. No hold can keep their pods. */
export function nodeRemovalWarning(input: PlannerInput, nodes: Node[]): string | undefined {
  const { spec } = input.target.template;
  if (!spec) return undefined;
  const occupied = new Set(input.layout.slots.flatMap(({ pod, node }) => (pod ? [node] : [])));
  const lost = nodes.flatMap((node) => {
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
