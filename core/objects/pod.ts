import { KEYS } from '../api/keys.js';
import { shorten } from '../api/text.js';
import type { ContainerStatus, KubeObject, Pod } from './objects.js';
import { longRunningContainers } from './template.js';

type Condition = NonNullable<NonNullable<Pod['status']>['conditions']>[number];

/** The reason on a gate that Stayput has closed. */
export const DRAINING = 'Draining';

export function conditionOf(pod: Pod, type: string): Condition | undefined {
  return pod.status?.conditions?.find((condition) => condition.type === type);
}

export function statusesOf(pod: Pod): ContainerStatus[] {
  const { initContainerStatuses: first, containerStatuses: rest = [] } = pod.status ?? {};
  return first ? first.concat(rest) : rest;
}

export function statusOf(pod: Pod, container: string): ContainerStatus | undefined {
  return statusesOf(pod).find(({ name }) => name === container);
}

/** Just after a patch, this condition is still about the old containers. */
export function hasReadyCondition(pod: Pod): boolean {
  return conditionOf(pod, 'Ready')?.status === 'True';
}

export function containersReady(pod: Pod): boolean {
  return longRunningContainers(pod.spec).every(({ name }) => statusOf(pod, name)?.ready);
}

export function isLeaving(pod: Pod): boolean {
  const phase = pod.status?.phase;
  return Boolean(pod.metadata.deletionTimestamp) || phase === 'Failed' || phase === 'Succeeded';
}

/**
 * Whether the kubelet reports which generation it has seen. The scheduler also sets
 * `status.observedGeneration`, so only the one in the Ready condition proves it.
 */
export function reportsGeneration(pod: Pod): boolean {
  return conditionOf(pod, 'Ready')?.observedGeneration !== undefined;
}

export function hasGate(spec: Pod['spec'] | undefined): boolean {
  return spec?.readinessGates?.some(({ conditionType }) => conditionType === KEYS.gate) ?? false;
}

/** Whether the condition `stayput.dev/draining` lists this container. */
export function isListedAsDraining(pod: Pod, containerId: string | undefined): boolean {
  const listed = conditionOf(pod, KEYS.draining)?.message;
  return !!containerId && listed?.includes(containerId) === true;
}

export function showsDrainedContainer(pod: Pod): boolean {
  return (
    !!conditionOf(pod, KEYS.draining) &&
    statusesOf(pod).some(({ containerID }) => isListedAsDraining(pod, containerID))
  );
}

/** Stayput has written the pod unready, and its node has not undone that. */
export function isKeptUnready(pod: Pod): boolean {
  return showsDrainedContainer(pod) && !hasReadyCondition(pod);
}

/** Stayput has taken the pod out of its Services, in either way. */
export function isDraining(pod: Pod): boolean {
  return isGateClosed(pod) || isKeptUnready(pod);
}

export function isGateClosed(pod: Pod): boolean {
  const gate = conditionOf(pod, KEYS.gate);
  return gate?.status === 'False' && gate.reason === DRAINING;
}

/** Whether the guard lets its controller delete it. */
export function isRemovable(pod: Pod): boolean {
  return pod.metadata.annotations?.[KEYS.removable] !== undefined;
}

export function gracePeriodMs(pod: Pod): number {
  return (pod.spec.terminationGracePeriodSeconds ?? 30) * 1000;
}

/** A write that was planned under one token is skipped once the object has another. */
export function fencingTokenOf(object: KubeObject): string {
  return object.metadata.annotations?.[KEYS.stamp] ?? '';
}

export function isControlledBy(object: KubeObject, owner: KubeObject): boolean {
  const owners = object.metadata.ownerReferences ?? [];
  return owners.some(({ controller, uid }) => controller && uid === owner.metadata.uid);
}

const NORMAL_WAITING_REASONS = ['ContainerCreating', 'PodInitializing'];

/** What keeps a pod from becoming ready, where it shows something out of the ordinary. */
export function startProblemOf(pod: Pod): StartProblem | undefined {
  const scheduled = conditionOf(pod, 'PodScheduled');
  if (scheduled?.status === 'False') {
    const message = shorten(scheduled.message ?? scheduled.reason ?? '', 200);
    return { kind: 'unschedulable', message };
  }
  for (const { name, state } of statusesOf(pod)) {
    const reason = state?.waiting?.reason;
    if (reason && !NORMAL_WAITING_REASONS.includes(reason)) {
      return { kind: 'containerWaiting', container: name, reason };
    }
  }
  return undefined;
}

/** What a pod's own status shows of why it does not start. */
export type StartProblem =
  | { kind: 'unschedulable'; message: string }
  | { kind: 'containerWaiting'; container: string; reason: string };
