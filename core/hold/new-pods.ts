import { hash } from '../api/fingerprint.js';
import { partitionOf } from '../api/steps.js';
import { templateKey } from '../objects/template.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import type { Hold } from '../stored/hold.js';

/*
 * Which template a held StatefulSet's or DaemonSet's new pod should have. The hold names the slots
 * that have left the last good template, so that a lost pod returns on its own side of the step,
 * and no pod's data meets an older version unless the rollout is rolled back.
 */

/** Short, since a hold may name thousands. Two slots that share one at worst pass the step together. */
function slotKey(id: string): string {
  return hash(id).toString(36);
}

export function getsLastGood({ rollingBack, moved }: Hold, slotId: string): boolean {
  return rollingBack === true || (moved !== undefined && !moved.includes(slotKey(slotId)));
}

/** What `Hold.moved` has to say before this plan's pods are written. */
export function movedSlotsOf({ input, batch }: PlannerOutput, hold: Hold): string[] | undefined {
  const { desired, layout, target, startWait, policy } = input;
  if (!policy.changesTemplate || hold.rollingBack) return hold.moved;
  const good = templateKey(hold.good);
  const isLimited = partitionOf(desired.partitions, layout.size) < layout.size || !!startWait;
  const isWaiting =
    desired.mode === 'rest' || (desired.mode === 'stall' && !desired.onlySuperseded);
  if (!input.webhookChoosesTemplate || target.key === good) return undefined;
  if (!isLimited && !isWaiting) return undefined;

  const moved = new Set(hold.moved);
  for (const { id, pod, runs } of layout.slots) {
    const hasMoved = pod
      ? runs !== good
      : moved.has(slotKey(id)) || desired.vacated.includes(id) || (!hold.moved && !isLimited);
    if (hasMoved) moved.add(slotKey(id));
    else moved.delete(slotKey(id));
  }
  for (const { outdated } of batch.selected) moved.add(slotKey(outdated.slot.id));
  return [...moved].sort();
}
