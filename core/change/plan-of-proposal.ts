import type { Plan } from '../api/contract.js';
import { type Kind, type Target, nameOf } from '../api/target.js';
import { activeHold, strategyAfterHold } from '../holders/index.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { adapterFor, fieldsOf, strategyOf } from '../kinds/index.js';
import { diff } from '../objects/diff.js';
import type { Workload } from '../objects/objects.js';
import { withoutRevisionMarks } from '../objects/template.js';
import { maxUnavailableOf } from '../planner/budget.js';
import { memberOf } from '../planner/members.js';
import { inOrder } from '../planner/order.js';
import { hintsOf } from '../preview/hints.js';
import { podsIn } from '../preview/inspection.js';
import { describePlan, stepsOf } from '../preview/planned-steps.js';
import { hooksOf, labelOf } from '../progress/hook-calls.js';
import { omissionNote } from '../progress/status-delta.js';
import { type Hold, strategyToHandBack } from '../stored/hold.js';
import type { Proposal } from './proposal.js';

/** A proposal as `stayput plan` shows it. */
export function planOf(target: Target, cluster: ClusterState, proposal: Proposal): Plan {
  const { workload } = cluster;
  const { plan, write, resolved, warnings, replacement, done } = proposal;
  const { input, slotStates } = plan;
  const { strategyField } = adapterFor(target.kind);
  const earlier = activeHold(target.kind, cluster);
  const comparable = (side: Workload, strategy: object): object => ({
    spec: {
      ...fieldsOf(side),
      template: withoutRevisionMarks(side.spec.template),
      [strategyField]: strategy,
    },
  });
  const before = comparable(workload, ownStrategyOf(target.kind, workload, earlier));
  const deltas = diff(before, comparable(resolved.workload, strategyToHandBack(write.hold)));
  const pods = podsIn(plan);
  const { options } = input.desired;
  const labels = (stage: Parameters<typeof hooksOf>[1]): string[] =>
    hooksOf(options, stage).map(labelOf);
  const further = (['beforeRollout', 'precondition', 'handOver', 'afterRollout'] as const)
    .map((stage) => [stage, labels(stage)] as const)
    .filter(([, each]) => each.length > 0);
  const roles = slotStates.slice(0, pods.length).flatMap(({ slot }) => {
    const member = memberOf(input, slot.pod);
    return member ? [{ pod: slot.name, ...member }] : [];
  });
  const message = done ? `${nameOf(target)} is up to date` : describePlan(slotStates);
  return {
    target,
    message: replacement ? `${replacement.summary}; ${message}` : message,
    diff: [
      ...deltas.map(({ path, from, to }) => ({ path, from, to })),
      ...(replacement?.diff ?? []),
    ],
    steps: stepsOf(input, slotStates),
    pods,
    order: inOrder(input, slotStates)
      .slice(0, pods.length)
      .map(({ slot }) => slot.name),
    hooks: {
      beforeUpdate: labels('beforeUpdate'),
      afterReady: labels('afterReady'),
      ...Object.fromEntries(further),
    },
    roles: roles.length > 0 ? roles : undefined,
    after: input.desired.options.after,
    hints: hintsOf(input, slotStates),
    warnings: [...warnings, ...omissionNote(pods.length, slotStates.length)],
    maxUnavailable: maxUnavailableOf(input),
    surge: input.layout.surges ? input.layout.surge : undefined,
    refused: proposal.refusal,
  };
}

function ownStrategyOf(kind: Kind, workload: Workload, hold: Hold | undefined): object {
  if (!hold) return strategyOf(kind, workload);
  return hold.holder.kind === 'guard'
    ? strategyAfterHold(kind, workload, hold)
    : strategyToHandBack(hold);
}
