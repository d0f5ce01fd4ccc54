import type { Slot } from '../kinds/layout.js';
import { templateKey } from '../objects/template.js';
import { isLastingGuard } from '../stored/hold.js';
import { memberOf } from './members.js';
import type { PlannerInput } from './planner-input.js';
import type { OutdatedSlot, SlotState } from './slot-state.js';

/** An entry of `order.first` or `order.last` is a pod's name, a node's, or a pod label. */
export function isNamedBy(entry: string, slot: Slot): boolean {
  const [key = '', value] = entry.split('=');
  if (value !== undefined) return slot.pod?.metadata.labels?.[key] === value;
  return entry === slot.name || entry === slot.node;
}

/**
 * Negative for `first`, positive for `last`. Each sign is a tier, which ends before the next
 * starts.
 */
export function rankOf({ desired }: PlannerInput, slot: Slot): number {
  const { first, last } = desired.options.order;
  const early = first.findIndex((entry) => isNamedBy(entry, slot));
  return early >= 0 ? early - first.length : last.findIndex((entry) => isNamedBy(entry, slot)) + 1;
}

/** Undefined when the slot has no node, and so might be in any zone. */
export function zoneOf({ desired, cluster }: PlannerInput, slot: Slot): string | undefined {
  const { by } = desired.options.order;
  if (by === undefined) return '';
  return slot.node === undefined ? undefined : (cluster.nodes.get(slot.node)?.labels[by] ?? '');
}

/** A broken pod of the last good template may recover, as when its node or its database returns. */
export function mayRecover({ hold }: PlannerInput, { runs }: Slot): boolean {
  return (
    !!hold && isLastingGuard(hold.holder) && !hold.rollingBack && runs === templateKey(hold.good)
  );
}

/** The outdated slots, in the order in which they are updated. */
export function inOrder(input: PlannerInput, slotStates: SlotState[]): OutdatedSlot[] {
  const active = slotStates.filter(({ state, down }) => down || state === 'updating');
  const activeZones = new Set(active.map(({ slot }) => zoneOf(input, slot)));
  const keyed = slotStates
    .filter((slotState) => slotState.state === 'outdated')
    .map((outdated) => {
      const zone = zoneOf(input, outdated.slot);
      const urgency = outdated.started ? 0 : outdated.alreadyDown ? 1 : 2;
      // A zone with an update under way is finished before the next is started.
      const zoneRank = activeZones.has(zone) ? 0 : 1;
      const leads = Number(memberOf(input, outdated.slot.pod)?.role === 'Leader');
      return {
        outdated,
        leads,
        urgency,
        rank: rankOf(input, outdated.slot),
        zoneRank,
        zone: zone ?? '',
        // Only so many broken pods are given up, so those that may yet recover come last.
        mayRecover: Number(outdated.alreadyDown && mayRecover(input, outdated.slot)),
      };
    });
  keyed.sort(
    (a, b) =>
      a.urgency - b.urgency ||
      a.leads - b.leads ||
      a.rank - b.rank ||
      a.zoneRank - b.zoneRank ||
      compare(a.zone, b.zone) ||
      a.mayRecover - b.mayRecover ||
      (b.outdated.slot.ordinal ?? 0) - (a.outdated.slot.ordinal ?? 0) ||
      compare(a.outdated.slot.id, b.outdated.slot.id),
  );
  return keyed.map(({ outdated }) => outdated);
}

function compare(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
