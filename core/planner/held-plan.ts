import type { HeldPlan } from '../holders/holder-adapter.js';
import type { Hold } from '../stored/hold.js';
import { budgetsFor, maxUnavailableOf } from './budget.js';
import type { PlannerOutput } from './plan-pods.js';
import { PlannerInput } from './planner-input.js';

/** What the workload's holder is told of the plan for its pods. */
export function heldPlanOf({ input, batch, decision }: PlannerOutput, hold: Hold): HeldPlan {
  const { cluster, layout, target, templates, desired, startWait } = input;
  const { mode, partitions, rollingBack, onlySuperseded } = desired;
  const hasFailed = decision.kind === 'failed';
  // A superseded run still replaces the pods that it has removed, or they would be replaced twice.
  const isStalled = hasFailed || (mode === 'stall' && !onlySuperseded);
  const waitsForTurn = startWait ?? (rollingBack ? undefined : input.groupWait);
  return {
    cluster,
    hold,
    layout,
    target,
    templates,
    batch: batch.selected.map(({ outdated: { slot, method } }) => ({
      slot,
      recreates: method.kind === 'Recreate',
    })),
    step: { partitions, addsNewPods: !isStalled && !startWait },
    maxUnavailable: needsEveryPod(input) ? 0 : maxUnavailableOf(input),
    changesTemplate: input.policy.changesTemplate,
    startsPods: (mode === 'move' || mode === 'end') && !hasFailed && !waitsForTurn,
    isHandingBack: mode === 'end' && decision.kind === 'reached',
  };
}

function needsEveryPod({ cluster, layout }: PlannerInput): boolean {
  const pod = layout.slots.find((slot) => slot.pod)?.pod;
  return (pod ? budgetsFor(cluster.budgets, pod) : []).some(
    ({ status }) => status?.expectedPods && status.desiredHealthy >= status.expectedPods,
  );
}
