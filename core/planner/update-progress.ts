import { KEYS } from '../api/keys.js';
import type { Pod } from '../objects/objects.js';
import {
  conditionOf,
  containersReady,
  gracePeriodMs,
  hasGate,
  isDraining,
  isGateClosed,
  isKeptUnready,
  reportsGeneration,
  startProblemOf,
  statusesOf,
} from '../objects/pod.js';
import { hookKey } from '../progress/hook-calls.js';
import type { FallbackReason } from '../reasons/method.js';
import type { PodFailure, PodProblem, PodWait } from '../reasons/pod.js';
import { wasCreatedDuring } from '../stored/hold.js';
import { recordOf } from '../stored/pod-record.js';
import { type RestartCheck, checkRestart, containerFailureOf } from '../update/restart-check.js';
import type { PlannerInput } from './planner-input.js';

/** What Stayput has to do before a pod's update can go on. */
export type PendingAction = 'openGate' | 'runHooks' | 'readEvents';

/** How far a pod has got since the write that restarted or created it. */
type UpdateProgress =
  | { kind: 'complete' }
  | { kind: 'waiting'; wait: PodWait; until?: number; action?: PendingAction }
  | { kind: 'failed'; failure: PodFailure }
  /** The update in place did not work, so the pod has to be recreated. */
  | { kind: 'fallback'; reason: FallbackReason };

export const READY: PodWait = { kind: 'ready' };

// A pod object never changes, and these checks depend on nothing else.
const finalChecks = new WeakMap<Pod, [string, RestartCheck][]>();

export function restartChecksOf(input: PlannerInput, pod: Pod): [string, RestartCheck][] {
  const known = finalChecks.get(pod);
  if (known) return known;
  const observation = input.cluster.observationOf(pod);
  const names = Object.keys(recordOf(pod)?.containers ?? {});
  const checks = names.map((name): [string, RestartCheck] => [
    name,
    checkRestart(pod, name, observation, input),
  ]);
  if (checks.every(([, check]) => check.kind === 'replaced' && check.provenByPod)) {
    finalChecks.set(pod, checks);
  }
  return checks;
}

/** Whether this rollout, or one that it took over from, restarted or created the pod. */
export function wasUpdatedByRollout({ desired }: PlannerInput, pod: Pod): boolean {
  const record = recordOf(pod);
  return (
    (record?.by === desired.start.id && record.disrupted === true) ||
    wasCreatedDuring(desired.start, pod)
  );
}

/** Whether a patch has yet to take effect. Such a pod is down, whatever it says. */
export function isRestarting(input: PlannerInput, pod: Pod): boolean {
  const record = recordOf(pod);
  if (!record?.containers) return false;
  if (record.by !== input.desired.start.id && input.now > deadlineOf(input, pod)) return false;
  return restartChecksOf(input, pod).some(
    ([, { kind }]) => kind === 'pending' || kind === 'unconfirmed',
  );
}

/** When a ready pod stops counting as down. */
export function availableAt(input: PlannerInput, pod: Pod): number {
  const { ready, since } = input.cluster.observationOf(pod);
  return ready ? since + input.minReadyFor(pod) : Infinity;
}

function updateStartOf(pod: Pod): number {
  const { containers = {}, resize } = recordOf(pod) ?? {};
  const writes = [...Object.values(containers).map(({ at }) => at), resize?.at ?? 0];
  return Math.max(Date.parse(pod.metadata.creationTimestamp) + 1000, ...writes);
}

export function deadlineOf(input: PlannerInput, pod: Pod, from = updateStartOf(pod)): number {
  const { containers = {}, resize } = recordOf(pod) ?? {};
  const stops = Object.keys({ ...containers, ...resize?.restarts }).length;
  return Math.max(from, input.retriedAt) + stops * gracePeriodMs(pod) + input.timeout;
}

export function updateProgressOf(input: PlannerInput, pod: Pod): UpdateProgress {
  const checks = restartChecksOf(input, pod);
  const reverted = checks.find(([, { kind }]) => kind === 'reverted');
  if (reverted) {
    return { kind: 'fallback', reason: { kind: 'imageReverted', container: reverted[0] } };
  }
  const failure = certainFailureOf(input, pod);
  if (failure) return { kind: 'failed', failure };
  return (
    pinProgress(input, pod) ?? restartProgress(input, pod, checks) ?? readinessProgress(input, pod)
  );
}

/** A container that keeps crashing or whose image cannot be pulled, so that waiting is no use. */
export function certainFailureOf(input: PlannerInput, pod: Pod): PodFailure | undefined {
  for (const status of statusesOf(pod)) {
    if (!status.state?.waiting) continue;
    const retried = { at: input.retriedAt, since: updateStartOf(pod) };
    const isNew = !restartChecksOf(input, pod).some(
      ([name, { kind }]) => name === status.name && kind !== 'replaced',
    );
    const failure = containerFailureOf(pod, status, isNew, retried, {
      ...input.cluster.observationOf(pod),
      now: input.now,
    });
    if (failure) return failure;
  }
  return undefined;
}

/** Names one patch of one pod. Before Kubernetes 1.33 a pod has no generation to tell them apart. */
export function patchKey(pod: Pod): string {
  return `${pod.metadata.uid}/${updateStartOf(pod)}`;
}

function restartProgress(
  input: PlannerInput,
  pod: Pod,
  checks: [string, RestartCheck][],
): UpdateProgress | undefined {
  const pending = checks.flatMap(([, check]) => (check.kind === 'pending' ? [check] : []));
  if (pending.length === 0) {
    const ends = checks.flatMap(([, check]) => (check.kind === 'unconfirmed' ? [check.until] : []));
    if (ends.length === 0) return undefined;
    return { kind: 'waiting', wait: { kind: 'restartUnconfirmed' }, until: Math.max(...ends) };
  }
  const until = deadlineOf(input, pod);
  if (input.now < until) return waitForReady(input, pod, until);
  const node = pod.spec.nodeName ?? '';
  if (pending.every(({ observed }) => !observed) && input.cluster.nodes.get(node)?.ready) {
    // The status in which a drained pod's node acknowledges the patch says Ready, and is denied.
    const acted =
      reportsGeneration(pod) && !isKeptUnready(pod)
        ? false
        : input.cluster.actedOnPatch.get(patchKey(pod));
    if (acted === undefined) return { kind: 'waiting', wait: READY, action: 'readEvents' };
    if (!acted) return { kind: 'fallback', reason: { kind: 'patchIgnored', node } };
  }
  return overdue(input, pod, 'notRestarted');
}

function readinessProgress(input: PlannerInput, pod: Pod): UpdateProgress {
  const { ready, since } = input.cluster.observationOf(pod);
  const settled = recordOf(pod)?.settled;
  if (awaitsGate(pod) || isKeptUnready(pod)) {
    return { kind: 'waiting', wait: READY, action: 'openGate' };
  }
  if (!ready || isDraining(pod)) {
    // A pod that turns unready after its update was complete gets a new deadline. A pod that flaps
    // before its update is complete keeps the first one.
    const from =
      input.needsMoreThanReady && !settled
        ? updateStartOf(pod)
        : Math.max(updateStartOf(pod), since);
    const until = deadlineOf(input, pod, from);
    if (input.now >= until) return overdue(input, pod, 'notReady');
    return waitForReady(input, pod, until);
  }
  const until = availableAt(input, pod);
  if (input.now < until) {
    return { kind: 'waiting', wait: { kind: 'minReady', minReady: input.minReadyFor(pod) }, until };
  }
  if (settled || input.desired.options.hooks.afterReady.length === 0) return { kind: 'complete' };
  const hook = input.desired.hooks[hookKey('afterReady', pod.metadata.uid)];
  if (typeof hook === 'object') {
    return { kind: 'failed', failure: { kind: 'hook', message: hook.failed } };
  }
  if (hook === 'passed') return { kind: 'complete' };
  return {
    kind: 'waiting',
    wait: { kind: 'hooks', stage: 'afterReady' },
    action: hook ? undefined : 'runHooks',
  };
}

/** Whether the pod is ready but for a readiness gate that Stayput closed, or has yet to open. */
export function awaitsGate(pod: Pod): boolean {
  const needsOpening = isGateClosed(pod) || !conditionOf(pod, KEYS.gate);
  return hasGate(pod.spec) && needsOpening && containersReady(pod);
}

/** A pinned pod can come back on another node if the pin webhook fails just after the eviction. */
function pinProgress(
  { desired, cluster, retriedAt, now }: PlannerInput,
  pod: Pod,
): UpdateProgress | undefined {
  const { name, creationTimestamp } = pod.metadata;
  const [pinned, node] = [cluster.pins?.[name], pod.spec.nodeName];
  if (desired.pin !== 'Required' || desired.rollingBack || !pinned || !node || pinned === node) {
    return undefined;
  }
  // A timestamp is cut to the second. An `advance` from earlier in that second was not meant for
  // this pod, and must not accept its node.
  const until = Date.parse(creationTimestamp) + 1000;
  if (!wasCreatedDuring(desired.start, pod) || retriedAt >= until) return undefined;
  if (now < until) return { kind: 'waiting', wait: READY, until };
  return { kind: 'failed', failure: { kind: 'wrongNode', node, pinnedTo: pinned } };
}

/** What is wrong with a pod that is down, as far as it or its node shows. */
export function problemOf({ cluster, desired }: PlannerInput, pod: Pod): PodProblem | undefined {
  const node = pod.spec.nodeName;
  if (node && cluster.nodes.get(node)?.ready === false) return { kind: 'nodeNotReady', node };
  const pinned = pod.metadata.annotations?.[KEYS.pinnedTo];
  const problem = startProblemOf(pod);
  if (node || !pinned || !problem || desired.pin !== 'Required') return problem;
  return { kind: 'pinned', problem, node: pinned, target: desired.target, pod: pod.metadata.name };
}

function waitForReady(input: PlannerInput, pod: Pod, until: number): UpdateProgress {
  const problem = problemOf(input, pod);
  return { kind: 'waiting', wait: problem ? { kind: 'ready', problem } : READY, until };
}

function overdue(input: PlannerInput, pod: Pod, kind: 'notRestarted' | 'notReady'): UpdateProgress {
  const failure = { kind, timeout: input.timeout, problem: problemOf(input, pod) };
  return { kind: 'failed', failure };
}
