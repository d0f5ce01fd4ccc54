import { hash } from '../api/fingerprint.js';
import type { PodWrite } from './decision.js';
import type { PlannerOutput } from './plan-pods.js';
import { slotStatusOf } from './pod-status.js';
import { selectBatch, writesOf } from './select-batch.js';
import type { SlotState } from './slot-state.js';

/**
 * The writes that will be due once the pods under way are ready, where nothing else has to happen
 * in between. Their activity can then be scheduled ahead, and only waits for room.
 */
export function upNextOf({ input, next, slotStates }: PlannerOutput): PodWrite[] {
  const reason = next.kind === 'wait' ? next.reason : undefined;
  if (reason?.kind !== 'pods' || reason.wait.kind !== 'ready' || reason.wait.problem) return [];
  if (input.needsMoreThanReady || input.layout.surges) return [];
  const underWay = slotStates.filter(({ state }) => state === 'updating').length;
  const whenReady = slotStates.map((each): SlotState =>
    each.state === 'updating' ? { slot: each.slot, down: false, state: 'updated' } : each,
  );
  const batch = selectBatch(input, whenReady, underWay);
  const writes = writesOf(input, batch);
  // A pod that returns under another name changes the status, which would end that activity early.
  const keepsName = ({ slot, outdated }: PodWrite): boolean =>
    slot.ordinal !== undefined || outdated?.method.kind !== 'Recreate';
  return writes.length === batch.selected.length && writes.every(keepsName) ? writes : [];
}

/** Changes when the workflow has to be told of the pods, and not at each stage of a normal restart. */
export function newsOf({ input, slotStates }: PlannerOutput): number {
  return slotStates.reduce((digest, each) => {
    const { slot, state, detail } = slotStatusOf(input, each);
    return digest ^ hash(`${slot} ${state} ${detail}`);
  }, 0);
}
