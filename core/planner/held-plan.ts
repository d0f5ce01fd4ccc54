import type { HeldPlan } from '../holders/holder-adapter.js';
import { budgetsFor } from '../kinds/disruption-budgets.js';
import type { Hold } from '../stored/hold.js';
import { disrupts } from '../update/method.js';
import { maxUnavailableOf } from './budget.js';
import { type PlannerOutput, methodsOf, planPods } from './plan-pods.js';
import { PlannerInput } from './planner-input.js';

/** What the workload's holder is told of the plan for its pods. */
export function heldPlanOf({ input, batch, decision }: PlannerOutput, hold: Hold): HeldPlan {
  const { cluster, layout, target, templates, desired, startWait } = input;
  const { mode, partitions, rollingBack, onlySuperseded } = desired;
  const hasFailed = decision.kind === 'failed';
  // A superseded run still replaces the pods that it has removed, or they would be replaced twice.
  const isStalled = hasFailed || (mode === 'stall' && !onlySuperseded);
  const waitsForTurn = startWait ?? (rollingBack ? undefined : input.groupWait);
  const startsPods = (mode === 'move' || mode === 'end') && !hasFailed && !waitsForTurn;
  return {
    cluster,
    hold,
    layout,
    target,
    templates,
    batch: batch.selected.map(({ outdated: { slot, method, alreadyDown } }) => ({
      slot,
      recreates: method.kind === 'Recreate',
      disrupts: disrupts(method),
      alreadyDown,
    })),
    draft: {
      hold,
      options: desired.options,
      methodsUnder: (other) => methodsOf(planPods(new PlannerInput(cluster, desired, other))),
    },
    step: {
      partitions,
      addsNewPods: !isStalled && !startWait,
      stopsAllFirst: (input.stopsAllFirst && startsPods) || undefined,
    },
    maxUnavailable: needsEveryPod(input) ? 0 : maxUnavailableOf(input),
    changesTemplate: input.policy.changesTemplate,
    startsPods,
    isHandingBack: mode === 'end' && decision.kind === 'reached',
  };
}

function needsEveryPod({ cluster, layout }: PlannerInput): boolean {
  const pod = layout.slots.find((slot) => slot.pod)?.pod;
  return (pod ? budgetsFor(cluster.budgets, pod) : []).some(
    ({ status }) => status?.expectedPods && status.desiredHealthy >= status.expectedPods,
  );
}
