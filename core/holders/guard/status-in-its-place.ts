import { timestamp } from '../../api/duration.js';
import { same } from '../../api/fingerprint.js';
import type { ClusterState } from '../../kinds/cluster-state.js';
import { isRecreate, ownMaxUnavailable, surgeOf } from '../../kinds/deployment-strategy.js';
import { deployment } from '../../kinds/deployment.js';
import { activeSetsOf, replicaSetsOf, replicasOf, totalOf } from '../../kinds/replicasets.js';
import { hasObserved } from '../../kinds/revisions.js';
import type { Deployment } from '../../objects/objects.js';
import { hasReadyCondition } from '../../objects/pod.js';
import { templateKey } from '../../objects/template.js';
import { modeOf } from '../../progress/step-state.js';
import type { Hold } from '../../stored/hold.js';
import { storedHold } from '../../stored/read-hold.js';
import { awaitsRestart } from '../../update/readiness-gate.js';
import type { DueStatus } from '../holder-adapter.js';

/*
 * The status that a guarded Deployment's controller would write. A controller that the guard turns
 * down stops before it counts, and during a hold the guard denies its status altogether.
 */

type Cluster = ClusterState<Deployment>;
type Status = NonNullable<Deployment['status']>;
type StatusCondition = NonNullable<Status['conditions']>[number];
type Counts = ReturnType<typeof countsOf>;
type State = Pick<StatusCondition, 'status' | 'reason' | 'message'>;

const EXCEEDED = 'ProgressDeadlineExceeded';
const going = (message: string): State => ({
  status: 'True',
  reason: 'ReplicaSetUpdated',
  message,
});
const failed = (message: string): State => ({ status: 'False', reason: EXCEEDED, message });
/** The progress deadline runs only in this state, so that a pause or a queue is no failure. */
const AWAITED = going('Stayput is rolling it out, and waits for progress.');
const UNDER_WAY = going('Stayput is rolling it out.');
const TIMED_OUT = 'The rollout has timed out progressing';
const PAUSED: State = {
  status: 'Unknown',
  reason: 'DeploymentPaused',
  message: 'Deployment is paused',
};
/** A longer timer would overflow, and Kubernetes spells "no deadline" as the largest number. */
const LONGEST_DEADLINE_S = 20 * 86_400;

/** Undefined if the stored status is true, and time alone will not change that. */
export function statusInItsPlace(cluster: Cluster, refusal?: string): DueStatus | undefined {
  const { workload, now } = cluster;
  const stored = workload.status ?? {};
  const status = statusAt(cluster, refusal, now);
  if (!status) return undefined;
  const differs = Object.entries(status).some(
    ([key, value]) => !same(value, stored[key as keyof Status] ?? 0),
  );
  if (differs) return { status };
  const notBefore = deadlineOf(workload);
  const later = notBefore > now && notBefore < Infinity && statusAt(cluster, refusal, notBefore);
  return later ? { status: later, notBefore } : undefined;
}

function statusAt(cluster: Cluster, refusal: string | undefined, now: number): Status | undefined {
  const { workload } = cluster;
  const { generation = 1 } = workload.metadata;
  const hold = storedHold(cluster);
  const counts = countsOf(cluster, hold);
  const size = replicasOf(workload);
  const isUpdated = counts.updatedReplicas >= counts.replicas;
  const readsAsFinished = isUpdated && counts.replicas >= size && counts.availableReplicas >= size;
  const progressing = conditionIn(workload, 'Progressing');
  // The hold has just ended, and the controller has said so before this worker's watch has.
  if (
    readsAsFinished &&
    hasObserved(workload) &&
    progressing?.reason === 'NewReplicaSetAvailable'
  ) {
    return undefined;
  }

  const state = progressOf(cluster, hold, counts, refusal, now);
  // Tools wait for a new generation to be observed, which is all that tells them that hooks, checks
  // or the hand-back are still to come.
  const isEarly = state.reason !== EXCEEDED && (hold ? readsAsFinished : isUpdated);
  const unobserved = hold ? generation - 1 : (workload.status?.observedGeneration ?? 0);
  const isFresh = state === AWAITED && hasProgressed(workload, counts);
  const conditions = [
    dated(workload, 'Available', availabilityOf(workload, counts), now),
    // Only a controller that the guard lets write says this, and it would say it again at once.
    progressing?.reason === 'ReplicaSetCreateError'
      ? progressing
      : dated(workload, 'Progressing', state, now, isFresh),
    ...replicaFailureOf(cluster).map((each) => dated(workload, 'ReplicaFailure', each, now)),
  ];
  return { ...counts, observedGeneration: isEarly ? unobserved : generation, conditions };
}

function countsOf(
  cluster: Cluster,
  hold: Hold | undefined,
): Required<
  Pick<
    Status,
    'replicas' | 'updatedReplicas' | 'readyReplicas' | 'availableReplicas' | 'unavailableReplicas'
  >
> {
  const sets = replicaSetsOf(cluster);
  const key = templateKey(cluster.workload.spec.template);
  const slots = deployment
    .layout(cluster, { key, hold, vacated: [] })
    .slots.flatMap(({ pod, runs }) => (pod ? [{ pod, runs }] : []));
  const saysReady = slots.filter(({ pod }) => hasReadyCondition(pod));
  // A pod in no Service is not drained, and says Ready until its new container shows.
  const restarting = saysReady.filter(({ pod }) => awaitsRestart(pod, cluster.now)).length;
  const readyReplicas = saysReady.length - restarting;
  const available = sets.reduce((sum, { status }) => sum + (status?.availableReplicas ?? 0), 0);
  const availableReplicas = cluster.workload.spec.minReadySeconds
    ? Math.max(0, Math.min(readyReplicas, available - restarting))
    : readyReplicas;
  return {
    replicas: slots.length,
    updatedReplicas: slots.filter(({ runs }) => runs === key).length,
    readyReplicas,
    availableReplicas,
    unavailableReplicas: Math.max(0, totalOf(sets) - availableReplicas),
  };
}

function progressOf(
  { workload }: Cluster,
  stored: Hold | undefined,
  counts: Counts,
  refusal: string | undefined,
  now: number,
): State {
  // A hold of an earlier template says nothing about the present one.
  const hold = stored?.template === templateKey(workload.spec.template) ? stored : undefined;
  const progress = hold?.progress;
  if (hold?.rollingBack && hold.abandoned.includes(hold.template)) {
    return failed(`The rollout is rolled back: ${progress?.abort ?? 'it was aborted'}`);
  }
  const stall = progress?.stall;
  // A cause outside the release may have gone by now, as when another template was taken back.
  if (stall && !(stall.external && stall.mayPass)) {
    return failed(`The rollout has stalled: ${stall.why}`);
  }
  if (workload.spec.paused) return PAUSED;

  const isMoving = progress !== undefined && ['move', 'end'].includes(modeOf(progress));
  const cause = hold ? stall?.why : refusal;
  const isAwaited = cause !== undefined || (isMoving && counts.unavailableReplicas > 0);
  if (!isAwaited) return UNDER_WAY;
  const hasTimedOut = conditionIn(workload, 'Progressing')?.message?.startsWith(TIMED_OUT);
  const isLate = (hasTimedOut || now >= deadlineOf(workload)) && !hasProgressed(workload, counts);
  return isLate ? failed(`${TIMED_OUT}${cause ? `: ${cause}` : '.'}`) : AWAITED;
}

function deadlineOf(workload: Deployment): number {
  const { message, lastUpdateTime = '' } = conditionIn(workload, 'Progressing') ?? {};
  const { progressDeadlineSeconds: seconds = Infinity } = workload.spec;
  if (message !== AWAITED.message || seconds > LONGEST_DEADLINE_S) return Infinity;
  // Timestamps are cut to the second.
  return Date.parse(lastUpdateTime) + (seconds + 1) * 1000;
}

function hasProgressed(workload: Deployment, counts: Counts): boolean {
  const {
    replicas = 0,
    updatedReplicas = 0,
    readyReplicas = 0,
    availableReplicas = 0,
  } = workload.status ?? {};
  return (
    !hasObserved(workload) ||
    counts.updatedReplicas > updatedReplicas ||
    counts.replicas - counts.updatedReplicas < replicas - updatedReplicas ||
    counts.readyReplicas > readyReplicas ||
    counts.availableReplicas > availableReplicas
  );
}

function availabilityOf(workload: Deployment, { availableReplicas }: Counts): State {
  const size = replicasOf(workload);
  const own = ownMaxUnavailable(workload, undefined, size);
  const mayBeDown = isRecreate(workload)
    ? 0
    : Math.max(own, Number(surgeOf(workload, undefined) === 0));
  return availableReplicas >= size - mayBeDown
    ? {
        status: 'True',
        reason: 'MinimumReplicasAvailable',
        message: 'Deployment has minimum availability.',
      }
    : {
        status: 'False',
        reason: 'MinimumReplicasUnavailable',
        message: 'Deployment does not have minimum availability.',
      };
}

function replicaFailureOf(cluster: Cluster): State[] {
  return activeSetsOf(cluster)
    .flatMap(({ status }) => status?.conditions ?? [])
    .filter(({ type }) => type === 'ReplicaFailure')
    .slice(0, 1)
    .map(({ status, reason, message }) => ({ status, reason, message }));
}

function conditionIn({ status }: Deployment, type: string): StatusCondition | undefined {
  return status?.conditions?.find((each) => each.type === type);
}

function dated(
  workload: Deployment,
  type: string,
  state: State,
  now: number,
  isFresh = false,
): StatusCondition {
  const before = conditionIn(workload, type);
  if (before && !isFresh && same(before, { ...before, ...state })) return before;
  const time = timestamp(now);
  const lastTransitionTime = before?.status === state.status ? before.lastTransitionTime : time;
  return { type, ...state, lastUpdateTime: time, lastTransitionTime };
}
