import type { Deployment, Pod, ReplicaSet, Template } from '../kube/objects.js';
import { path } from '../kube/paths.js';
import { hasReadyCondition, isControlledBy } from '../kube/pod.js';
import { budgetsFor, maxUnavailableOf } from '../planner/budget.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import type { PlannerInput } from '../planner/planner-input.js';
import { partitionOf } from '../progress/steps.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';
import type { Hold } from '../stored/hold.js';
import type { ApiRequest, PodRemoval } from './adapter.js';
import { liveSurge, strategyWithSurge, surgeOf, userStrategy } from './deployment-strategy.js';
import { type ObjectEdit, conditionalPatch, holdAnnotation } from './object-edit.js';
import { type SurgeLimits, raisedSurge, scaleToMove, surgeFor } from './replicaset-scaling.js';
import {
  REVISION,
  editSet,
  isMarked,
  podsOf,
  replicaSetsOf,
  replicasOf,
  setTemplate,
  sizeOfSet,
} from './replicasets.js';

const DELETION_COST = 'controller.kubernetes.io/pod-deletion-cost';

/** The next write that a surge needs before a pod is removed. `old` are the others that have pods. */
export function surgeWrite(
  plan: PlannerOutput<Deployment>,
  hold: Hold,
  home: ReplicaSet,
  old: ReplicaSet[],
): ApiRequest | undefined {
  const { input, decision } = plan;
  const { cluster } = input;
  const limits = limitsOf(plan, hold);
  const surge = liveSurge(cluster.workload);
  if (surge === undefined) {
    // Under the strategy Recreate, which an earlier release wrote, a resume would stop every pod.
    const total = [home, ...old].reduce((sum, set) => sum + replicasOf(set), 0);
    const needed = Math.max(total - limits.size, limits.maxUnavailable > 0 ? 0 : 1);
    // The controller would give the extra replica to the largest ReplicaSet, whatever the step.
    const [first] = old;
    const stepIsFull = limits.partition < limits.size && replicasOf(home) >= limits.partition;
    if (first && stepIsFull && total < limits.size + needed) {
      return scale(first, replicasOf(first) + limits.size + needed - total);
    }
    return setSurge(plan, hold, needed);
  }
  const { mode } = input.desired;
  const moving = (mode === 'move' || mode === 'end') && decision.kind !== 'failed';
  if (input.layout.lagging) return undefined;
  const back = keepToStep(plan, limits, home, old);
  if (back || !moving || limits.partition === 0) return back;

  const { template } = input.target;
  const mayFill = limits.partition >= limits.size;
  if (replicasOf(home) === 0 && old.length === 1) {
    const first = surgeFor(limits);
    if (surge !== first) return setSurge(plan, hold, first);
    if (first === 0) return undefined;
    return scale(home, first, mayFill ? unrecognised(home, template) : {});
  }
  if (mayFill && replicasOf(home) > 0 && !isMarked(home)) return keepFromController(home, template);
  const raised = raisedSurge(surge, limits);
  if (raised > surge && replicasOf(home) + raised - surge < limits.partition) {
    return setSurge(plan, hold, raised);
  }
  return (
    moveMissingPods(plan, limits, home, old) ??
    (isTied(plan, home, old) ? setSurge(plan, hold, surge + 1) : undefined)
  );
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
  const replicaSets = hold.replicaSets && {
    ...hold.replicaSets,
    keepsRollingUpdate: true,
    strategy,
  };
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
function unrecognised(home: ReplicaSet, template: Template): ObjectEdit {
  return { ...setTemplate(home, template, true), annotations: { [REVISION]: '0' } };
}

export function keepFromController(home: ReplicaSet, template: Template): ApiRequest {
  const write: WorkloadWrite = { kind: 'hideFromController', replicaSet: home.metadata.name };
  return editSet(home, { name: 'balance', write }, unrecognised(home, template));
}

/**
 * The controller shares added replicas in proportion, whatever the step. Those beyond the step are
 * moved back while their pods have not started to serve.
 */
function keepToStep(
  { input: { cluster } }: PlannerOutput<Deployment>,
  { size, partition }: SurgeLimits,
  home: ReplicaSet,
  old: ReplicaSet[],
): ApiRequest | undefined {
  const [only] = old;
  if (!only || old.length > 1 || partition >= size || isMarked(home)) return undefined;
  const serving = podsOf(cluster, home).filter(hasReadyCondition).length;
  const count = replicasOf(home) - Math.max(partition, serving, home.status?.readyReplicas ?? 0);
  const sizes = [home, only].map(sizeOfSet);
  const move = scaleToMove(sizes, only.metadata.name, home.metadata.name, count);
  return move && scale(move.name === home.metadata.name ? home : only, move.replicas);
}

/** Old replicas that have no pod, as under a full quota, are moved at no cost to the budget. */
function moveMissingPods(
  { input: { cluster } }: PlannerOutput<Deployment>,
  { size, partition }: SurgeLimits,
  home: ReplicaSet,
  old: ReplicaSet[],
): ApiRequest | undefined {
  for (const set of old) {
    const pods = Math.max(podsOf(cluster, set).length, set.status?.replicas ?? 0);
    const room = pods === 0 && partition >= size ? Infinity : partition - replicasOf(home);
    const count = Math.min(replicasOf(set) - pods, room);
    const sizes = [home, ...old].map(sizeOfSet);
    const move = scaleToMove(sizes, home.metadata.name, set.metadata.name, count);
    if (move) return scale(move.name === set.metadata.name ? set : home, move.replicas);
  }
  return undefined;
}

/**
 * When one more pod would make an older `home` exactly as large as the other ReplicaSet, the
 * controller undoes the scaling of either. Only a different total gets past that.
 */
function isTied(
  { batch }: PlannerOutput<Deployment>,
  home: ReplicaSet,
  old: ReplicaSet[],
): boolean {
  const leaving = batch.selected.filter(({ outdated }) => outdated.slot.retires);
  const sizes = [home, ...old].map(sizeOfSet);
  const canMove = (set: ReplicaSet): boolean => {
    const count = leaving.filter(({ pod }) => isControlledBy(pod, set)).length;
    return scaleToMove(sizes, home.metadata.name, set.metadata.name, count) !== undefined;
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
  const home = hold?.replicaSets?.home ?? '';
  // Ever lower, so that a mark left by an abandoned attempt cannot draw the deletion to its pod.
  const annotations = { [DELETION_COST]: String(-Math.floor((now - Date.UTC(2025, 0)) / 1000)) };
  for (const from of sets) {
    const own = pods.filter((pod) => isControlledBy(pod, from));
    const move = scaleToMove(sets.map(sizeOfSet), home, from.metadata.name, own.length);
    const revision = sets.find(({ metadata }) => metadata.name === move?.name);
    if (!move || !revision) continue;
    const edit = { spec: { replicas: move.replicas } };
    return { pods: own.slice(0, move.removes), annotations, revision, edit };
  }
  return undefined;
}
