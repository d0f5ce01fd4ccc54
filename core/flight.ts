import type { Context } from './context.js';
import { formatDuration } from './duration.js';
import { hookKey } from './goal.js';
import { isBornIn } from './hold.js';
import { KEYS } from './keys.js';
import type { Pod } from './objects.js';
import { conditionOf, containersReady, graceOf, hasGate, isDraining } from './pod.js';
import { reportsGeneration, statusesOf, troubleOf } from './pod.js';
import { recordOf } from './record.js';
import { type Proof, failureOf, proofOf } from './restart.js';
import { spell } from './target.js';

/** How far a pod has got since the write that restarted or created it. */
export type Flight =
  | { kind: 'landed' }
  | { kind: 'flying'; why: string; until?: number; needs?: 'openGate' | 'afterReady' | 'events' }
  | { kind: 'failed'; why: string }
  | { kind: 'fallback'; why: string; deaf: boolean };

// A pod object never changes, and a lasting proof rests neither on the clock nor on watching.
const proven = new WeakMap<Pod, [string, Proof][]>();

export function proofsOf(context: Context, pod: Pod): [string, Proof][] {
  const known = proven.get(pod);
  if (known) return known;
  const seen = context.world.seen(pod);
  const names = Object.keys(recordOf(pod)?.containers ?? {});
  const proofs = names.map((name): [string, Proof] => [name, proofOf(pod, name, seen, context)]);
  if (proofs.every(([, proof]) => proof.kind === 'replaced' && proof.lasting))
    proven.set(pod, proofs);
  return proofs;
}

/** Whether this lineage restarted or created the pod, and so answers for it. */
export function isOurs({ goal }: Context, pod: Pod): boolean {
  const record = recordOf(pod);
  return (
    (record?.by === goal.lineage.id && record.disrupted === true) || isBornIn(goal.lineage, pod)
  );
}

/** Whether a patch has yet to take effect. Such a pod is down, whatever it says. */
export function isRestarting(context: Context, pod: Pod): boolean {
  const record = recordOf(pod);
  if (!record?.containers) return false;
  if (record.by !== context.goal.lineage.id && context.now > deadlineOf(context, pod)) return false;
  return proofsOf(context, pod).some(([, { kind }]) => kind === 'pending' || kind === 'likely');
}

/** When a ready pod stops counting as down. */
export function matureAt(context: Context, pod: Pod): number {
  const { ready, since } = context.world.seen(pod);
  return ready ? since + context.minReadyFor(pod) : Infinity;
}

function startOf(pod: Pod): number {
  const { containers = {}, resize } = recordOf(pod) ?? {};
  const writes = [...Object.values(containers).map(({ at }) => at), resize?.at ?? 0];
  return Math.max(Date.parse(pod.metadata.creationTimestamp) + 1000, ...writes);
}

export function deadlineOf(context: Context, pod: Pod, from = startOf(pod)): number {
  const { containers = {}, resize } = recordOf(pod) ?? {};
  const stops = Object.keys({ ...containers, ...resize?.restarts }).length;
  return Math.max(from, context.retriedAt) + stops * graceOf(pod) + context.timeout;
}

export function flightOf(context: Context, pod: Pod): Flight {
  const proofs = proofsOf(context, pod);
  const undone = proofs.find(([, { kind }]) => kind === 'undone');
  if (undone)
    return { kind: 'fallback', why: `the new image of ${undone[0]} was undone`, deaf: false };
  for (const status of statusesOf(pod)) {
    if (!status.state?.waiting) continue;
    const retried = { at: context.retriedAt, since: startOf(pod) };
    const isNew = !proofs.some(([name, { kind }]) => name === status.name && kind !== 'replaced');
    const why = failureOf(pod, status, isNew, retried, {
      ...context.world.seen(pod),
      now: context.now,
    });
    if (why) return { kind: 'failed', why };
  }
  return misplacement(context, pod) ?? restart(context, pod, proofs) ?? readiness(context, pod);
}

/** Names one patch of one pod. Before Kubernetes 1.33 a pod has no generation to tell them apart. */
export function actedKey(pod: Pod): string {
  return `${pod.metadata.uid}/${startOf(pod)}`;
}

const READY = 'to be ready';

function restart(context: Context, pod: Pod, proofs: [string, Proof][]): Flight | undefined {
  const pending = proofs.flatMap(([, proof]) => (proof.kind === 'pending' ? [proof] : []));
  if (pending.length === 0) {
    const ends = proofs.flatMap(([, proof]) => (proof.kind === 'likely' ? [proof.until] : []));
    const why = 'to keep running, since its digest cannot show that it is the new container';
    return ends.length > 0 ? { kind: 'flying', why, until: Math.max(...ends) } : undefined;
  }
  const until = deadlineOf(context, pod);
  if (context.now < until) return { kind: 'flying', why: withTrouble(context, pod, READY), until };
  const node = pod.spec.nodeName ?? '';
  if (pending.every(({ noticed }) => !noticed) && context.world.nodes.get(node)?.ready) {
    const acted = reportsGeneration(pod) ? false : context.world.acted.get(actedKey(pod));
    if (acted === undefined) return { kind: 'flying', why: READY, needs: 'events' };
    if (!acted)
      return { kind: 'fallback', why: `node ${node} never acted on the patch`, deaf: true };
  }
  return overdue(context, pod, 'has not restarted');
}

function readiness(context: Context, pod: Pod): Flight {
  const { ready, since } = context.world.seen(pod);
  const settled = recordOf(pod)?.settled;
  if (awaitsGate(pod)) return { kind: 'flying', why: READY, needs: 'openGate' };
  if (!ready || isDraining(pod)) {
    // A pod that had landed gets a new deadline. One that keeps flapping does not.
    const from = context.verifies && !settled ? startOf(pod) : Math.max(startOf(pod), since);
    const until = deadlineOf(context, pod, from);
    if (context.now >= until) return overdue(context, pod, 'is not ready');
    return { kind: 'flying', why: withTrouble(context, pod, READY), until };
  }
  const until = matureAt(context, pod);
  if (context.now < until) {
    const why = `to stay ready for ${formatDuration(context.minReadyFor(pod))}`;
    return { kind: 'flying', why, until };
  }
  if (settled || context.goal.options.hooks.afterReady.length === 0) return { kind: 'landed' };
  const hook = context.goal.hooks[hookKey('afterReady', pod.metadata.uid)];
  if (typeof hook === 'object') return { kind: 'failed', why: hook.failed };
  if (hook === 'passed') return { kind: 'landed' };
  return {
    kind: 'flying',
    why: 'to pass its afterReady hooks',
    needs: hook ? undefined : 'afterReady',
  };
}

/** The gate is Stayput's to open: it closed it, or the pod is new. */
export function awaitsGate(pod: Pod): boolean {
  const ours = isDraining(pod) || !conditionOf(pod, KEYS.gate);
  return hasGate(pod.spec) && ours && containersReady(pod);
}

/** The webhook can fail between the check before an eviction and the new pod's admission. */
function misplacement({ goal, world, retriedAt, now }: Context, pod: Pod): Flight | undefined {
  const { name, creationTimestamp } = pod.metadata;
  const [pinned, node] = [world.pins[name], pod.spec.nodeName];
  if (goal.pin !== 'Required' || goal.rollingBack || !pinned || !node || pinned === node)
    return undefined;
  // Timestamps are cut to the second, and an advance from before the pod must not accept it.
  const until = Date.parse(creationTimestamp) + 1000;
  if (!isBornIn(goal.lineage, pod) || retriedAt >= until) return undefined;
  if (now < until) return { kind: 'flying', why: 'to be ready', until };
  return { kind: 'failed', why: `came back on node ${node}, although it is pinned to ${pinned}` };
}

/** What is wrong with a pod that is down, as far as it or its node shows. */
export function ailmentOf({ world, goal }: Context, pod: Pod): string | undefined {
  const node = pod.spec.nodeName;
  if (node && world.nodes.get(node)?.ready === false)
    return `is on node ${node}, which is not ready`;
  const pinned = pod.metadata.annotations?.[KEYS.pinnedTo];
  const trouble = troubleOf(pod);
  if (node || !pinned || !trouble || goal.pin !== 'Required') return trouble;
  const free = `stayput unpin ${spell(goal.target)} ${pod.metadata.name}`;
  return `is pinned to node ${pinned} and ${trouble} Make room there, or: ${free}`;
}

function withTrouble(context: Context, pod: Pod, why: string): string {
  const ailment = ailmentOf(context, pod);
  return ailment ? `${why}; it ${ailment}` : why;
}

function overdue(context: Context, pod: Pod, what: string): Flight {
  return {
    kind: 'failed',
    why: withTrouble(context, pod, `${what} after ${formatDuration(context.timeout)}`),
  };
}
