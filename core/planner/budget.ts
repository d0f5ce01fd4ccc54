import { formatDuration } from '../api/duration.js';
import { listOf } from '../api/text.js';
import type { DisruptionBudget, Pod } from '../kube/objects.js';
import { hasReadyCondition } from '../kube/pod.js';
import { selects } from '../kube/selector.js';
import { budgetOf, countOf } from '../progress/steps.js';
import { wasTerminatingBefore } from '../stored/hold.js';
import { disrupts } from '../update/method.js';
import { problemOf, wasUpdatedByRollout } from '../update/update-progress.js';
import { rankOf, zoneOf } from './order.js';
import type { PlannerInput } from './planner-input.js';
import type { OutdatedSlot, SlotState } from './slot-state.js';

export function maxUnavailableOf({ desired, layout }: PlannerInput): number {
  const asked = desired.options.maxUnavailable;
  if (asked === undefined && layout.surges)
    return countOf(layout.maxUnavailable, layout.size, Math.floor);
  return budgetOf(asked ?? layout.maxUnavailable, layout.size);
}

export function budgetsFor(budgets: DisruptionBudget[], pod: Pod): DisruptionBudget[] {
  return budgets.filter(({ spec }) => selects(spec.selector, pod.metadata.labels));
}

export function reservedAt(budget: DisruptionBudget, podName: string): number | undefined {
  return Date.parse(budget.status?.disruptedPods?.[podName] ?? '') || undefined;
}

export function allowedBy({ metadata, status }: DisruptionBudget): number {
  const current = (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);
  return current ? (status?.disruptionsAllowed ?? 0) : 0;
}

/** Why a slot is down, to follow its name in a sentence. */
export function whyDown(input: PlannerInput, { slot }: SlotState): string {
  const { creationFailure } = input.layout;
  if (wasTerminatingBefore(input.desired.lineage, slot.leaving)) {
    return 'has been terminating since before the rollout';
  }
  if (slot.leaving) return 'is terminating';
  if (!slot.pod) return creationFailure ? `cannot be created: ${creationFailure}` : 'is missing';
  const minReady = input.minReadyFor(slot.pod);
  const young = `has not been ready for ${formatDuration(minReady)} yet`;
  const plain = hasReadyCondition(slot.pod)
    ? minReady > 0
      ? young
      : 'is restarting'
    : 'is not ready';
  return problemOf(input, slot.pod) ?? plain;
}

/** Tells, pod by pod within one wave, what keeps another from being taken down. */
export class Budget {
  private readonly max: number;
  /** Slots beyond the wanted number, which may be down at no cost. */
  private readonly spare: number;
  private readonly down: Set<SlotState>;
  /** Those that are down, and those whose update is under way. */
  private readonly busy: Set<SlotState>;
  private readonly allowed: Map<DisruptionBudget, number>;

  constructor(
    private readonly input: PlannerInput,
    private readonly slotStates: SlotState[],
  ) {
    const { layout, cluster } = input;
    this.max = maxUnavailableOf(input);
    this.spare = layout.slots.length - layout.size;
    this.down = new Set(slotStates.filter(({ down }) => down));
    const underWay = slotStates.filter(
      (s) => s.state === 'moving' || (s.state === 'stale' && s.begun),
    );
    this.busy = new Set([...this.down, ...underWay]);
    this.allowed = new Map(cluster.budgets.map((budget) => [budget, allowedBy(budget)]));
  }

  obstacle(outdated: OutdatedSlot, pod: Pod): string | undefined {
    if (outdated.free)
      return outdated.method.kind === 'Recreate' ? this.disruptionBudget(pod) : undefined;
    const { peers } = this.input;
    if (peers && !this.input.desired.rollingBack) return peers.why;
    if (!disrupts(outdated.method)) return outdated.begun ? undefined : this.window(outdated, pod);
    return (
      this.window(outdated, pod) ??
      this.zone(outdated) ??
      this.tier(outdated) ??
      this.ordinals(outdated) ??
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
    for (const budget of this.unreserved(pod)) {
      this.allowed.set(budget, (this.allowed.get(budget) ?? 0) - 1);
    }
  }

  private window(outdated: OutdatedSlot, pod: Pod): string | undefined {
    const counted = outdated.begun ? this.down : this.busy;
    // A young pod that this rollout restarted is not yet serving again, so it is not counted twice.
    const own =
      counted.has(outdated) &&
      wasUpdatedByRollout(this.input, pod) &&
      this.input.desired.rollingBack;
    if (counted.size - Number(own) - this.spare < this.max) return undefined;
    const causes = [...counted].slice(0, 4).map((s) => `${s.slot.name} ${whyDown(this.input, s)}`);
    if (causes.length === 0) return 'a new pod to be made first';
    return `room in the budget of ${this.max} (${listOf(causes, 3, '; ')})`;
  }

  private zone(outdated: OutdatedSlot): string | undefined {
    const { by } = this.input.desired.options.order;
    if (by === undefined) return undefined;
    const zone = zoneOf(this.input, outdated.slot);
    const counted = outdated.begun ? this.down : this.busy;
    const other = [...counted].find(({ slot }) => zoneOf(this.input, slot) !== zone);
    return other && `${other.slot.name}, which is down and may be in another ${by}`;
  }

  private tier(outdated: OutdatedSlot): string | undefined {
    const { first, last } = this.input.desired.options.order;
    if (outdated.begun || first.length + last.length === 0) return undefined;
    const tierOf = ({ slot }: SlotState): number => Math.sign(rankOf(this.input, slot));
    const unfinished = (s: SlotState): boolean => s.state === 'moving' || s.state === 'stale';
    const earlier = [...this.busy].find((s) => unfinished(s) && tierOf(s) < tierOf(outdated));
    return earlier && `${earlier.slot.name}, which comes first in the order`;
  }

  /** Under OrderedReady a pod stays missing for as long as a lower one is down. */
  private ordinals({ slot, method }: OutdatedSlot): string | undefined {
    if (!this.input.layout.ordered) return undefined;
    const cause = this.slotStates.find(({ slot: other, down }) =>
      (other.ordinal ?? 0) < (slot.ordinal ?? 0) ? down && method.kind === 'Recreate' : !other.pod,
    );
    return (
      cause && `${cause.slot.name}, since OrderedReady creates no pod while a lower one is down`
    );
  }

  private disruptionBudget(pod: Pod): string | undefined {
    const spent = this.unreserved(pod).find((budget) => (this.allowed.get(budget) ?? 0) <= 0);
    return spent && `PodDisruptionBudget ${spent.metadata.name}, which allows no disruption`;
  }

  private unreserved(pod: Pod): DisruptionBudget[] {
    const budgets = hasReadyCondition(pod) ? budgetsFor(this.input.cluster.budgets, pod) : [];
    return budgets.filter((budget) => reservedAt(budget, pod.metadata.name) === undefined);
  }
}
