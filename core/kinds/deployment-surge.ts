import type { Deployment, Pod, ReplicaSet, Template } from '../objects/objects.js';
import { path } from '../objects/paths.js';
import { hasReadyCondition, isControlledBy } from '../objects/pod.js';
import { budgetsFor, maxUnavailableOf } from '../planner/budget.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import type { PlannerInput } from '../planner/planner-input.js';
import { partitionOf } from '../progress/steps.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';
import type { Hold } from '../stored/hold.js';
import type { ApiRequest, PodRemoval } from './adapter.js';
import { liveSurge, strategyWithSurge, surgeOf, userStrategy } from './deployment-strategy.js';
import { type ObjectEdit, conditionalPatch, holdAnnotation } from './object-edit.js';
import { REVISION } from './replicaset-metadata.js';
import { type SurgeLimits, raisedSurge, scaleToMove, surgeFor } from './replicaset-scaling.js';
import {
  editSet,
  isMarked,
  podsOf,
  replicaSetsOf,
  replicasOf,
  setTemplate,
  sizeOfSet,
} from './replicasets.js';

const DELETION_COST = 'controller.kubernetes.io/pod-deletion-cost';

/**
 * The next write that a surge needs before a pod is removed. `destination` is the ReplicaSet that
 * ends up with every pod, and `old` are the others that have pods.
 */
export function surgeWrite(
  plan: PlannerOutput<Deployment>,
  hold: Hold,
  destination: ReplicaSet,
  old: ReplicaSet[],
): ApiRequest | undefined {
  const { input } = plan;
  const { cluster } = input;
  const limits = limitsOf(plan, hold);
  const surge = liveSurge(cluster.workload);
  if (surge === undefined) {
    // Under the strategy Recreate, which an earlier release wrote, a resume would stop every pod.
    const total = [destination, ...old].reduce((sum, set) => sum + replicasOf(set), 0);
    const needed = Math.max(total - limits.size, limits.maxUnavailable > 0 ? 0 : 1);
    // The controller would give the extra replica to the largest ReplicaSet, whatever the step.
    const [first] = old;
    const stepIsFull =
      limits.partition < limits.size && replicasOf(destination) >= limits.partition;
    if (first && stepIsFull && total < limits.size + needed) {
      return scale(first, replicasOf(first) + limits.size + needed - total);
    }
    return setSurge(plan, hold, needed);
  }
  const updating = startsPods(plan);
  if (input.layout.controllerLag) return undefined;
  const correction = moveBackToPartition(plan, limits, destination, old);
  if (correction || !updating || limits.partition === 0) return correction;

  const { template } = input.target;
  const mayFill = limits.partition >= limits.size;
  if (replicasOf(destination) === 0 && old.length === 1) {
    const first = surgeFor(limits);
    if (surge !== first) return setSurge(plan, hold, first);
    if (first === 0) return undefined;
    return scale(destination, first, mayFill ? hidingEdit(destination, template) : {});
  }
  if (mayFill && replicasOf(destination) > 0 && !isMarked(destination)) {
    return hideFromController(destination, template);
  }
  const raised = raisedSurge(surge, limits);
  if (raised > surge && replicasOf(destination) + raised - surge < limits.partition) {
    return setSurge(plan, hold, raised);
  }
  return (
    moveMissingPods(plan, limits, destination, old) ??
    (isTied(plan, destination, old) ? setSurge(plan, hold, surge + 1) : undefined)
  );
}

/** Whether the run is moving pods, and nothing keeps it from starting another. */
export function startsPods({ input, decision }: PlannerOutput<Deployment>): boolean {
  const { mode, rollingBack } = input.desired;
  const waitsForTurn = input.startWait ?? (rollingBack ? undefined : input.groupWait);
  return (mode === 'move' || mode === 'end') && decision.kind !== 'failed' && !waitsForTurn;
}

function limitsOf({ input }: PlannerOutput<Deployment>, hold: Hold): SurgeLimits {
  const { cluster } = input;
  const { size, slots } = input.layout;
  const { budgets } = input.cluster;
  const pod = slots.find((slot) => slot.pod)?.pod;
  const needsEveryPod = (pod ? budgetsFor(budgets, pod) : []).some(
    ({ status }) => status?.expectedPods && status.desiredHealthy >= status.expectedPods,
  );
  return {
    size,
    partition: partitionOf(input.desired.partitions, size),
    maxSurge: surgeOf(cluster.workload, hold),
    maxUnavailable: needsEveryPod ? 0 : maxUnavailableOf(input),
  };
}

function setSurge({ input }: PlannerOutput<Deployment>, hold: Hold, surge: number): ApiRequest {
  const { workload } = input.cluster;
  const own = userStrategy(workload, hold);
  const strategy = strategyWithSurge(own, surge, replicasOf(workload));
  const replicaSets = hold.replicaSets && { ...hold.replicaSets, strategy };
  return {
    name: 'balance',
    write: { kind: 'setMaxSurge', maxSurge: surge },
    method: 'PATCH',
    path: path('deployments', workload.metadata.namespace, workload.metadata.name),
    body: conditionalPatch(workload, {
      spec: { strategy },
      annotations: holdAnnotation({ ...hold, strategy: own, replicaSets }),
    }),
  };
}

function scale(set: ReplicaSet, replicas: number, edit: ObjectEdit = {}): ApiRequest {
  const write: WorkloadWrite = {
    kind: 'scaleReplicaSet',
    replicaSet: set.metadata.name,
    from: replicasOf(set),
    to: replicas,
  };
  return editSet(set, { name: 'balance', write }, { ...edit, spec: { ...edit.spec, replicas } });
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
  const write: WorkloadWrite = {
    kind: 'hideFromController',
    replicaSet: destination.metadata.name,
  };
  return editSet(destination, { name: 'balance', write }, hidingEdit(destination, template));
}

/**
 * The controller shares added replicas in proportion, whatever the step. Those beyond the step are
 * moved back while their pods have not started to serve.
 */
function moveBackToPartition(
  { input: { cluster } }: PlannerOutput<Deployment>,
  { size, partition }: SurgeLimits,
  destination: ReplicaSet,
  old: ReplicaSet[],
): ApiRequest | undefined {
  const [only] = old;
  if (!only || old.length > 1 || partition >= size || isMarked(destination)) return undefined;
  const serving = podsOf(cluster, destination).filter(hasReadyCondition).length;
  const count =
    replicasOf(destination) - Math.max(partition, serving, destination.status?.readyReplicas ?? 0);
  const sizes = [destination, only].map(sizeOfSet);
  const move = scaleToMove(sizes, only.metadata.name, destination.metadata.name, count);
  return move && scale(move.name === destination.metadata.name ? destination : only, move.replicas);
}

/** Old replicas that have no pod, as under a full quota, are moved at no cost to the budget. */
function moveMissingPods(
  { input: { cluster } }: PlannerOutput<Deployment>,
  { size, partition }: SurgeLimits,
  destination: ReplicaSet,
  old: ReplicaSet[],
): ApiRequest | undefined {
  for (const set of old) {
    const pods = Math.max(podsOf(cluster, set).length, set.status?.replicas ?? 0);
    const room = pods === 0 && partition >= size ? Infinity : partition - replicasOf(destination);
    const count = Math.min(replicasOf(set) - pods, room);
    const sizes = [destination, ...old].map(sizeOfSet);
    const move = scaleToMove(sizes, destination.metadata.name, set.metadata.name, count);
    if (move) return scale(move.name === set.metadata.name ? set : destination, move.replicas);
  }
  return undefined;
}

/**
 * When one more pod would make an older `destination` exactly as large as the other ReplicaSet, the
 * controller undoes the scaling of either. Only a different total gets past that.
 */
function isTied(
  { batch }: PlannerOutput<Deployment>,
  destination: ReplicaSet,
  old: ReplicaSet[],
): boolean {
  const leaving = batch.selected.filter(({ outdated }) => outdated.slot.surgeReason);
  const sizes = [destination, ...old].map(sizeOfSet);
  const canMove = (set: ReplicaSet): boolean => {
    const count = leaving.filter(({ pod }) => isControlledBy(pod, set)).length;
    return scaleToMove(sizes, destination.metadata.name, set.metadata.name, count) !== undefined;
  };
  return leaving.length > 0 && !old.some(canMove);
}

/**
 * An evicted pod would come back on the old template. So pods are marked as the cheapest to delete,
 * and as many replicas move to the new ReplicaSet. One removal serves one ReplicaSet, since the
 * controller has to answer each scaling before the next.
 */
export function removal(
  { cluster, hold, now }: PlannerInput<Deployment>,
  pods: Pod[],
): PodRemoval | undefined {
  const sets = replicaSetsOf(cluster);
  const destination = hold?.replicaSets?.destination ?? '';
  const annotations = deletedFirst(now);
  for (const from of sets) {
    const own = pods.filter((pod) => isControlledBy(pod, from));
    const move = scaleToMove(sets.map(sizeOfSet), destination, from.metadata.name, own.length);
    const revision = sets.find(({ metadata }) => metadata.name === move?.name);
    if (!move || !revision) continue;
    const edit = { spec: { replicas: move.replicas } };
    return { pods: own.slice(0, move.removes), annotations, revision, edit };
  }
  return undefined;
}

/** Each cost is lower than the last, so that a pod marked by an abandoned attempt does not go first. */
export function deletedFirst(now: number): Record<string, string> {
  return { [DELETION_COST]: String(-Math.floor((now - Date.UTC(2025, 0)) / 1000)) };
}
