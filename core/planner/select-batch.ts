import type { HookStage } from '../api/status.js';
import { partitionOf } from '../api/steps.js';
import type { Pod } from '../objects/objects.js';
import {
  BEFORE_ROLLOUT_KEY,
  type HookCall,
  type HookState,
  hookKey,
  hooksOf,
} from '../progress/hook-calls.js';
import type { Verb } from '../progress/reconcile-result.js';
import type { PodFailure, PodWait } from '../reasons/pod.js';
import type { StartWait, WaitReason } from '../reasons/wait.js';
import { recordOf } from '../stored/pod-record.js';
import { disrupts, resizes } from '../update/method.js';
import { Budget } from './budget.js';
import type { PodWrite } from './decision.js';
import { drainStepOf, restartsRightAfterDrain } from './drain.js';
import { type Question, verdictOn } from './members.js';
import { inOrder } from './order.js';
import type { PlannerInput } from './planner-input.js';
import { predecessorWaitOf } from './predecessors.js';
import type { OutdatedSlot, SlotState } from './slot-state.js';
import { availableAt } from './update-progress.js';

/** What comes next for a selected pod. */
type PodStep =
  | { kind: 'write'; verb: Verb }
  | { kind: 'hooks'; stage: HookStage; successor?: HookCall['successor'] }
  | { kind: 'wait'; wait: PodWait; until?: number; blocked?: boolean };

export interface Batch {
  selected: { outdated: OutdatedSlot; pod: Pod; step: PodStep }[];
  /** What keeps the next pod of this step from starting. */
  obstacle?: WaitReason;
  /** What the pods must be asked before the next can start. */
  question?: Question;
  /** A pod of this step that cannot be updated at all. */
  impossible?: { pod: string; failure: PodFailure };
}

/** Keeps an activity's input small when thousands of pods need only a label. */
const MAX_BATCH = 500;
/** A kubelet looks for volumes to refresh every 100 ms, and shows nowhere that it is done. */
export const REFRESH_TAKES_MS = 2000;

/** How many more pods the partition lets be updated. One that Kubernetes replaced counts too. */
function roomInPartition(
  { desired, target, layout }: PlannerInput,
  slotStates: SlotState[],
  budget: Budget,
): number {
  const notUpdated = slotStates.filter(
    ({ state, slot }) => state === 'outdated' || (state === 'skipped' && slot.runs !== target.key),
  );
  const partition = partitionOf(desired.partitions, layout.size);
  if (!layout.surges || layout.scalesReplicaSets) {
    return partition - (layout.size - notUpdated.length);
  }
  // In a surge each old pod that goes makes a new one, unless it is the last of its ReplicaSet.
  // So once there are enough new pods, the remaining old ones are removed together if possible.
  const room = partition - (slotStates.length - notUpdated.length);
  if (partition < layout.size || room > 0) return room;
  const noneUpdating = !slotStates.some(({ state }) => state === 'updating');
  const serving = notUpdated.filter(({ state, down }) => state === 'outdated' && !down);
  return noneUpdating || budget.allows(serving.length) ? notUpdated.length : 0;
}

/** `freed`: for a look ahead, how many more pods each PodDisruptionBudget will allow by then. */
export function selectBatch(input: PlannerInput, slotStates: SlotState[], freed = 0): Batch {
  const batch: Batch = { selected: [] };
  const { mode } = input.desired;
  if (mode === 'stall') return batch;
  const budget = new Budget(input, slotStates, freed);
  let room = roomInPartition(input, slotStates, budget);
  let unreachable: WaitReason | undefined;
  let isBlocked = false;
  let firstDown: OutdatedSlot | undefined;
  const { creationFailure } = input.layout;
  const ban = input.recreationBan;
  for (const outdated of inOrder(input, slotStates)) {
    if (room <= 0 || batch.selected.length >= MAX_BATCH) break;
    const { method, started, alreadyDown } = outdated;
    if (mode === 'rest' && !started) continue;
    const startWait = input.operatorWait ?? startWaitFor(input, outdated);
    if (startWait) {
      batch.obstacle ??= startWait;
      break;
    }
    const { pod, name, node = '', successor } = outdated.slot;
    if (!pod || (input.cluster.nodes.get(node)?.ready === false && !input.givesUpDeadNodes)) {
      unreachable ??= pod
        ? { kind: 'nodeNotReady', pod: name, node }
        : { kind: 'podMissing', pod: name, creationFailure };
      continue;
    }
    if (method.kind === 'Recreate' && ban) {
      const failure: PodFailure = { kind: 'recreationBanned', reason: method.reason, ban };
      batch.impossible = { pod: name, failure };
      return batch;
    }
    if (successor && !alreadyDown && !isAvailable(input, successor.pod)) {
      unreachable ??= { kind: 'surgePod' };
      continue;
    }
    // A pod that has to wait still uses up room in the step, so that no later pod overtakes it.
    room--;
    const usesBudget = disrupts(method) || resizes(method);
    if (usesBudget && isBlocked && !alreadyDown) continue;
    const obstacle = usesBudget ? budget.obstacle(outdated, pod) : undefined;
    batch.obstacle ??= obstacle;
    isBlocked ||= obstacle !== undefined && !started && !alreadyDown;
    if (obstacle) continue;
    const opening = beforeRollout(input);
    if (typeof opening === 'object') {
      batch.impossible = { pod: 'it', failure: { kind: 'hook', message: opening.failed } };
      return batch;
    }
    if (opening !== 'passed') {
      const stage = 'beforeRollout';
      const step: PodStep = opening
        ? { kind: 'wait', wait: { kind: 'hooks', stage } }
        : { kind: 'hooks', stage };
      return { selected: [{ outdated, pod, step }] };
    }
    const verdict = disrupts(method)
      ? verdictOn(input, slotStates, { ...outdated, pod, by: 'rollout' }, firstDown)
      : undefined;
    if (verdict?.kind === 'wait') {
      batch.obstacle ??= { kind: 'members', wait: verdict.reason };
      batch.question ??= verdict.question;
      isBlocked = true;
      continue;
    }
    if (usesBudget) budget.take(outdated, pod);
    if (disrupts(method)) firstDown ??= outdated;
    const step: PodStep =
      verdict?.kind === 'handOver'
        ? { kind: 'hooks', stage: 'handOver', successor: verdict.successor }
        : nextStep(input, outdated, pod);
    batch.selected.push({ outdated, pod, step });
  }
  if (room > 0) batch.obstacle ??= unreachable;
  return batch;
}

export function writesOf(input: PlannerInput, { selected }: Batch): PodWrite[] {
  return selected.flatMap(({ outdated, pod, step }) => {
    if (step.kind !== 'write') return [];
    const { verb } = step;
    const isPatchNext =
      verb === 'closeGate' && restartsRightAfterDrain(input, outdated.method, pod);
    return {
      verb,
      followedBy: isPatchNext ? 'patch' : undefined,
      slot: outdated.slot,
      pod,
      outdated,
    };
  });
}

/**
 * These hooks run just before the first pod, so that a backup is not taken days before a window
 * opens.
 */
function beforeRollout({ desired }: PlannerInput): HookState | undefined {
  const isNeeded = hooksOf(desired.options, 'beforeRollout').length > 0 && !desired.rollingBack;
  return isNeeded ? desired.hooks[BEFORE_ROLLOUT_KEY] : 'passed';
}

function isAvailable(input: PlannerInput, pod: Pod | undefined): boolean {
  return pod !== undefined && availableAt(input, pod) <= input.now;
}

function nextStep(input: PlannerInput, outdated: OutdatedSlot, pod: Pod): PodStep {
  const { method, alreadyDown, slot } = outdated;
  const { options, hooks } = input.desired;
  const refreshing = refreshStepOf(input, outdated, pod);
  if (refreshing) return refreshing;
  // A pod that is down cannot answer a hook, and waiting for it would block its repair.
  if (disrupts(method) && !alreadyDown && options.hooks.beforeUpdate.length > 0) {
    const hook = hooks[hookKey('beforeUpdate', pod.metadata.uid)];
    if (hook === undefined) return { kind: 'hooks', stage: 'beforeUpdate' };
    if (hook === 'running') {
      return { kind: 'wait', wait: { kind: 'hooks', stage: 'beforeUpdate' } };
    }
  }
  // A resize that restarts nothing comes first, and needs no drain.
  const liveResize =
    resizes(method) && method.kind === 'InPlace' && method.resizeRestarts.length === 0;
  const draining = disrupts(method) && !liveResize && drainStepOf(input, outdated, pod);
  if (draining) return draining;
  if (method.kind === 'Recreate') {
    return { kind: 'write', verb: slot.surgeReason ? 'retire' : 'evict' };
  }
  return { kind: 'write', verb: resizes(method) ? 'resize' : 'patch' };
}

/** A kubelet does not hold a restart back until it has refreshed the pod's mounted config. */
function refreshStepOf(
  input: PlannerInput,
  { method }: OutdatedSlot,
  pod: Pod,
): PodStep | undefined {
  if (method.kind !== 'InPlace' || !method.needsFreshFiles) return undefined;
  const { refreshed, by } = recordOf(pod) ?? {};
  const isRefreshed = refreshed?.for === input.target.key && by === input.desired.start.id;
  if (!isRefreshed) return { kind: 'write', verb: 'refresh' };
  const until = refreshed.at + REFRESH_TAKES_MS;
  return input.now < until ? { kind: 'wait', wait: { kind: 'freshFiles' }, until } : undefined;
}

/** A pod that an earlier, failed release has left down is repaired outside the windows too. */
function startWaitFor(
  input: PlannerInput,
  { started, alreadyDown, slot }: OutdatedSlot,
): StartWait | undefined {
  if (started) return undefined;
  const { startWait, hold } = input;
  const isRepair =
    startWait?.kind === 'window' && alreadyDown && hold?.abandoned.includes(slot.runs ?? '');
  return isRepair ? predecessorWaitOf(input.cluster, input.desired) : startWait;
}
