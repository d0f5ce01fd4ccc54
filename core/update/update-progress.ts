import { formatDuration } from '../api/duration.js';
import { commandLineName } from '../api/target.js';
import type { Pod } from '../kube/objects.js';
import {
  conditionOf,
  containersReady,
  gracePeriodMs,
  hasGate,
  isDraining,
  reportsGeneration,
  startProblemOf,
  statusesOf,
} from '../kube/pod.js';
import type { PlannerInput } from '../planner/planner-input.js';
import { hookKey } from '../progress/hook-calls.js';
import { wasCreatedDuring } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import { recordOf } from '../stored/pod-record.js';
import { type RestartCheck, checkRestart, containerFailureOf } from './restart-check.js';

/** How far a pod has got since the write that restarted or created it. */
export type UpdateProgress =
  | { kind: 'landed' }
  | { kind: 'flying'; why: string; until?: number; needs?: 'openGate' | 'afterReady' | 'events' }
  | { kind: 'failed'; why: string }
  | { kind: 'fallback'; why: string; deaf: boolean };

// A pod object never changes, and a lasting proof rests neither on the clock nor on watching.
const proven = new WeakMap<Pod, [string, RestartCheck][]>();

export function restartChecksOf(input: PlannerInput, pod: Pod): [string, RestartCheck][] {
  const known = proven.get(pod);
  if (known) return known;
  const seen = input.cluster.observationOf(pod);
  const names = Object.keys(recordOf(pod)?.containers ?? {});
  const checks = names.map((name): [string, RestartCheck] => [
    name,
    checkRestart(pod, name, seen, input),
  ]);
  if (checks.every(([, check]) => check.kind === 'replaced' && check.lasting))
    proven.set(pod, checks);
  return checks;
}

/** Whether this lineage restarted or created the pod, and so answers for it. */
export function wasUpdatedByRollout({ desired }: PlannerInput, pod: Pod): boolean {
  const record = recordOf(pod);
  return (
    (record?.by === desired.lineage.id && record.disrupted === true) ||
    wasCreatedDuring(desired.lineage, pod)
  );
}

/** Whether a patch has yet to take effect. Such a pod is down, whatever it says. */
export function isRestarting(input: PlannerInput, pod: Pod): boolean {
  const record = recordOf(pod);
  if (!record?.containers) return false;
  if (record.by !== input.desired.lineage.id && input.now > deadlineOf(input, pod)) return false;
  return restartChecksOf(input, pod).some(
    ([, { kind }]) => kind === 'pending' || kind === 'likely',
  );
}

/** When a ready pod stops counting as down. */
export function availableAt(input: PlannerInput, pod: Pod): number {
  const { ready, since } = input.cluster.observationOf(pod);
  return ready ? since + input.minReadyFor(pod) : Infinity;
}

function startOf(pod: Pod): number {
  const { containers = {}, resize } = recordOf(pod) ?? {};
  const writes = [...Object.values(containers).map(({ at }) => at), resize?.at ?? 0];
  return Math.max(Date.parse(pod.metadata.creationTimestamp) + 1000, ...writes);
}

export function deadlineOf(input: PlannerInput, pod: Pod, from = startOf(pod)): number {
  const { containers = {}, resize } = recordOf(pod) ?? {};
  const stops = Object.keys({ ...containers, ...resize?.restarts }).length;
  return Math.max(from, input.retriedAt) + stops * gracePeriodMs(pod) + input.timeout;
}

export function updateProgressOf(input: PlannerInput, pod: Pod): UpdateProgress {
  const checks = restartChecksOf(input, pod);
  const undone = checks.find(([, { kind }]) => kind === 'undone');
  if (undone)
    return { kind: 'fallback', why: `the new image of ${undone[0]} was undone`, deaf: false };
  for (const status of statusesOf(pod)) {
    if (!status.state?.waiting) continue;
    const retried = { at: input.retriedAt, since: startOf(pod) };
    const isNew = !checks.some(([name, { kind }]) => name === status.name && kind !== 'replaced');
    const why = containerFailureOf(pod, status, isNew, retried, {
      ...input.cluster.observationOf(pod),
      now: input.now,
    });
    if (why) return { kind: 'failed', why };
  }
  return misplacement(input, pod) ?? restart(input, pod, checks) ?? readiness(input, pod);
}

/** Names one patch of one pod. Before Kubernetes 1.33 a pod has no generation to tell them apart. */
export function patchKey(pod: Pod): string {
  return `${pod.metadata.uid}/${startOf(pod)}`;
}

const READY = 'to be ready';

function restart(
  input: PlannerInput,
  pod: Pod,
  checks: [string, RestartCheck][],
): UpdateProgress | undefined {
  const pending = checks.flatMap(([, check]) => (check.kind === 'pending' ? [check] : []));
  if (pending.length === 0) {
    const ends = checks.flatMap(([, check]) => (check.kind === 'likely' ? [check.until] : []));
    const why = 'to keep running, since its digest cannot show that it is the new container';
    return ends.length > 0 ? { kind: 'flying', why, until: Math.max(...ends) } : undefined;
  }
  const until = deadlineOf(input, pod);
  if (input.now < until) return { kind: 'flying', why: withTrouble(input, pod, READY), until };
  const node = pod.spec.nodeName ?? '';
  if (pending.every(({ noticed }) => !noticed) && input.cluster.nodes.get(node)?.ready) {
    const acted = reportsGeneration(pod) ? false : input.cluster.actedOnPatch.get(patchKey(pod));
    if (acted === undefined) return { kind: 'flying', why: READY, needs: 'events' };
    if (!acted)
      return { kind: 'fallback', why: `node ${node} never acted on the patch`, deaf: true };
  }
  return overdue(input, pod, 'has not restarted');
}

function readiness(input: PlannerInput, pod: Pod): UpdateProgress {
  const { ready, since } = input.cluster.observationOf(pod);
  const settled = recordOf(pod)?.settled;
  if (awaitsGate(pod)) return { kind: 'flying', why: READY, needs: 'openGate' };
  if (!ready || isDraining(pod)) {
    // A pod that had landed gets a new deadline. One that keeps flapping does not.
    const from = input.verifies && !settled ? startOf(pod) : Math.max(startOf(pod), since);
    const until = deadlineOf(input, pod, from);
    if (input.now >= until) return overdue(input, pod, 'is not ready');
    return { kind: 'flying', why: withTrouble(input, pod, READY), until };
  }
  const until = availableAt(input, pod);
  if (input.now < until) {
    const why = `to stay ready for ${formatDuration(input.minReadyFor(pod))}`;
    return { kind: 'flying', why, until };
  }
  if (settled || input.desired.options.hooks.afterReady.length === 0) return { kind: 'landed' };
  const hook = input.desired.hooks[hookKey('afterReady', pod.metadata.uid)];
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
function misplacement(
  { desired, cluster, retriedAt, now }: PlannerInput,
  pod: Pod,
): UpdateProgress | undefined {
  const { name, creationTimestamp } = pod.metadata;
  const [pinned, node] = [cluster.pins?.[name], pod.spec.nodeName];
  if (desired.pin !== 'Required' || desired.rollingBack || !pinned || !node || pinned === node)
    return undefined;
  // Timestamps are cut to the second, and an advance from before the pod must not accept it.
  const until = Date.parse(creationTimestamp) + 1000;
  if (!wasCreatedDuring(desired.lineage, pod) || retriedAt >= until) return undefined;
  if (now < until) return { kind: 'flying', why: 'to be ready', until };
  return { kind: 'failed', why: `came back on node ${node}, although it is pinned to ${pinned}` };
}

/** What is wrong with a pod that is down, as far as it or its node shows. */
export function problemOf({ cluster, desired }: PlannerInput, pod: Pod): string | undefined {
  const node = pod.spec.nodeName;
  if (node && cluster.nodes.get(node)?.ready === false)
    return `is on node ${node}, which is not ready`;
  const pinned = pod.metadata.annotations?.[KEYS.pinnedTo];
  const trouble = startProblemOf(pod);
  if (node || !pinned || !trouble || desired.pin !== 'Required') return trouble;
  const free = `stayput unpin ${commandLineName(desired.target)} ${pod.metadata.name}`;
  return `is pinned to node ${pinned} and ${trouble} Make room there, or: ${free}`;
}

function withTrouble(input: PlannerInput, pod: Pod, why: string): string {
  const problem = problemOf(input, pod);
  return problem ? `${why}; it ${problem}` : why;
}

function overdue(input: PlannerInput, pod: Pod, what: string): UpdateProgress {
  return {
    kind: 'failed',
    why: withTrouble(input, pod, `${what} after ${formatDuration(input.timeout)}`),
  };
}
