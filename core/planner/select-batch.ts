import { milliseconds } from '../api/duration.js';
import type { Pod } from '../kube/objects.js';
import { hasGate, isDraining } from '../kube/pod.js';
import { hookKey } from '../progress/hook-calls.js';
import type { Verb } from '../progress/reconcile-result.js';
import { partitionOf } from '../progress/steps.js';
import { type Method, disrupts } from '../update/method.js';
import { Budget } from './budget.js';
import { inOrder } from './order.js';
import type { PlannerInput } from './planner-input.js';
import type { OutdatedSlot, SlotState } from './slot-state.js';

/** The next thing for a stale pod: a write, its hooks, or a wait of its own. */
export type NextPodStep =
  | { kind: 'write'; verb: Verb }
  | { kind: 'hooks' }
  | { kind: 'wait'; why: string; until?: number; idle?: boolean };

export interface Batch {
  selected: { outdated: OutdatedSlot; pod: Pod; move: NextPodStep }[];
  /** What keeps the next pod of this step from starting. */
  obstacle?: string;
  /** A pod of this step that cannot be updated at all. */
  impossible?: string;
}

/** Keeps an activity's input small when thousands of pods need only a label. */
const MAX_WAVE = 500;

/** How many more pods the partition lets move. One that Kubernetes moved counts too. */
export function roomInPartition(
  { desired, target, layout }: PlannerInput,
  slotStates: SlotState[],
  budget: Budget,
): number {
  const behind = slotStates.filter(
    ({ state, slot }) => state === 'stale' || (state === 'skipped' && slot.runs !== target.key),
  );
  const partition = partitionOf(desired.partitions, layout.size);
  if (!layout.surges) return partition - (layout.size - behind.length);
  // In a surge each old pod that goes makes a new one, unless it is the last of its ReplicaSet.
  // So the old pods that are left once there are enough new ones go together if they can.
  const room = partition - (slotStates.length - behind.length);
  if (partition < layout.size || room > 0) return room;
  const settled = !slotStates.some(({ state }) => state === 'moving');
  const serving = behind.filter(({ state, down }) => state === 'stale' && !down);
  return settled || budget.allows(serving.length) ? behind.length : 0;
}

export function selectBatch(input: PlannerInput, slotStates: SlotState[]): Batch {
  const batch: Batch = { selected: [] };
  const { mode } = input.desired;
  if (mode === 'stall') return batch;
  const budget = new Budget(input, slotStates);
  let room = roomInPartition(input, slotStates, budget);
  let passedOver: string | undefined;
  let halted = false;
  const failure = input.layout.creationFailure;
  for (const outdated of inOrder(input, slotStates)) {
    if (room <= 0 || batch.selected.length >= MAX_WAVE) break;
    if (mode === 'rest' && !outdated.begun) continue;
    const { pod, name, node = '' } = outdated.slot;
    if (!pod || input.cluster.nodes.get(node)?.ready === false) {
      passedOver ??= pod
        ? `node ${node} of ${name}, which is not ready (to go on without it, list it in skip)`
        : `${name} to come back${failure ? `; its controller says: ${failure}` : ''}`;
      continue;
    }
    if (outdated.method.kind === 'Recreate' && input.noRecreation) {
      batch.impossible = `${name} needs recreation (${outdated.method.why}), but ${input.noRecreation}`;
      return batch;
    }
    // A pod that has to wait keeps its place in the step, so that the order holds.
    room--;
    const costs = disrupts(outdated.method) || resizes(outdated.method);
    if (costs && halted && !outdated.free) continue;
    const obstacle = costs ? budget.obstacle(outdated, pod) : undefined;
    batch.obstacle ??= obstacle;
    halted ||= obstacle !== undefined && !outdated.begun && !outdated.free;
    if (obstacle) continue;
    if (costs) budget.take(outdated, pod);
    batch.selected.push({ outdated, pod, move: moveOf(input, outdated, pod) });
  }
  if (room > 0) batch.obstacle ??= passedOver;
  return batch;
}

function resizes(method: Method): boolean {
  return method.kind === 'InPlace' && Object.keys(method.edit.resources).length > 0;
}

function moveOf(input: PlannerInput, { method, free, slot }: OutdatedSlot, pod: Pod): NextPodStep {
  const { options, hooks } = input.desired;
  // A pod that is down cannot answer a hook, and waiting for it would block its repair.
  if (disrupts(method) && !free && options.hooks.beforeUpdate.length > 0) {
    const hook = hooks[hookKey('beforeUpdate', pod.metadata.uid)];
    if (hook === undefined) return { kind: 'hooks' };
    if (hook === 'running') return { kind: 'wait', why: 'to pass its beforeUpdate hooks' };
  }
  const gently = resizes(method) && method.kind === 'InPlace' && method.resizeRestarts.length === 0;
  if (disrupts(method) && !gently) {
    if (hasGate(pod.spec) && !free) return { kind: 'write', verb: 'closeGate' };
    const draining = isDraining(pod) && drainOf(input, pod);
    if (draining) return draining;
  }
  if (method.kind === 'Recreate') return { kind: 'write', verb: slot.retires ? 'retire' : 'evict' };
  return { kind: 'write', verb: resizes(method) ? 'resize' : 'patch' };
}

/** It is the node that turns a closed gate into an unready pod, and only then does the drain begin. */
function drainOf({ cluster, desired, now }: PlannerInput, pod: Pod): NextPodStep | undefined {
  const { ready, since } = cluster.observationOf(pod);
  if (ready) return { kind: 'wait', why: 'to leave its Services', idle: true };
  const until = since + milliseconds(desired.options.drain);
  return now < until
    ? { kind: 'wait', why: `to drain for ${desired.options.drain}`, until }
    : undefined;
}
