import { Budget } from './budget.js';
import type { Context } from './context.js';
import { milliseconds } from './duration.js';
import { type Verb, hookKey } from './goal.js';
import { type Method, disrupts } from './method.js';
import type { Pod } from './objects.js';
import { inOrder } from './order.js';
import { hasGate, isDraining } from './pod.js';
import type { Stale, Standing } from './standing.js';
import { partitionOf } from './steps.js';

/** The next thing for a stale pod: a write, its hooks, or a wait of its own. */
export type Move =
  | { kind: 'write'; verb: Verb }
  | { kind: 'hooks' }
  | { kind: 'wait'; why: string; until?: number; idle?: boolean };

export interface Wave {
  picks: { stale: Stale; pod: Pod; move: Move }[];
  /** What keeps the next pod of this step from starting. */
  obstacle?: string;
  /** A pod of this step that cannot be updated at all. */
  impossible?: string;
}

/** Keeps an activity's input small when thousands of pods need only a label. */
const MAX_WAVE = 500;

/** How many more pods the partition lets move. One that Kubernetes moved counts too. */
export function roomOf({ goal, world }: Context, standings: Standing[], budget: Budget): number {
  const behind = standings.filter(
    ({ state, slot }) =>
      state === 'stale' || (state === 'skipped' && slot.runs !== world.target.key),
  );
  const partition = partitionOf(goal.partitions, world.size);
  if (!world.surges) return partition - (world.size - behind.length);
  // In a surge each old pod that goes makes a new one, unless it is the last of its ReplicaSet.
  // So the old pods that are left once there are enough new ones go together if they can.
  const room = partition - (standings.length - behind.length);
  if (partition < world.size || room > 0) return room;
  const settled = !standings.some(({ state }) => state === 'moving');
  const serving = behind.filter(({ state, down }) => state === 'stale' && !down);
  return settled || budget.allows(serving.length) ? behind.length : 0;
}

export function pickWave(context: Context, standings: Standing[]): Wave {
  const wave: Wave = { picks: [] };
  const { mode } = context.goal;
  if (mode === 'stall') return wave;
  const budget = new Budget(context, standings);
  let room = roomOf(context, standings, budget);
  let passedOver: string | undefined;
  let halted = false;
  const failure = context.world.creationFailure;
  for (const stale of inOrder(context, standings)) {
    if (room <= 0 || wave.picks.length >= MAX_WAVE) break;
    if (mode === 'rest' && !stale.begun) continue;
    const { pod, name, node = '' } = stale.slot;
    if (!pod || context.world.nodes.get(node)?.ready === false) {
      passedOver ??= pod
        ? `node ${node} of ${name}, which is not ready (to go on without it, list it in skip)`
        : `${name} to come back${failure ? `; its controller says: ${failure}` : ''}`;
      continue;
    }
    if (stale.method.kind === 'Recreate' && context.noRecreation) {
      wave.impossible = `${name} needs recreation (${stale.method.why}), but ${context.noRecreation}`;
      return wave;
    }
    // A pod that has to wait keeps its place in the step, so that the order holds.
    room--;
    const costs = disrupts(stale.method) || resizes(stale.method);
    if (costs && halted && !stale.free) continue;
    const obstacle = costs ? budget.obstacle(stale, pod) : undefined;
    wave.obstacle ??= obstacle;
    halted ||= obstacle !== undefined && !stale.begun && !stale.free;
    if (obstacle) continue;
    if (costs) budget.take(stale, pod);
    wave.picks.push({ stale, pod, move: moveOf(context, stale, pod) });
  }
  if (room > 0) wave.obstacle ??= passedOver;
  return wave;
}

function resizes(method: Method): boolean {
  return method.kind === 'InPlace' && Object.keys(method.edit.resources).length > 0;
}

function moveOf(context: Context, { method, free, slot }: Stale, pod: Pod): Move {
  const { options, hooks } = context.goal;
  // A pod that is down cannot answer a hook, and waiting for it would block its repair.
  if (disrupts(method) && !free && options.hooks.beforeUpdate.length > 0) {
    const hook = hooks[hookKey('beforeUpdate', pod.metadata.uid)];
    if (hook === undefined) return { kind: 'hooks' };
    if (hook === 'running') return { kind: 'wait', why: 'to pass its beforeUpdate hooks' };
  }
  const gently = resizes(method) && method.kind === 'InPlace' && method.resizeRestarts.length === 0;
  if (disrupts(method) && !gently) {
    if (hasGate(pod.spec) && !free) return { kind: 'write', verb: 'closeGate' };
    const draining = isDraining(pod) && drainOf(context, pod);
    if (draining) return draining;
  }
  if (method.kind === 'Recreate') return { kind: 'write', verb: slot.retires ? 'retire' : 'evict' };
  return { kind: 'write', verb: resizes(method) ? 'resize' : 'patch' };
}

/** It is the node that turns a closed gate into an unready pod, and only then does the drain begin. */
function drainOf({ world, goal, now }: Context, pod: Pod): Move | undefined {
  const { ready, since } = world.seen(pod);
  if (ready) return { kind: 'wait', why: 'to leave its Services', idle: true };
  const until = since + milliseconds(goal.options.drain);
  return now < until
    ? { kind: 'wait', why: `to drain for ${goal.options.drain}`, until }
    : undefined;
}
