/*
 * How a paused Deployment's ReplicaSets get the sizes that its surge calls for. The controller keeps
 * their total at replicas + maxSurge, so replicas can only be moved, or added by a higher maxSurge.
 */
import { partitionOf } from '../../api/steps.js';
import type { ClusterState } from '../../kinds/cluster-state.js';
import {
  liveSurge,
  strategyWithSurge,
  surgeOf,
  userStrategy,
} from '../../kinds/deployment-strategy.js';
import { type ObjectEdit, holdAnnotation } from '../../kinds/object-edit.js';
import { REVISION } from '../../kinds/replicaset-metadata.js';
import { isMarked, podsOf, replicasOf, totalOf } from '../../kinds/replicasets.js';
import type { Deployment, Pod, ReplicaSet, Template } from '../../objects/objects.js';
import { hasReadyCondition, isControlledBy } from '../../objects/pod.js';
import { storedHold } from '../../stored/read-hold.js';
import { type ApiRequest, editObject } from '../api-request.js';
import type { HeldPlan, PodRemoval } from '../holder-adapter.js';
import { replicaSetsOfHold } from '../replicasets/destination.js';
import { type Resize, type SurgeSets, resizesOf, runOf } from '../replicasets/surge.js';
import { editSet, removalOf, scaleSet, setTemplate } from '../replicasets/writes.js';
import {
  type ReplicaSetSize,
  type SurgeLimits,
  raisedSurge,
  scaleToMove,
  surgeFor,
} from './replicaset-scaling.js';

type Plan = HeldPlan<Deployment>;

/** The next write that the surge needs before a pod is removed. */
export function resizeThroughController(plan: Plan, sets: SurgeSets): ApiRequest | undefined {
  const { cluster, layout, step, target } = plan;
  const { destination, old } = sets;
  const limits = limitsOf(plan);
  const present = liveSurge(cluster.workload);
  if (present === undefined) return leaveRecreate(plan, limits, sets);
  if (layout.controllerLag) return undefined;

  const newPods = replicasOf(destination);
  const isLastStep = limits.partition >= limits.size;
  const isBeginning = newPods === 0 && old.length === 1;
  const maxSurge = isBeginning ? surgeFor(limits) : raisedSurge(present, limits);
  // The controller shares added replicas among the ReplicaSets in proportion, whatever the step.
  const wasScaled = newPods > limits.partition && !isLastStep && !isMarked(destination);
  const resizes = resizesOf(cluster, sets, { step, maxSurge, wasScaled, run: runOf(plan) });
  const wanted = resizes.find(({ set }) => set === destination)?.replicas ?? newPods;
  if (wanted < newPods) return moveBack(plan, sets, wanted);
  if (!plan.startsPods || limits.partition === 0) return undefined;

  if (isBeginning) {
    if (present !== maxSurge) return setSurge(plan, maxSurge);
    const hiding = isLastStep ? hidingEdit(destination, target.template) : {};
    return wanted > 0 ? scaleSet(destination, wanted, hiding) : undefined;
  }
  if (isLastStep && newPods > 0 && !isMarked(destination)) {
    return hideFromController(destination, target.template);
  }
  if (wanted > newPods && wanted < limits.partition) return setSurge(plan, maxSurge);
  return (
    moveForward(sets, resizes, limits) ??
    (isTied(plan, sets) ? setSurge(plan, present + 1) : undefined)
  );
}

function limitsOf({ cluster, hold, layout: { size }, step, maxUnavailable }: Plan): SurgeLimits {
  const partition = partitionOf(step.partitions, size);
  return { size, partition, maxSurge: surgeOf(cluster.workload, hold), maxUnavailable };
}

/** Under the strategy Recreate, `kubectl rollout resume` would stop every pod. */
function leaveRecreate(
  plan: Plan,
  limits: SurgeLimits,
  { destination, old }: SurgeSets,
): ApiRequest {
  const total = totalOf([destination, ...old]);
  const maxSurge = Math.max(total - limits.size, limits.maxUnavailable > 0 ? 0 : 1);
  // The controller would give the extra replica to the largest ReplicaSet, whatever the step.
  const [first] = old;
  const extra = limits.size + maxSurge - total;
  const stepIsFull = limits.partition < limits.size && replicasOf(destination) >= limits.partition;
  return first && stepIsFull && extra > 0
    ? scaleSet(first, replicasOf(first) + extra)
    : setSurge(plan, maxSurge);
}

function setSurge({ cluster: { workload }, hold }: Plan, maxSurge: number): ApiRequest {
  const own = userStrategy(workload, hold);
  const strategy = strategyWithSurge(own, maxSurge, replicasOf(workload));
  const replicaSets = hold.replicaSets && { ...hold.replicaSets, strategy };
  const annotations = holdAnnotation({ ...hold, strategy: own, replicaSets });
  const label = { name: 'balance', write: { kind: 'setMaxSurge', maxSurge } } as const;
  return editObject('deployments', workload, label, { spec: { strategy }, annotations });
}

/**
 * Once the ReplicaSet with the Deployment's template is full, the controller empties the others at
 * once, with no hook or drain. An annotation in its template keeps it from being recognised, and
 * revision 0 keeps `kubectl rollout undo` from choosing it.
 */
function hidingEdit(destination: ReplicaSet, template: Template): ObjectEdit {
  return { ...setTemplate(destination, template, true), annotations: { [REVISION]: '0' } };
}

export function hideFromController(destination: ReplicaSet, template: Template): ApiRequest {
  const write = { kind: 'hideFromController', replicaSet: destination.metadata.name } as const;
  return editSet(destination, { name: 'balance', write }, hidingEdit(destination, template));
}

/** The scaling that makes the controller move up to `count` replicas, and how many it moves. */
function move(
  all: ReplicaSet[],
  from: ReplicaSet,
  to: ReplicaSet,
  count: number,
): { set: ReplicaSet; replicas: number; removes: number } | undefined {
  const scale = scaleToMove(all.map(sizeOf), to.metadata.name, from.metadata.name, count);
  return scale && { ...scale, set: scale.name === from.metadata.name ? from : to };
}

function sizeOf(set: ReplicaSet): ReplicaSetSize {
  const { name, creationTimestamp } = set.metadata;
  return { name, replicas: replicasOf(set), createdAt: creationTimestamp };
}

/** New pods beyond the step are given up only while they have not started to serve. */
function moveBack(
  { cluster }: Plan,
  { destination, old }: SurgeSets,
  wanted: number,
): ApiRequest | undefined {
  const [only, another] = old;
  if (!only || another) return undefined;
  const serving = podsOf(cluster, destination).filter(hasReadyCondition).length;
  const kept = Math.max(wanted, serving, destination.status?.readyReplicas ?? 0);
  const scaling = move([destination, only], destination, only, replicasOf(destination) - kept);
  return scaling && scaleSet(scaling.set, scaling.replicas);
}

/** Each old replica that goes makes a new one, unless it is the last of its ReplicaSet. */
function moveForward(
  { destination, old }: SurgeSets,
  resizes: Resize[],
  { size, partition }: SurgeLimits,
): ApiRequest | undefined {
  for (const { set, replicas } of resizes) {
    if (!set || set === destination) continue;
    const room =
      replicas === 0 && partition >= size ? Infinity : partition - replicasOf(destination);
    const count = Math.min(replicasOf(set) - replicas, room);
    const scaling = move([destination, ...old], set, destination, count);
    if (scaling) return scaleSet(scaling.set, scaling.replicas);
  }
  return undefined;
}

/**
 * When one more pod would make an older `destination` exactly as large as the other ReplicaSet, the
 * controller undoes the scaling of either. Only a different total gets past that.
 */
function isTied({ batch }: Plan, { destination, old }: SurgeSets): boolean {
  const leaving = batch.flatMap(({ slot }) => (slot.surgeReason && slot.pod ? [slot.pod] : []));
  const canMove = (set: ReplicaSet): boolean => {
    const count = leaving.filter((pod) => isControlledBy(pod, set)).length;
    return move([destination, ...old], set, destination, count) !== undefined;
  };
  return leaving.length > 0 && !old.some(canMove);
}

/**
 * An evicted pod would come back on the old template. So pods are marked as the cheapest to delete,
 * and as many replicas move to the destination. One removal serves one ReplicaSet, since the
 * controller has to answer each scaling before the next.
 */
export function removalByMove(
  cluster: ClusterState<Deployment>,
  pods: Pod[],
): PodRemoval | undefined {
  const hold = storedHold(cluster);
  const { destination, others = [] } = hold ? replicaSetsOfHold(cluster, hold) : {};
  if (!destination) return undefined;
  for (const from of others) {
    const own = pods.filter((pod) => isControlledBy(pod, from));
    const scaling = move([destination, ...others], from, destination, own.length);
    if (scaling) return removalOf(own.slice(0, scaling.removes), scaling, cluster.now);
  }
  return undefined;
}
