import { budgetsFor, maxUnavailableOf } from '../../core/budget.js';
import type { Hold } from '../../core/hold.js';
import type { Deployment, ReplicaSet, Template } from '../../core/objects.js';
import { isControlledBy, saysReady } from '../../core/pod.js';
import { partitionOf } from '../../core/steps.js';
import { type SurgeLimits, raisedSurge, scaleToMove, surgeFor } from '../../core/surge.js';
import { path } from '../kube/paths.js';
import type { Scene, Task } from './adapter.js';
import { liveSurge, strategyWithSurge, surgeOf, userStrategy } from './deployment-strategy.js';
import { type Edit, conditional, holdAnnotation } from './edit.js';
import { REVISION, editSet, isMarked, podsOf, replicasOf } from './replicasets.js';
import { setTemplate, sizeOfSet } from './replicasets.js';

/** The next write that a surge needs before a pod is removed. `old` are the others that have pods. */
export function surgeWrite(
  scene: Scene<Deployment>,
  hold: Hold,
  home: ReplicaSet,
  old: ReplicaSet[],
): Task | undefined {
  const { snapshot, context, survey } = scene;
  const limits = limitsOf(scene, hold);
  const surge = liveSurge(snapshot.workload);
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
    return setSurge(scene, hold, needed);
  }
  const { mode } = context.goal;
  const moving = (mode === 'move' || mode === 'end') && survey.decision.kind !== 'failed';
  if (context.world.lagging) return undefined;
  const back = keepToStep(scene, limits, home, old);
  if (back || !moving || limits.partition === 0) return back;

  const { template } = context.world.target;
  const mayFill = limits.partition >= limits.size;
  if (replicasOf(home) === 0 && old.length === 1) {
    const first = surgeFor(limits);
    if (surge !== first) return setSurge(scene, hold, first);
    if (first === 0) return undefined;
    return scale(home, first, mayFill ? unrecognised(home, template) : {});
  }
  if (mayFill && replicasOf(home) > 0 && !isMarked(home)) return keepFromController(home, template);
  const raised = raisedSurge(surge, limits);
  if (raised > surge && replicasOf(home) + raised - surge < limits.partition) {
    return setSurge(scene, hold, raised);
  }
  return (
    moveMissingPods(scene, limits, home, old) ??
    (isTied(scene, home, old) ? setSurge(scene, hold, surge + 1) : undefined)
  );
}

function limitsOf({ snapshot, context }: Scene<Deployment>, hold: Hold): SurgeLimits {
  const { size, slots, budgets } = context.world;
  const pod = slots.find((slot) => slot.pod)?.pod;
  const needsEveryPod = (pod ? budgetsFor(budgets, pod) : []).some(
    ({ status }) => status?.expectedPods && status.desiredHealthy >= status.expectedPods,
  );
  return {
    size,
    partition: partitionOf(context.goal.partitions, size),
    maxSurge: surgeOf(snapshot.workload, hold),
    maxUnavailable: needsEveryPod ? 0 : maxUnavailableOf(context),
  };
}

function setSurge({ snapshot: { workload } }: Scene<Deployment>, hold: Hold, surge: number): Task {
  const own = userStrategy(workload, hold);
  const strategy = strategyWithSurge(own, surge, replicasOf(workload));
  const replicaSets = hold.replicaSets && {
    ...hold.replicaSets,
    keepsRollingUpdate: true,
    strategy,
  };
  return {
    name: 'balance',
    summary: `Set the Deployment's maxSurge to ${surge} until it is handed back`,
    method: 'PATCH',
    path: path('deployments', workload.metadata.namespace, workload.metadata.name),
    body: conditional(workload, {
      spec: { strategy },
      annotations: holdAnnotation({ ...hold, strategy: own, replicaSets }),
    }),
  };
}

function scale(set: ReplicaSet, replicas: number, edit: Edit = {}): Task {
  const summary = `Scale ReplicaSet ${set.metadata.name} from ${replicasOf(set)} to ${replicas}`;
  return editSet(set, { name: 'balance', summary }, { ...edit, spec: { ...edit.spec, replicas } });
}

/**
 * Once the ReplicaSet with the Deployment's template is full, the controller empties the others at
 * once, with no hook or drain. An annotation in its template keeps it from being recognised, and
 * revision 0 keeps `kubectl rollout undo` from choosing it.
 */
function unrecognised(home: ReplicaSet, template: Template): Edit {
  return { ...setTemplate(home, template, true), annotations: { [REVISION]: '0' } };
}

export function keepFromController(home: ReplicaSet, template: Template): Task {
  const summary = `Keep the controller from emptying the ReplicaSets beside ${home.metadata.name}`;
  return editSet(home, { name: 'balance', summary }, unrecognised(home, template));
}

/**
 * The controller shares added replicas in proportion, whatever the step. Those beyond the step are
 * moved back while their pods have not started to serve.
 */
function keepToStep(
  { snapshot }: Scene<Deployment>,
  { size, partition }: SurgeLimits,
  home: ReplicaSet,
  old: ReplicaSet[],
): Task | undefined {
  const [only] = old;
  if (!only || old.length > 1 || partition >= size || isMarked(home)) return undefined;
  const serving = podsOf(snapshot, home).filter(saysReady).length;
  const count = replicasOf(home) - Math.max(partition, serving, home.status?.readyReplicas ?? 0);
  const sizes = [home, only].map(sizeOfSet);
  const move = scaleToMove(sizes, only.metadata.name, home.metadata.name, count);
  return move && scale(move.name === home.metadata.name ? home : only, move.replicas);
}

/** Old replicas that have no pod, as under a full quota, are moved at no cost to the budget. */
function moveMissingPods(
  { snapshot }: Scene<Deployment>,
  { size, partition }: SurgeLimits,
  home: ReplicaSet,
  old: ReplicaSet[],
): Task | undefined {
  for (const set of old) {
    const pods = Math.max(podsOf(snapshot, set).length, set.status?.replicas ?? 0);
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
function isTied({ survey }: Scene<Deployment>, home: ReplicaSet, old: ReplicaSet[]): boolean {
  const leaving = survey.wave.picks.filter(({ stale }) => stale.slot.retires);
  const sizes = [home, ...old].map(sizeOfSet);
  const canMove = (set: ReplicaSet): boolean => {
    const count = leaving.filter(({ pod }) => isControlledBy(pod, set)).length;
    return scaleToMove(sizes, home.metadata.name, set.metadata.name, count) !== undefined;
  };
  return leaving.length > 0 && !old.some(canMove);
}
