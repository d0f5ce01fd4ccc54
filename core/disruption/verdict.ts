/* Whether a member may be evicted or scaled away, by the rules that a rollout follows. */
import type { Options } from '../api/spec.js';
import type { Target } from '../api/target.js';
import { activeHold } from '../holders/index.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { budgetsFor } from '../kinds/disruption-budgets.js';
import type { Pod } from '../objects/objects.js';
import { hasReadyCondition, isRemovable } from '../objects/pod.js';
import { allowedBy, whyDown } from '../planner/budget.js';
import { initialDesiredState } from '../planner/initial-state.js';
import {
  type Question,
  type Verdict,
  memberOf,
  memberSlotsOf,
  verdictOn,
} from '../planner/members.js';
import { PlannerInput } from '../planner/planner-input.js';
import { type SlotState, isAlreadyDown, slotStateOf } from '../planner/slot-state.js';
import type { DesiredState } from '../progress/desired-state.js';
import type { WaitReason } from '../reasons/wait.js';
import type { Turn } from '../stored/disruption-mark.js';
import { NO_WRITER } from '../stored/hold.js';

export type DisruptionVerdict =
  Exclude<Verdict, { kind: 'wait' }> | { kind: 'wait'; reason: WaitReason; question?: Question };

export type Disrupter = Exclude<Turn['by'], 'rollout'>;

/** As an open rollout sees the pods, so that one whose update is not complete counts as down. */
export function disruptionInput(
  target: Target,
  cluster: ClusterState,
  options: Options,
  hooks: DesiredState['hooks'],
): PlannerInput {
  const hold = activeHold(target.kind, cluster);
  const isRollingOut = hold !== undefined && hold.writer !== NO_WRITER;
  const start = isRollingOut
    ? hold.start
    : { id: '', since: Number.MAX_SAFE_INTEGER, olderPods: [] };
  const request = { target, purpose: { kind: 'rollout' }, options, rollout: '', start } as const;
  // A drain has nobody who could send `advance`.
  const desired = { ...initialDesiredState(cluster, request), hooks, handOverApproved: true };
  return new PlannerInput(cluster, desired, hold);
}

export function verdictOnDisruption(
  input: PlannerInput,
  pod: Pod,
  by: Disrupter,
): DisruptionVerdict {
  const { layout } = input;
  const slot = memberSlotsOf(input).find((each) => each.pod === pod);
  if (!slot?.node) return { kind: 'go' };
  if (by === 'eviction' && layout.surplus?.includes(slot)) {
    // It would not come back, and so would miss its hooks.
    const wait = { kind: 'scaleIn', pod: slot.name } as const;
    return isRemovable(pod) ? { kind: 'go' } : { kind: 'wait', reason: { kind: 'members', wait } };
  }
  const slotStates = layout.slots.map((each) => slotStateOf(input, each));
  const alreadyDown = isAlreadyDown(input, pod);
  const down = alreadyDown ? undefined : otherDownPod(input, slotStates, pod);
  if (down) return { kind: 'wait', reason: down };

  const verdict = verdictOn(input, slotStates, { slot, pod, alreadyDown, by });
  const isFinal =
    verdict.kind === 'go' ||
    (verdict.kind === 'wait' && verdict.reason.kind === 'noFollower' && leadsAlone(input, pod));
  if (isFinal) return (by === 'eviction' && spentBudget(input, pod)) || { kind: 'go' };
  if (verdict.kind !== 'wait') return verdict;
  return { ...verdict, reason: { kind: 'members', wait: verdict.reason } };
}

function otherDownPod(
  input: PlannerInput,
  slotStates: SlotState[],
  pod: Pod,
): WaitReason | undefined {
  const other = slotStates.find(({ slot, down }) => down && slot.pod !== pod);
  return other && { kind: 'podDown', pod: other.slot.name, problem: whyDown(input, other) };
}

/** No pod that stays is in this leader's shard, so waiting would not bring a follower. */
function leadsAlone(input: PlannerInput, leader: Pod): boolean {
  const { shard } = memberOf(input, leader) ?? {};
  return input.layout.slots.every(({ pod }) => {
    const member = memberOf(input, pod);
    return pod === leader || (member && member.role !== 'Unknown' && member.shard !== shard);
  });
}

/** Kubernetes would turn the eviction down, and its turn would keep the other members waiting. */
function spentBudget({ cluster }: PlannerInput, pod: Pod): DisruptionVerdict | undefined {
  const budgets = hasReadyCondition(pod) ? budgetsFor(cluster.budgets, pod) : [];
  const spent = budgets.find((budget) => allowedBy(budget) <= 0);
  return spent && { kind: 'wait', reason: { kind: 'disruptionBudget', name: spent.metadata.name } };
}
