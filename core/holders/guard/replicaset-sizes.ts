/*
 * How a guarded Deployment's ReplicaSets get their sizes. The guard lets the controller scale only
 * a ReplicaSet that has every pod, so Stayput writes all other sizes itself.
 */
import type { ClusterState } from '../../kinds/cluster-state.js';
import { isRecreate, surgeOf } from '../../kinds/deployment-strategy.js';
import { DESIRED_REPLICAS, sizeAnnotations } from '../../kinds/replicaset-metadata.js';
import {
  activeSetsOf,
  isMarked,
  podsOf,
  replicaSetsOf,
  replicasOf,
  templateKeyOf,
  totalOf,
} from '../../kinds/replicasets.js';
import { hasObserved } from '../../kinds/revisions.js';
import type { Deployment, ReplicaSet, Template } from '../../objects/objects.js';
import { path } from '../../objects/paths.js';
import { isControlledBy } from '../../objects/pod.js';
import { templateKey } from '../../objects/template.js';
import type { Hold, ReplicaSetHold, SurgeStep } from '../../stored/hold.js';
import type { ApiRequest } from '../api-request.js';
import { replicaSetsOfHold } from '../replicasets/destination.js';
import { type SurgeRules, type SurgeSets, resizesOf } from '../replicasets/surge.js';
import { nameFor, scaleSet } from '../replicasets/writes.js';
import { createHeld } from './hidden-replicasets.js';

type Cluster = ClusterState<Deployment>;
type Surge = { sets: SurgeSets; step: SurgeStep };

/** Creates the hold's destination: at the start of a surge, and after someone has deleted it. */
export function createDestination(cluster: Cluster, hold: Hold, held: ReplicaSetHold): ApiRequest {
  const { template: present } = cluster.workload.spec;
  const withKey = (key: string): Template | undefined =>
    [hold.good, present].find((each) => templateKey(each) === key) ?? held.templates[key];
  const base = held.bases[held.destination];
  // Its lost pods come back as they were before the rollout, so that none passes the step.
  const template = withKey(base ?? (hold.rollingBack ? '' : hold.template)) ?? hold.good;
  return createHeld(cluster, held.destination, template, templateKey(template) !== base);
}

/**
 * The next write that gives a held Deployment its replicas, with no new pod beyond the step. It
 * follows from the cluster alone. With `run`, it also starts the step's new pods.
 */
export function keepReplicas(
  cluster: Cluster,
  hold: Hold,
  run?: SurgeRules['run'],
): ApiRequest | undefined {
  const { workload } = cluster;
  const { replicaSets: held } = hold;
  if (!held) return undefined;
  const { destination, others, old } = replicaSetsOfHold(cluster, hold);
  if (!destination) return createDestination(cluster, hold, held);
  const size = replicasOf(workload);
  if (!held.spansSets) {
    if (replicasOf(destination) !== size) return resize(cluster, hold, destination, size);
    return old[0] && scale(workload, old[0], 0);
  }

  const maxSurge = surgeOf(workload, undefined);
  const active = activeSetsOf(cluster);
  const wasScaled =
    totalOf(active) > size + maxSurge || active.some((set) => !isSizedFor(set, size));
  if (!wasScaled && (isStoppingAll(cluster, hold) || wouldOverlap(cluster, others))) {
    return undefined;
  }
  const good = templateKey(hold.good);
  const lastGood =
    [destination, ...old, ...others].find((set) => templateKeyOf(set) === good) ?? old[0];
  const stored = held.step ?? { partitions: [replicasOf(destination)], addsNewPods: false };
  const given = { sets: { destination, old, lastGood }, step: stored };
  const { sets, step } = isRecreate(workload) ? withOneVersion(hold, given) : given;
  const due = resizesOf(cluster, sets, { step, maxSurge, wasScaled, run }).find(
    ({ set, replicas }) =>
      !set || replicasOf(set) !== replicas || (replicas > 0 && !isSizedFor(set, size)),
  );
  if (!due) return undefined;
  if (!due.set) return createLastGood(cluster, hold, held);
  return resize(cluster, hold, due.set, due.replicas);
}

/**
 * Under Recreate a missing replica gets the version that has run last, even at a stall, since an
 * older one may not be able to read its data.
 */
function withOneVersion(hold: Hold, { sets, step }: Surge): Surge {
  const { destination, old, lastGood } = sets;
  if (old.length === 1 && !hold.rollingBack) return { sets: { ...sets, lastGood: old[0] }, step };
  // A ReplicaSet that was emptied together with its Deployment has not made way for new pods.
  const hasMadeWay = replicasOf(destination) > 0 || (lastGood && !isSizedFor(lastGood, 0));
  if (old.length > 0 || !hasMadeWay) return { sets, step };
  return { sets, step: { partitions: ['100%'], ...hold.replicaSets?.step, addsNewPods: true } };
}

/**
 * Every worker fills a gap in the replicas. One that has read the hold just before it changed may
 * choose another ReplicaSet, and the two writes together would start too many pods.
 */
function resize(cluster: Cluster, hold: Hold, set: ReplicaSet, replicas: number): ApiRequest {
  const { workload } = cluster;
  const request = scale(workload, set, replicas);
  const sets = replicaSetsOf(cluster);
  if (replicas <= replicasOf(set) || totalOf(sets) >= replicasOf(workload)) return request;
  const inUse = [hold.good, workload.spec.template].map(templateKey);
  const mayBeChosen = (other: ReplicaSet): boolean =>
    replicasOf(other) > 0 || isMarked(other) || inUse.includes(templateKeyOf(other));
  const fences = sets
    .filter((other) => other !== set && mayBeChosen(other))
    .map(({ metadata: { namespace, name, resourceVersion } }) => ({
      path: path('replicasets', namespace, name),
      resourceVersion,
    }));
  return { ...request, fences };
}

function createLastGood(cluster: Cluster, hold: Hold, held: ReplicaSetHold): ApiRequest {
  const { goodDestination = '', destination, bases } = held;
  const good = templateKey(hold.good);
  // Under its old name it adopts the pods that a deletion with --cascade=orphan has left.
  const isFree = bases[goodDestination] === good && goodDestination !== destination;
  const name = isFree ? goodDestination : nameFor(cluster.workload, good, hold.rollout);
  return createHeld(cluster, name, hold.good, false);
}

/** Old pods are still to be stopped, and no new one may start before that. */
export function isStoppingAll(cluster: Cluster, hold: Hold | undefined): boolean {
  return (
    !!hold?.replicaSets?.step?.stopsAllFirst && replicaSetsOfHold(cluster, hold).old.length > 0
  );
}

/** Under the strategy Recreate, a pod starts only once the one that it follows has gone. */
function wouldOverlap(cluster: Cluster, others: ReplicaSet[]): boolean {
  const isShrinking = (set: ReplicaSet): boolean =>
    !hasObserved(set) ||
    podsOf(cluster, set).length > replicasOf(set) ||
    cluster.pods.some((pod) => pod.metadata.deletionTimestamp && isControlledBy(pod, set));
  return isRecreate(cluster.workload) && others.some(isShrinking);
}

/** Whether the Deployment had that many replicas when the ReplicaSet was last scaled. */
export function isSizedFor({ metadata }: ReplicaSet, size: number): boolean {
  return metadata.annotations?.[DESIRED_REPLICAS] === String(size);
}

/** As the controller would, it records the Deployment's size on the ReplicaSet. */
export function scale(workload: Deployment, set: ReplicaSet, replicas: number): ApiRequest {
  const annotations = sizeAnnotations(replicasOf(workload), surgeOf(workload, undefined));
  return scaleSet(set, replicas, { annotations });
}
