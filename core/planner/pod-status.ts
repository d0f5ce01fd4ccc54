import type { MethodKind, PodState } from '../api/status.js';
import type { SlotStatus } from '../progress/status-delta.js';
import { whyDown } from './budget.js';
import type { PlannerInput } from './planner-input.js';
import type { SlotState } from './slot-state.js';

export const UP_TO_DATE = 'it already runs this template';

/** A slot as the cluster shows it. Only the workflow remembers by which method a pod was updated. */
export function slotStatusOf(input: PlannerInput, slotState: SlotState): SlotStatus {
  const { id: slot, name, node = '', ordinal } = slotState.slot;
  // No spread: this runs for every pod at every look, and spreading is slow.
  const row = (
    state: PodState,
    detail?: string,
    why = UP_TO_DATE,
    method: MethodKind = 'None',
  ): SlotStatus => ({ slot, name, node, ordinal, state, method, why, detail });
  if (slotState.state === 'moving') return row('Updating', `waiting for it ${slotState.why}`);
  if (slotState.state === 'failed') return row('Failed', slotState.why);
  const problem = slotState.down ? whyDown(input, slotState) : undefined;
  if (slotState.state === 'done') return row('Updated', problem);
  if (slotState.state === 'skipped') return row('Skipped', problem, slotState.why);
  const { begun, method } = slotState;
  return row(begun ? 'Updating' : 'Pending', problem, method.why, method.kind);
}
