import { budgetOf, countOf } from '../api/steps.js';
import { budgetsFor } from '../kinds/disruption-budgets.js';
import type { DisruptionBudget, Pod } from '../objects/objects.js';
import { hasReadyCondition } from '../objects/pod.js';
import type { PodProblem } from '../reasons/pod.js';
import type { WaitReason } from '../reasons/wait.js';
import { isLastingGuard, wasTerminatingBefore } from '../stored/hold.js';
import { disrupts } from '../update/method.js';
import { mayRecover, rankOf, zoneOf } from './order.js';
import type { PlannerInput } from './planner-input.js';
import type { OutdatedSlot, SlotState } from './slot-state.js';
import { problemOf, wasUpdatedByRollout } from './update-progress.js';

export function maxUnavailableOf(input: PlannerInput): number {
  const { desired, layout, budgets, cluster } = input;
  if (input.stopsAllFirst) return layout.size;
  const asked = desired.options.maxUnavailable;
  const most =
    asked === undefined && layout.surges
      ? countOf(layout.maxUnavailable, layout.size, Math.floor)
      : budgetOf(asked ?? layout.maxUnavailable, layout.size);
  const passesBudget = budgets.length < cluster.budgets.length;
  return passesBudget ? Math.min(most, 1) : most;
}

/** The eviction API turns down a pod under a budget that the run passes, or under two budgets. */
export function mustBeDeleted({ cluster, budgets, hold }: PlannerInput, pod: Pod): boolean {
  const over = budgetsFor(cluster.budgets, pod);
  return (
    isLastingGuard(hold?.holder) &&
    (over.length > 1 || over.some((each) => !budgets.includes(each)))
  );
}

export function reservedAt(budget: DisruptionBudget, podName: string): number | undefined {
  return Date.parse(budget.status?.disruptedPods?.[podName] ?? '') || undefined;
}

export function allowedBy({ metadata, status }: DisruptionBudget): number {
  const current = (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);
  return current ? (status?.disruptionsAllowed ?? 0) : 0;
}

export function whyDown(input: PlannerInput, { slot }: SlotState): PodProblem {
  if (wasTerminatingBefore(input.desired.start, slot.leaving)) {
    return { kind: 'terminatingBeforeRollout' };
  }
  if (slot.leaving) {
    const { node = '' } = slot;
    const isNodeDown = input.cluster.nodes.get(node)?.ready === false;
    return isNodeDown ? { kind: 'nodeNotReady', node } : { kind: 'terminating' };
  }
  if (!slot.pod) return { kind: 'missing', creationFailure: input.layout.creationFailure };
  const problem = problemOf(input, slot.pod);
  if (problem) return problem;
  if (!hasReadyCondition(slot.pod)) return { kind: 'notReady' };
  const minReady = input.minReadyFor(slot.pod);
  return minReady > 0 ? { kind: 'minReady', minReady } : { kind: 'restarting' };
}

/** Counts the pods that one batch takes down, and tells what keeps the next one from joining it. */
export class Budget {
  private readonly max: number;
  /** How many slots there are beyond the workload's size. That many pods may be down at no cost. */
  private readonly spare: number;
  private readonly down: Set<SlotState>;
  /** The slots that are down, and those whose update is under way. */
  private readonly busy: Set<SlotState>;
  /** The slots that have been given the new template, and do not serve yet. */
  private readonly untried: Set<SlotState>;
  private readonly allowed: Map<DisruptionBudget, number>;

  constructor(
    private readonly input: PlannerInput,
    private readonly slotStates: SlotState[],
    freed: number,
  ) {
    const { layout, budgets } = input;
    this.max = maxUnavailableOf(input);
    this.spare = layout.slots.length - layout.size;
    this.down = new Set(slotStates.filter(({ down }) => down));
    const underWay = slotStates.filter(
      (each) => each.state === 'updating' || (each.state === 'outdated' && each.started),
    );
    this.busy = new Set([...this.down, ...underWay]);
    this.untried = new Set(underWay);
    this.allowed = new Map(budgets.map((budget) => [budget, allowedBy(budget) + freed]));
  }

  obstacle(outdated: OutdatedSlot, pod: Pod): WaitReason | undefined {
    const { method, started, alreadyDown } = outdated;
    if (alreadyDown) {
      return (
        this.unproven(outdated) ??
        (method.kind === 'Recreate' ? this.disruptionBudget(pod) : undefined)
      );
    }
    const { groupWait, desired } = this.input;
    if (groupWait && !desired.rollingBack) return groupWait;
    if (!disrupts(method)) return started ? undefined : this.maxUnavailable(outdated, pod);
    // A pod whose successor already serves beside it takes nothing down, whatever else is down.
    return (
      (outdated.slot.successor ? undefined : this.maxUnavailable(outdated, pod)) ??
      this.zone(outdated) ??
      this.order(outdated) ??
      this.orderedReady(outdated) ??
      this.disruptionBudget(pod)
    );
  }

  /** Whether that many more pods may be down. */
  allows(pods: number): boolean {
    return this.down.size + pods - this.spare <= this.max;
  }

  take(outdated: OutdatedSlot, pod: Pod): void {
    this.busy.add(outdated);
    if (!disrupts(outdated.method)) return;
    this.down.add(outdated);
    this.untried.add(outdated);
    for (const budget of this.unreserved(pod)) {
      this.allowed.set(budget, (this.allowed.get(budget) ?? 0) - 1);
    }
  }

  private maxUnavailable(outdated: OutdatedSlot, pod: Pod): WaitReason | undefined {
    const counted = outdated.started ? this.down : this.busy;
    // A pod that this rollout restarted already counts as down, so rolling it back adds nothing.
    const own =
      counted.has(outdated) &&
      wasUpdatedByRollout(this.input, pod) &&
      this.input.desired.rollingBack;
    if (counted.size - Number(own) - this.spare < this.max) return undefined;
    return counted.size === 0 ? { kind: 'surgePod' } : this.spent(counted);
  }

  /** A managed workload stakes no more pods that may recover than its own rolling update would. */
  private unproven({ slot, started, method }: OutdatedSlot): WaitReason | undefined {
    if (!mayRecover(this.input, slot) || started || slot.perNode || !disrupts(method)) {
      return undefined;
    }
    if (this.untried.size - this.spare < this.max) return undefined;
    return this.untried.size === 0 ? { kind: 'surgePod' } : this.spent(this.untried);
  }

  private spent(slots: Set<SlotState>): WaitReason {
    const down = [...slots]
      .slice(0, 4)
      .map((each) => ({ pod: each.slot.name, problem: whyDown(this.input, each) }));
    return { kind: 'maxUnavailable', max: this.max, down };
  }

  private zone(outdated: OutdatedSlot): WaitReason | undefined {
    const { by } = this.input.desired.options.order;
    if (by === undefined) return undefined;
    const zone = zoneOf(this.input, outdated.slot);
    const counted = outdated.started ? this.down : this.busy;
    const other = [...counted].find(({ slot }) => zoneOf(this.input, slot) !== zone);
    return other && { kind: 'otherZone', pod: other.slot.name, label: by };
  }

  private order(outdated: OutdatedSlot): WaitReason | undefined {
    const { first, last } = this.input.desired.options.order;
    if (outdated.started || first.length + last.length === 0) return undefined;
    const tierOf = ({ slot }: SlotState): number => Math.sign(rankOf(this.input, slot));
    const unfinished = ({ state }: SlotState): boolean =>
      state === 'updating' || state === 'outdated';
    const earlier = [...this.busy].find((s) => unfinished(s) && tierOf(s) < tierOf(outdated));
    return earlier && { kind: 'earlierInOrder', pod: earlier.slot.name };
  }

  /** Under OrderedReady a pod stays missing for as long as a lower one is down. */
  private orderedReady({ slot, method }: OutdatedSlot): WaitReason | undefined {
    if (!this.input.layout.ordered) return undefined;
    const cause = this.slotStates.find(
      ({ slot: other, down }) =>
        down &&
        ((other.ordinal ?? 0) < (slot.ordinal ?? 0) ? method.kind === 'Recreate' : !other.pod),
    );
    return cause && { kind: 'orderedReady', pod: cause.slot.name };
  }

  private disruptionBudget(pod: Pod): WaitReason | undefined {
    const spent = this.unreserved(pod).find((budget) => (this.allowed.get(budget) ?? 0) <= 0);
    return spent && { kind: 'disruptionBudget', name: spent.metadata.name };
  }

  private unreserved(pod: Pod): DisruptionBudget[] {
    const budgets = hasReadyCondition(pod) ? budgetsFor(this.input.budgets, pod) : [];
    return budgets.filter((budget) => reservedAt(budget, pod.metadata.name) === undefined);
  }
}
