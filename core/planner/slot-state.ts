import { formatDuration } from '../api/duration.js';
import type { Slot } from '../kinds/layout.js';
import type { Pod } from '../kube/objects.js';
import { hasReadyCondition, isDraining } from '../kube/pod.js';
import { hookKey } from '../progress/hook-calls.js';
import { wasCreatedDuring, wasTerminatingBefore } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import { readRecord, recordOf } from '../stored/pod-record.js';
import { type Method, recreate } from '../update/method.js';
import { resizeStateOf } from '../update/resize.js';
import {
  type UpdateProgress,
  availableAt,
  deadlineOf,
  isRestarting,
  updateProgressOf,
  wasUpdatedByRollout,
} from '../update/update-progress.js';
import type { PlannerInput } from './planner-input.js';

interface Place {
  slot: Slot;
  /** It counts against the budget. */
  down: boolean;
}

export interface OutdatedSlot extends Place {
  state: 'stale';
  method: Method;
  /** Its update has begun, with a hook, a drain or a resize, and holds a place in the window. */
  begun: boolean;
  /** It is broken, or down by an earlier write, so updating it takes nothing down. */
  free: boolean;
  /** It is recreated because an update in place did not work out. */
  fallback?: boolean;
  deafNode?: string;
}

export interface UpdatingSlot
  extends Place, Omit<Extract<UpdateProgress, { kind: 'flying' }>, 'kind'> {
  state: 'moving';
  /** It has no deadline of its own. */
  idle?: boolean;
}

/** Where one slot stands: a pure function of the hold and of what its pod shows. */
export type SlotState =
  | OutdatedSlot
  | UpdatingSlot
  | (Place & { state: 'done' })
  | (Place & { state: 'skipped'; why: string })
  | (Place & { state: 'failed'; why: string; foreign?: boolean });

export function slotStateOf(input: PlannerInput, slot: Slot): SlotState {
  const slotState = judge(input, slot);
  if (input.policy.updatesPods) return slotState;
  // Releasing waits only for restarts under way. It is also the way out for a pod that never lands.
  const waits = slotState.state === 'moving' && slot.pod && isRestarting(input, slot.pod);
  if (waits || slotState.state === 'done' || slotState.state === 'skipped') return slotState;
  return { slot, down: slotState.down, state: 'skipped', why: 'left as it is' };
}

function judge(input: PlannerInput, slot: Slot): SlotState {
  const { pod } = slot;
  const nodeDown = input.cluster.nodes.get(slot.node ?? '')?.ready === false;
  const down = !pod || nodeDown || isDown(input, pod);
  const left = whyLeftOut(input, slot);
  if (left) return { slot, down: down && !(slot.alone && nodeDown), state: 'skipped', why: left };
  if (!pod) return vacant(input, slot);
  const damage = damageOf(input, pod);
  if (damage) return { slot, down, state: 'failed', why: damage, foreign: true };
  if (isStale(input, slot, pod)) return outdated(input, { slot, down }, pod);
  if (!wasUpdatedByRollout(input, pod)) return { slot, down, state: 'done' };
  const progress = updateProgressOf(input, pod);
  switch (progress.kind) {
    case 'landed':
      return { slot, down, state: 'done' };
    case 'flying':
      return { ...progress, slot, down: true, state: 'moving' };
    case 'failed': {
      // A pod that never found a node has not tried the new template.
      const foreign = !pod.spec.nodeName && !wasCreatedDuring(input.desired.lineage, pod);
      return { slot, down: true, state: 'failed', why: progress.why, foreign };
    }
    case 'fallback':
      return fallBack(input, { slot, down: true }, progress.why, progress.deaf);
  }
}

/** Without its record, a pod that is restarting may pass for a ready one. `advance` accepts that. */
function damageOf({ desired, policy }: PlannerInput, pod: Pod): string | undefined {
  const { damage } = readRecord(pod);
  if (!damage || desired.retriedAt > 0 || desired.rollingBack || !policy.changesTemplate) {
    return undefined;
  }
  return `has a damaged annotation ${KEYS.record} (${damage}), so its last update cannot be checked`;
}

function isDown(input: PlannerInput, pod: Pod): boolean {
  return input.now < availableAt(input, pod) || isTakenDown(input, pod);
}

function isTakenDown(input: PlannerInput, pod: Pod): boolean {
  const resize = resizeStateOf(pod);
  return (
    isDraining(pod) || isRestarting(input, pod) || (resize.kind === 'running' && resize.restarts)
  );
}

function whyLeftOut(input: PlannerInput, slot: Slot): string | undefined {
  const { desired, cluster, hold, target, skip } = input;
  const { podsToReplace } = input.policy;
  if (podsToReplace) {
    const asked = Object.hasOwn(podsToReplace, slot.name) || desired.vacated.includes(slot.id);
    // Without ordinals a successor has a new name, and is known by its age.
    const successor =
      slot.ordinal === undefined && (!slot.pod || wasCreatedDuring(desired.lineage, slot.pod));
    return asked || successor ? undefined : 'not asked for';
  }
  const asked = skip.has(slot.name) || skip.has(slot.node ?? '') ? 'listed in skip' : undefined;
  if (!desired.rollingBack) {
    // A pod that an earlier run left in flight is seen through all the same.
    const flying = slot.labelled && slot.pod && isTakenDown(input, slot.pod);
    const nodeUp = cluster.nodes.get(slot.node ?? '')?.ready;
    return flying && nodeUp ? undefined : (slot.excluded ?? asked);
  }
  if (hold?.abandoned.includes(slot.runs ?? '') || slot.retires) {
    const unreachable = cluster.nodes.get(slot.node ?? '')?.ready === false;
    return unreachable ? asked : undefined;
  }
  if (slot.runs === target.key) return slot.pod ? undefined : asked;
  const { value, damage } = slot.pod ? readRecord(slot.pod) : {};
  return value?.resize || damage ? undefined : 'runs neither template';
}

function isStale({ policy, target }: PlannerInput, slot: Slot, pod: Pod): boolean {
  if (policy.podsToReplace) return policy.podsToReplace[slot.name] === pod.metadata.uid;
  const resizing = recordOf(pod)?.resize !== undefined;
  return slot.runs !== target.key || !slot.labelled || slot.retires !== undefined || resizing;
}

const TERMINATING_BEFORE = 'was terminating before the rollout began';

/** Such a pod is waited for like any other, but it cannot fail the rollout or hold up a rollback. */
function terminatingBefore({ now, timeout, desired }: PlannerInput, slot: Slot): SlotState {
  const until = Date.parse(slot.leaving?.metadata.deletionTimestamp ?? '') + 1000 + timeout;
  return now < until && !desired.rollingBack
    ? { slot, down: true, state: 'moving', why: `to go, as it ${TERMINATING_BEFORE}`, until }
    : { slot, down: true, state: 'skipped', why: `it ${TERMINATING_BEFORE}, and still is` };
}

function vacant(input: PlannerInput, slot: Slot): SlotState {
  if (wasTerminatingBefore(input.desired.lineage, slot.leaving)) {
    return terminatingBefore(input, slot);
  }
  const place = { slot, down: true };
  const returnsStale = slot.runs !== input.target.key || slot.retires !== undefined;
  if (returnsStale && !input.policy.podsToReplace) {
    const method: Method = {
      kind: 'None',
      why: 'it is missing, and will come back on its old template',
    };
    return { ...place, state: 'stale', method, begun: false, free: true };
  }
  const why = 'to be ready';
  const due = Date.parse(slot.leaving?.metadata.deletionTimestamp ?? '');
  const { creationFailure } = input.layout;
  if (!due) {
    const created = `to be created; its controller says: ${creationFailure}`;
    return { ...place, state: 'moving', why: creationFailure ? created : why, idle: true };
  }
  const until = Math.max(due + 1000, input.retriedAt) + input.timeout;
  if (input.now < until) return { ...place, state: 'moving', why, until };
  const late = formatDuration(input.timeout);
  return {
    ...place,
    state: 'failed',
    why: `is still terminating on node ${slot.node}, ${late} late`,
  };
}

function outdated(input: PlannerInput, place: Place, pod: Pod): SlotState {
  const resizing = recordOf(pod)?.resize?.for === input.target.key;
  const resize = resizing ? resizeStateOf(pod) : ({ kind: 'none' } as const);
  if (resize.kind === 'impossible') return fallBack(input, place, resize.why);
  if (resize.kind === 'running') {
    const until = deadlineOf(input, pod);
    if (input.now < until) return { ...place, state: 'moving', why: 'to be resized', until };
    return fallBack(input, place, `the resize took over ${formatDuration(input.timeout)}`);
  }
  const hook = input.desired.hooks[hookKey('beforeUpdate', pod.metadata.uid)];
  if (typeof hook === 'object') return { ...place, state: 'failed', why: hook.failed };
  const begun = hook !== undefined || resize.kind === 'done' || isDraining(pod);
  const { slot, down } = place;
  const method = input.methodFor(slot, pod);
  return { slot, down, state: 'stale', method, begun, free: isFree(input, pod) };
}

function isFree(input: PlannerInput, pod: Pod): boolean {
  return !hasReadyCondition(pod) || isTakenDown(input, pod);
}

function fallBack(input: PlannerInput, place: Place, why: string, deaf = false): SlotState {
  const { slot } = place;
  if (input.noRecreation) {
    return {
      ...place,
      state: 'failed',
      why: `needs recreation (${why}), but ${input.noRecreation}`,
    };
  }
  const free = slot.pod !== undefined && isFree(input, slot.pod);
  const deafNode = deaf ? slot.node : undefined;
  return {
    ...place,
    state: 'stale',
    method: recreate(why),
    begun: true,
    free,
    fallback: true,
    deafNode,
  };
}
