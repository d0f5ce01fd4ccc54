import { milliseconds } from '../api/duration.js';
import { KEYS } from '../api/keys.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import type { ContainerStatus, Pod, Service } from '../objects/objects.js';
import {
  hasGate,
  hasReadyCondition,
  isDraining,
  isListedAsDraining,
  statusesOf,
} from '../objects/pod.js';
import { containerNamed } from '../objects/template.js';
import type { TrafficRisk } from '../reasons/method.js';
import type { PodWait } from '../reasons/pod.js';
import { isLastingGuard } from '../stored/hold.js';
import { recordOf } from '../stored/pod-record.js';
import {
  drainingCondition,
  readinessConditions,
  runningIdsOf,
  undrainingConditions,
} from '../objects/drain-conditions.js';
import { type Method, resizes } from '../update/method.js';
import { PlannerInput } from './planner-input.js';

import { READY, deadlineOf, isRestarting } from './update-progress.js';

/* How traffic leaves a pod before it goes down, and returns afterwards. */

export const DEFAULT_DRAIN = { withGate: '5s', withPreStop: '0s', otherwise: '1s' };
/** How long after its drain a pod stays unready if no worker restarts it. */
const RESTART_WITHIN_MS = 15_000;

type DrainStep =
  | { kind: 'write'; verb: 'closeGate' }
  | { kind: 'wait'; wait: PodWait; until?: number; blocked?: boolean };

/**
 * Whether a Service sends the pod requests that another pod could take. Draining the only one would
 * just make its outage longer. A worker that may not read Services takes every pod to be in one.
 */
export function needsDrain({ traffic, pods }: ClusterState, pod: Pod): boolean {
  if (!traffic) return false;
  const services = traffic.servicesOf(pod);
  const hasSibling = pods.length > 1;
  const isShared = (service: Service): boolean =>
    !isNodeLocal(service) && (hasSibling || traffic.sendsToOthers(service, pod));
  return services ? services.some(isShared) : hasSibling;
}

function isNodeLocal({ spec }: Service): boolean {
  return spec?.type === 'ClusterIP' && spec.internalTrafficPolicy === 'Local';
}

/**
 * Whether a restart in place would lose requests that a deletion does not. A headless Service
 * routes nothing, and one that publishes unready addresses goes on sending to a deleted pod too.
 */
export function losesRequests({ cluster, hold }: PlannerInput, pod: Pod): boolean {
  if (!hold?.drainObstacle || hasGate(pod.spec) || !needsDrain(cluster, pod)) return false;
  const routes = ({ spec }: Service): boolean =>
    spec?.clusterIP !== 'None' && !spec?.publishNotReadyAddresses;
  return cluster.traffic?.servicesOf(pod)?.some(routes) ?? true;
}

/** Why a restart in place would lose requests that a new pod does not, if it would. */
export function trafficRiskOf(input: PlannerInput, pod: Pod): TrafficRisk | undefined {
  const { hold, desired, cluster } = input;
  if (hold?.drainObstacle && losesRequests(input, pod)) return { kind: hold.drainObstacle };
  if (!isLastingGuard(hold?.holder) || desired.options.minReady !== undefined) return undefined;
  // Such a pod says Ready before it can serve, or before its load balancer sends it requests again.
  const gate = pod.spec.readinessGates?.find(({ conditionType }) => conditionType !== KEYS.gate);
  if (gate) return { kind: 'otherGate', gate: gate.conditionType };
  const isReadyEarly = input.startupWaitOn(pod.spec.nodeName) > 0 && needsDrain(cluster, pod);
  return isReadyEarly ? { kind: 'readyEarly' } : undefined;
}

/** What has to happen before this pod may go down. Undefined once it may. */
export function drainStepOf(
  input: PlannerInput,
  { method, alreadyDown }: { method: Method; alreadyDown: boolean },
  pod: Pod,
): DrainStep | undefined {
  // The node is starting a container whose ID nobody knows yet, so it could not be kept unready.
  const until = deadlineOf(input, pod);
  if (method.kind === 'InPlace' && isStopping(input, pod) && input.now < until) {
    return { kind: 'wait', wait: READY, until };
  }
  const ids = idsToDrain(input, method, pod);
  const isMarked = !hasReadyCondition(pod) && ids.every((id) => isListedAsDraining(pod, id));
  if ((hasGate(pod.spec) && !alreadyDown) || (ids.length > 0 && !isMarked)) {
    return { kind: 'write', verb: 'closeGate' };
  }
  return isDraining(pod) ? waitForTraffic(input, pod) : undefined;
}

function isStopping(input: PlannerInput, pod: Pod): boolean {
  const isOld = ({ state, containerID }: ContainerStatus): boolean =>
    state?.running !== undefined &&
    isListedAsDraining(pod, containerID) &&
    Object.values(recordOf(pod)?.containers ?? {}).some(({ id }) => id === containerID);
  return statusesOf(pod).some(isOld) && isRestarting(input, pod);
}

/** A pod that is not ready is drained too, since its probe could pass while it is being stopped. */
function idsToDrain({ cluster, hold }: PlannerInput, method: Method, pod: Pod): string[] {
  if (method.kind !== 'InPlace' || !needsDrain(cluster, pod)) return [];
  const obstacle = hold?.drainObstacle;
  if (obstacle === 'noRight' || (obstacle && hasGate(pod.spec))) return [];
  return runningIdsOf(pod, [...method.restarts, ...method.resizeRestarts]);
}

function waitForTraffic(input: PlannerInput, pod: Pod): DrainStep | undefined {
  const { cluster, now } = input;
  const { ready, since } = cluster.observationOf(pod);
  const servedUntil = cluster.traffic?.servedUntil(pod) ?? 0;
  if (ready || servedUntil === Infinity) {
    return { kind: 'wait', wait: { kind: 'leaveServices' }, blocked: true };
  }
  const drained = statusesOf(pod).filter(({ containerID }) => isListedAsDraining(pod, containerID));
  const duration = drainTimeOf(
    input,
    pod,
    drained.map(({ name }) => name),
  );
  const until = Math.max(since, servedUntil) + milliseconds(duration);
  return now < until ? { kind: 'wait', wait: { kind: 'drain', duration }, until } : undefined;
}

/** Members are asked again before each write, which takes an activity of its own. */
export function restartsRightAfterDrain(input: PlannerInput, method: Method, pod: Pod): boolean {
  const { leader, hooks } = input.desired.options;
  if (method.kind !== 'InPlace' || resizes(method) || leader || hooks.precondition) return false;
  return milliseconds(drainTimeOf(input, pod, method.restarts)) === 0;
}

/** A preStop hook is how a rolling update gives proxies time, and it runs in a restart too. */
function drainTimeOf({ desired }: PlannerInput, pod: Pod, containers: string[]): string {
  if (desired.options.drain !== undefined) return desired.options.drain;
  if (hasGate(pod.spec)) return DEFAULT_DRAIN.withGate;
  const hasPreStop = containers.every((name) => containerNamed(pod.spec, name)?.lifecycle?.preStop);
  return hasPreStop ? DEFAULT_DRAIN.withPreStop : DEFAULT_DRAIN.otherwise;
}

/** With no `method`, the node has undone the drain of a restart that is under way. */
export function leavingConditions(input: PlannerInput, pod: Pod, method?: Method): object[] {
  const { now } = input;
  const ids = method
    ? idsToDrain(input, method, pod)
    : statusesOf(pod).flatMap(({ containerID: id = '' }) =>
        isListedAsDraining(pod, id) ? id : [],
      );
  if (ids.length === 0) return [];
  const drain = milliseconds(input.desired.options.drain ?? DEFAULT_DRAIN.withGate);
  return [
    drainingCondition(ids, now, now + drain + RESTART_WITHIN_MS),
    ...readinessConditions(false, now),
  ];
}

export function returningConditions({ cluster, now }: PlannerInput, pod: Pod): object[] {
  return undrainingConditions(pod, cluster.nodes.get(pod.spec.nodeName ?? '')?.ready === true, now);
}
