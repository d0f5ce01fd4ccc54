/* What size each ReplicaSet should have in a surge. Each holder has its own way to get it there. */
import { partitionOf } from '../../api/steps.js';
import type { ClusterState } from '../../kinds/cluster-state.js';
import { podsOf, replicasOf, totalOf } from '../../kinds/replicasets.js';
import type { Deployment, ReplicaSet } from '../../objects/objects.js';
import { hasReadyCondition } from '../../objects/pod.js';
import type { SurgeStep } from '../../stored/hold.js';
import type { HeldPlan } from '../holder-adapter.js';

type Cluster = ClusterState<Deployment>;

export interface SurgeSets {
  /** It ends up with every pod. */
  destination: ReplicaSet;
  /** The others that have replicas. */
  old: ReplicaSet[];
  /** The one with the last good template, which gets replicas that the step keeps from the new. */
  lastGood?: ReplicaSet;
}

export interface SurgeRules {
  step: SurgeStep;
  /** How many pods there may be beyond the Deployment's replicas. */
  maxSurge: number;
  /** The Deployment's replicas have changed, and the ReplicaSets have yet to follow. */
  wasScaled: boolean;
  /** Absent if no run asks, or if the run may not start a pod now. */
  run?: { cannotCreatePods: boolean };
}

export interface Resize {
  /** Absent for a ReplicaSet of the last good template that has to be created first. */
  set?: ReplicaSet;
  replicas: number;
}

/**
 * The sizes that are due, in the order in which to write them. It leaves out the removal of old
 * pods that exist, since the planner chooses those, within the budget.
 */
export function resizesOf(cluster: Cluster, sets: SurgeSets, rules: SurgeRules): Resize[] {
  const size = replicasOf(cluster.workload);
  const partition = partitionOf(rules.step.partitions, size);
  if (rules.wasScaled) return followScaling(cluster, sets, partition, rules.maxSurge);
  const gap = size - totalOf([sets.destination, ...sets.old]);
  if (gap > 0) return [fillGap(sets, gap, rules.step.addsNewPods ? partition : 0)];
  if (!rules.run) return [];
  const newPods = Math.min(partition, size + rules.maxSurge - totalOf(sets.old));
  return [
    ...(newPods > replicasOf(sets.destination)
      ? [{ set: sets.destination, replicas: newPods }]
      : []),
    ...(rules.run.cannotCreatePods ? dropPodless(cluster, sets.old, size - partition) : []),
  ];
}

/** After a change of the Deployment's replicas: no pod beyond the step is new, and none is left over. */
function followScaling(
  cluster: Cluster,
  { destination, old, lastGood }: SurgeSets,
  partition: number,
  maxSurge: number,
): Resize[] {
  const newPods = Math.min(replicasOf(destination), partition);
  // Old pods stand in for new ones that are not ready, as far as maxSurge allows.
  const ready = Math.min(newPods, podsOf(cluster, destination).filter(hasReadyCondition).length);
  let room = replicasOf(cluster.workload) - Math.max(ready, newPods - maxSurge);
  const lastGoodFirst = old.toSorted((a, b) => Number(b === lastGood) - Number(a === lastGood));
  const kept = lastGoodFirst.map((set) => {
    const replicas = Math.min(replicasOf(set), room);
    room -= replicas;
    return { set, replicas };
  });
  // A ReplicaSet records the Deployment's replicas when it is scaled. Under the guard the controller
  // can update that record on all but the destination, so the destination is written last, and
  // until then its record shows a worker that the scaling is unfinished.
  return [...kept, { set: destination, replicas: newPods }];
}

/** Replicas that no ReplicaSet has get the new template until it has `mostNew`, and then the old. */
function fillGap({ destination, lastGood }: SurgeSets, gap: number, mostNew: number): Resize {
  const room = mostNew - replicasOf(destination);
  if (room > 0) {
    return { set: destination, replicas: replicasOf(destination) + Math.min(gap, room) };
  }
  return { set: lastGood, replicas: (lastGood ? replicasOf(lastGood) : 0) + gap };
}

/** Old replicas that can get no pod, as under a full quota, are given up at no cost to the budget. */
function dropPodless(cluster: Cluster, old: ReplicaSet[], fewestOld: number): Resize[] {
  return old.flatMap((set) => {
    const pods = Math.max(podsOf(cluster, set).length, set.status?.replicas ?? 0);
    const count = Math.min(replicasOf(set) - pods, totalOf(old) - fewestOld);
    return count > 0 ? [{ set, replicas: replicasOf(set) - count }] : [];
  });
}

/** What a run adds to the rules of its surge. */
export function runOf({ startsPods, layout }: HeldPlan): SurgeRules['run'] {
  return startsPods ? { cannotCreatePods: layout.creationFailure !== undefined } : undefined;
}
