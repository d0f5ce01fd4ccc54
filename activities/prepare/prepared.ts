import type { Memo, OptionSources } from '../../core/api/status.js';
import type { ObjectReplacement } from '../../core/change/proposal.js';
import type { HoldWrite } from '../../core/hold/draft.js';
import type { Template } from '../../core/objects/objects.js';
import { hasGate } from '../../core/objects/pod.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { slotStatusOf } from '../../core/planner/pod-status.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { allHooksOf } from '../../core/progress/hook-calls.js';
import { type StatusDelta, pack } from '../../core/progress/status-delta.js';
import type { FeaturesUsed } from '../../kube/rights.js';

/** A request that has been checked against the cluster. Nothing has been written for it yet. */
export interface Prepared {
  /** The desired state that the workflow starts from. */
  goal: DesiredState;
  /** Absent if the run keeps the options that it had. */
  optionsFrom?: OptionSources;
  memo: Memo;
  /** Every pod's first status. */
  report: StatusDelta;
  total: number;
  notes: string[];
  /** Why there is nothing to do, if so. */
  done?: string;
  /** To be done first, after which the request is prepared again. */
  reshape?: ObjectReplacement;
  prePull?: { template: Template; images: string[] };
  write?: HoldWrite;
  /** The write starts a rollback, for this reason. */
  rollsBack?: string;
  recordsPins?: boolean;
  previousRevision?: number;
}

export function initialStatusOf({
  input,
  slotStates,
}: PlannerOutput): Pick<Prepared, 'goal' | 'report' | 'total'> {
  const statuses = slotStates.map((slotState) => slotStatusOf(input, slotState));
  return { goal: input.desired, report: pack(statuses, true), total: input.layout.size };
}

export function usesOf({
  input: { desired, policy, cluster, target, layout },
  slotStates,
}: PlannerOutput): FeaturesUsed {
  const { prePull } = desired.options;
  const methods = slotStates.flatMap((each) => (each.state === 'outdated' ? [each.method] : []));
  return {
    budgets: cluster.budgets.length > 0,
    gates: hasGate(target.template.spec) || layout.slots.some(({ pod }) => hasGate(pod?.spec)),
    resizes: methods.some(
      (method) => method.kind === 'InPlace' && Object.keys(method.edit.resources).length > 0,
    ),
    exec: allHooksOf(desired.options).some(({ hook }) => hook.exec),
    prePull,
    claims: Object.keys(policy.claimsToDelete).length > 0,
    group: policy.group !== undefined,
    guard: desired.holder.kind === 'guard',
  };
}
