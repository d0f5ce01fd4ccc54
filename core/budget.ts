import type { Context } from './context.js';
import { formatDuration } from './duration.js';
import { ailmentOf, isOurs } from './flight.js';
import { wasTerminatingBefore } from './hold.js';
import { disrupts } from './method.js';
import type { DisruptionBudget, Pod } from './objects.js';
import { rankOf, zoneOf } from './order.js';
import { saysReady } from './pod.js';
import { selects } from './selector.js';
import type { Stale, Standing } from './standing.js';
import { budgetOf, countOf } from './steps.js';
import { some } from './words.js';

export function maxUnavailableOf({ goal, world }: Context): number {
  const asked = goal.options.maxUnavailable;
  if (asked === undefined && world.surges)
    return countOf(world.maxUnavailable, world.size, Math.floor);
  return budgetOf(asked ?? world.maxUnavailable, world.size);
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
export function whyDown(context: Context, { slot }: Standing): string {
  const { creationFailure } = context.world;
  if (wasTerminatingBefore(context.goal.lineage, slot.leaving)) {
    return 'has been terminating since before the rollout';
  }
  if (slot.leaving) return 'is terminating';
  if (!slot.pod) return creationFailure ? `cannot be created: ${creationFailure}` : 'is missing';
  const minReady = context.minReadyFor(slot.pod);
  const young = `has not been ready for ${formatDuration(minReady)} yet`;
  const plain = saysReady(slot.pod) ? (minReady > 0 ? young : 'is restarting') : 'is not ready';
  return ailmentOf(context, slot.pod) ?? plain;
}

/** Tells, pod by pod within one wave, what keeps another from being taken down. */
export class Budget {
  private readonly max: number;
  /** Slots beyond the wanted number, which may be down at no cost. */
  private readonly spare: number;
  private readonly down: Set<Standing>;
  /** Those that are down, and those whose update is under way. */
  private readonly busy: Set<Standing>;
  private readonly allowed: Map<DisruptionBudget, number>;

  constructor(
    private readonly context: Context,
    private readonly standings: Standing[],
  ) {
    const { world } = context;
    this.max = maxUnavailableOf(context);
    this.spare = world.slots.length - world.size;
    this.down = new Set(standings.filter(({ down }) => down));
    const underWay = standings.filter(
      (s) => s.state === 'moving' || (s.state === 'stale' && s.begun),
    );
    this.busy = new Set([...this.down, ...underWay]);
    this.allowed = new Map(world.budgets.map((budget) => [budget, allowedBy(budget)]));
  }

  obstacle(stale: Stale, pod: Pod): string | undefined {
    if (stale.free)
      return stale.method.kind === 'Recreate' ? this.disruptionBudget(pod) : undefined;
    const { peers } = this.context.world;
    if (peers && !this.context.goal.rollingBack) return peers.why;
    if (!disrupts(stale.method)) return stale.begun ? undefined : this.window(stale, pod);
    return (
      this.window(stale, pod) ??
      this.zone(stale) ??
      this.tier(stale) ??
      this.ordinals(stale) ??
      this.disruptionBudget(pod)
    );
  }

  /** Whether that many more pods may be down. */
  allows(pods: number): boolean {
    return this.down.size + pods - this.spare <= this.max;
  }

  take(stale: Stale, pod: Pod): void {
    this.busy.add(stale);
    if (!disrupts(stale.method)) return;
    this.down.add(stale);
    for (const budget of this.unreserved(pod)) {
      this.allowed.set(budget, (this.allowed.get(budget) ?? 0) - 1);
    }
  }

  private window(stale: Stale, pod: Pod): string | undefined {
    const counted = stale.begun ? this.down : this.busy;
    // A young pod that this rollout restarted is not yet serving again, so it is not counted twice.
    const own = counted.has(stale) && isOurs(this.context, pod) && this.context.goal.rollingBack;
    if (counted.size - Number(own) - this.spare < this.max) return undefined;
    const causes = [...counted]
      .slice(0, 4)
      .map((s) => `${s.slot.name} ${whyDown(this.context, s)}`);
    if (causes.length === 0) return 'a new pod to be made first';
    return `room in the budget of ${this.max} (${some(causes, 3, '; ')})`;
  }

  private zone(stale: Stale): string | undefined {
    const { by } = this.context.goal.options.order;
    if (by === undefined) return undefined;
    const zone = zoneOf(this.context, stale.slot);
    const counted = stale.begun ? this.down : this.busy;
    const other = [...counted].find(({ slot }) => zoneOf(this.context, slot) !== zone);
    return other && `${other.slot.name}, which is down and may be in another ${by}`;
  }

  private tier(stale: Stale): string | undefined {
    const { first, last } = this.context.goal.options.order;
    if (stale.begun || first.length + last.length === 0) return undefined;
    const tierOf = ({ slot }: Standing): number => Math.sign(rankOf(this.context, slot));
    const unfinished = (s: Standing): boolean => s.state === 'moving' || s.state === 'stale';
    const earlier = [...this.busy].find((s) => unfinished(s) && tierOf(s) < tierOf(stale));
    return earlier && `${earlier.slot.name}, which comes first in the order`;
  }

  /** Under OrderedReady a pod stays missing for as long as a lower one is down. */
  private ordinals({ slot, method }: Stale): string | undefined {
    if (!this.context.world.ordered) return undefined;
    const cause = this.standings.find(({ slot: other, down }) =>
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
    const budgets = saysReady(pod) ? budgetsFor(this.context.world.budgets, pod) : [];
    return budgets.filter((budget) => reservedAt(budget, pod.metadata.name) === undefined);
  }
}
