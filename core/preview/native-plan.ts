/* What Kubernetes itself does when Helm or kubectl applies a change, and Stayput has no part in it. */
import type { NativePlan, Plan } from '../api/contract.js';
import type { PodStatus } from '../api/status.js';
import { type Target, nameOf } from '../api/target.js';
import { plural } from '../api/text.js';
import { fieldsOf, strategyOf } from '../kinds/index.js';
import type { Workload } from '../objects/objects.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import { outdatedOf } from './planned-steps.js';

const IMMUTABLE = /^spec\.(volumeClaimTemplates|podManagementPolicy)/;

/** `plan` is Stayput's own plan of the same change. `because` says why Kubernetes is left to it. */
export function nativePlanOf(
  plan: Plan,
  { input, slotStates }: PlannerOutput,
  changed: Workload,
  because: string,
): NativePlan {
  const { type } = strategyOf(plan.target.kind, changed) as { type?: string };
  const outdated = outdatedOf(slotStates).filter(({ slot }) => slot.runs !== input.target.key);
  const replaced = new Set(type === 'OnDelete' ? [] : outdated.map(({ slot }) => slot.name));
  const pods = plan.pods.map((pod): PodStatus => {
    if (replaced.has(pod.name)) {
      return { ...pod, method: 'Recreate', why: 'its own controller replaces it' };
    }
    const isLeft = pod.state === 'Pending' && type === 'OnDelete';
    return isLeft ? { ...pod, method: 'None', why: 'its strategy is OnDelete' } : pod;
  });
  const what =
    replaced.size > 0
      ? `${replaced.size} recreated by Kubernetes, since ${because}`
      : 'none changes';
  return {
    message: `${plural(slotStates.length, 'pod')}: ${what}`,
    diff: plan.diff,
    pods,
    warnings: [],
  };
}

/** `plan` is what a command could do, so any immutable field in its diff is one that Stayput can apply. */
export function rejectedPlanOf({ diff }: Plan, refused: string, isManaged: boolean): NativePlan {
  const isImmutable = diff.some(({ path }) => IMMUTABLE.test(path));
  const advice = isManaged
    ? "Stayput's webhook did not take the immutable fields. Is it up, and may you delete and create StatefulSets, and patch claims?"
    : 'Once it is managed, the same upgrade can change these immutable fields.';
  const warnings = isImmutable ? [advice] : [];
  return { message: 'Kubernetes would reject the change', diff, pods: [], warnings, refused };
}

/** A rollout leaves `replicas` alone, but a tool that applies the manifest does not. */
export function scalingWarnings(target: Target, live: Workload, changed: Workload): string[] {
  const [from, to] = [live, changed].map((each) => fieldsOf(each).replicas as number | undefined);
  return from === to
    ? []
    : [
        `Applying this also scales ${nameOf(target)} from ${from} to ${to} at once. The plan is of the pods that it has now.`,
      ];
}
