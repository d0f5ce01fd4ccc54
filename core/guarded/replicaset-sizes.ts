/*
 * The guard lets the Deployment controller scale only a ReplicaSet that has every pod, so Stayput
 * does all other scaling. What needs no decision of the rollout follows from the cluster alone.
 */
import type { Deployment, ReplicaSet, Template } from '../objects/objects.js';
import { hasReadyCondition, isControlledBy, isLeaving } from '../objects/pod.js';
import { templateKey } from '../objects/template.js';
import type { ClusterState } from '../planner/cluster-state.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import { partitionOf } from '../progress/steps.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';
import type { Hold, ReplicaSetHold, SurgeStep } from '../stored/hold.js';
import type { ApiRequest } from '../kinds/adapter.js';
import { surgeOf } from '../kinds/deployment-strategy.js';
import { startsPods } from '../kinds/deployment-surge.js';
import { replicaSetsOfHold } from '../kinds/deployment-writes.js';
import { DESIRED_REPLICAS, sizeAnnotations } from '../kinds/replicaset-metadata.js';
import {
  editSet,
  isMarked,
  nameFor,
  podsOf,
  replicasOf,
  templateKeyOf,
} from '../kinds/replicasets.js';
import { hasObserved } from '../kinds/revisions.js';
import { createHeld } from './hidden-replicasets.js';

type Cluster = ClusterState<Deployment>;

interface Sets {
  /** It ends up with every pod. */
  destination: ReplicaSet;
  /** The others that have replicas. */
  old: ReplicaSet[];
  /** Where replicas go that the step does not let have the new template. */
  fallback?: ReplicaSet;
}

/** What the run would have a surge do with replicas that no ReplicaSet has. */
export function stepOf({ input, decision }: PlannerOutput<Deployment>): SurgeStep {
  const { mode, onlySuperseded, partitions } = input.desired;
  // A run that is superseded still replaces the pods that it has removed, or they would be replaced twice.
  const isFailing = (mode === 'stall' && !onlySuperseded) || decision.kind === 'failed';
  return { partitions, addsNewPods: !isFailing && !input.startWait };
}

/** Creates the hold's ReplicaSet: at the start of a surge, and after someone has deleted it. */
export function createDestination(cluster: Cluster, hold: Hold, held: ReplicaSetHold): ApiRequest {
  const { template: present } = cluster.workload.spec;
  const withKey = (key: string): Template | undefined =>
    [hold.good, present].find((each) => templateKey(each) === key) ?? held.templates[key];
  const base = held.bases[held.destination];
  // Its lost pods come back as they were before the rollout, so that none passes the step.
  const template = withKey(base ?? (hold.rollingBack ? '' : hold.template)) ?? hold.good;
  return createHeld(cluster, held.destination, template, templateKey(template) !== base);
}

/** The next write that gives a held Deployment its replicas, with no new pod beyond the step. */
export function keepReplicas(cluster: Cluster, hold: Hold): ApiRequest | undefined {
  const { workload } = cluster;
  const { replicaSets: held } = hold;
  if (!held) return undefined;
  const { destination, others } = replicaSetsOfHold(cluster, hold);
  if (!destination) return createDestination(cluster, hold, held);
  const size = replicasOf(workload);
  const old = others.filter((set) => replicasOf(set) > 0);
  if (!held.spansSets) {
    if (replicasOf(destination) !== size) return scale(workload, destination, size);
    return old[0] && scale(workload, old[0], 0);
  }
  const good = templateKey(hold.good);
  const fallback =
    [destination, ...old, ...others].find((set) => templateKeyOf(set) === good) ?? old[0];
  const sets = { destination, old, fallback };
  const step = held.step ?? { partitions: [replicasOf(destination)], addsNewPods: false };
  const active = [destination, ...old].filter((set) => replicasOf(set) > 0);
  const isTooLarge = totalOf(active) > size + surgeOf(workload, undefined);
  if (isTooLarge || active.some((set) => !isSizedFor(set, size))) {
    return followScaling(cluster, sets, step);
  }
  return wouldOverlap(cluster, others) ? undefined : fillGap(cluster, hold, sets, step);
}

/** The run's next change of a ReplicaSet's size, apart from the removal of old pods. */
export function resize(
  plan: PlannerOutput<Deployment>,
  hold: Hold,
  destination: ReplicaSet,
  others: ReplicaSet[],
): ApiRequest | undefined {
  const { cluster } = plan.input;
  const old = others.filter((set) => replicasOf(set) > 0);
  if (hold.replicaSets?.spansSets) {
    const mayStart = startsPods(plan) && !wouldOverlap(cluster, others);
    return keepReplicas(cluster, hold) ?? (mayStart ? surge(plan, destination, old) : undefined);
  }
  const isLeftToController = old.length === 0 && controllerScales(cluster.workload, destination);
  return isLeftToController ? undefined : keepReplicas(cluster, hold);
}

/** Under the strategy Recreate, a pod starts only once the one that it follows has gone. */
function wouldOverlap(cluster: Cluster, others: ReplicaSet[]): boolean {
  const isShrinking = (set: ReplicaSet): boolean =>
    !hasObserved(set) ||
    podsOf(cluster, set).length > replicasOf(set) ||
    cluster.pods.some(
      (pod) => pod.metadata.deletionTimestamp && isLeaving(pod) && isControlledBy(pod, set),
    );
  return cluster.workload.spec.strategy?.type === 'Recreate' && others.some(isShrinking);
}

/**
 * The guard lets it scale only a ReplicaSet that has every pod and is not hidden. And if that has
 * the Deployment's template, the controller first tries to make it the latest, and gets no further.
 */
function controllerScales({ spec }: Deployment, set: ReplicaSet): boolean {
  const hasEveryPod = replicasOf(set) > 0 && isSizedFor(set, replicasOf(set));
  return hasEveryPod && !isMarked(set) && templateKeyOf(set) !== templateKey(spec.template);
}

/** Whether the Deployment had that many replicas when the ReplicaSet was last scaled. */
export function isSizedFor({ metadata }: ReplicaSet, size: number): boolean {
  return metadata.annotations?.[DESIRED_REPLICAS] === String(size);
}

export function totalOf(sets: ReplicaSet[]): number {
  return sets.reduce((sum, set) => sum + replicasOf(set), 0);
}

/** After a change of `replicas`: no pod beyond the step is new, and none is left over. */
function followScaling(
  cluster: Cluster,
  { destination, old, fallback }: Sets,
  { partitions }: SurgeStep,
): ApiRequest | undefined {
  const { workload } = cluster;
  const size = replicasOf(workload);
  const wantedNew = Math.min(replicasOf(destination), partitionOf(partitions, size));
  // Old pods stand in for new ones that are not ready, as far as maxSurge allows.
  const ready = Math.min(wantedNew, podsOf(cluster, destination).filter(hasReadyCondition).length);
  let room = size - Math.max(ready, wantedNew - surgeOf(workload, undefined));
  const lastGoodFirst = old.toSorted((a, b) => Number(b === fallback) - Number(a === fallback));
  const wanted = lastGoodFirst.map((set): [ReplicaSet, number] => {
    const replicas = Math.min(replicasOf(set), room);
    room -= replicas;
    return [set, replicas];
  });
  // The controller may not write the hidden destination. Scaled last, it shows until the end that
  // the Deployment was scaled, even if the controller updates the annotations of the others.
  const due = [...wanted, [destination, wantedNew] as const].find(
    ([set, replicas]) => replicasOf(set) !== replicas || (replicas > 0 && !isSizedFor(set, size)),
  );
  return due && scale(workload, ...due);
}

/** Gives replicas that no ReplicaSet has to the new template as far as the step allows. */
function fillGap(
  cluster: Cluster,
  hold: Hold,
  { destination, old, fallback }: Sets,
  { partitions, addsNewPods }: SurgeStep,
): ApiRequest | undefined {
  const { workload } = cluster;
  const size = replicasOf(workload);
  const gap = size - totalOf([destination, ...old]);
  if (gap <= 0) return undefined;
  const room = addsNewPods ? partitionOf(partitions, size) - replicasOf(destination) : 0;
  if (room > 0) return scale(workload, destination, replicasOf(destination) + Math.min(gap, room));
  if (fallback) return scale(workload, fallback, replicasOf(fallback) + gap);
  const { goodDestination = '', bases = {} } = hold.replicaSets ?? {};
  const good = templateKey(hold.good);
  // Under its old name it adopts the pods that a deletion with --cascade=orphan has left.
  const isFree = bases[goodDestination] === good && goodDestination !== destination.metadata.name;
  const name = isFree ? goodDestination : nameFor(workload, good, hold.rollout);
  return createHeld(cluster, name, hold.good, false);
}

/** Starts the step's new pods, as far as maxSurge allows. */
function surge(
  { input }: PlannerOutput<Deployment>,
  destination: ReplicaSet,
  old: ReplicaSet[],
): ApiRequest | undefined {
  const { cluster, layout, desired } = input;
  const { workload } = cluster;
  const partition = partitionOf(desired.partitions, layout.size);
  const wanted = Math.min(partition, layout.size + surgeOf(workload, undefined) - totalOf(old));
  if (wanted > replicasOf(destination)) return scale(workload, destination, wanted);
  // Old replicas that can get no pod, as under a full quota, are given up at no cost to the budget.
  const toRemove = layout.creationFailure ? totalOf(old) - (layout.size - partition) : 0;
  for (const set of old) {
    const pods = Math.max(podsOf(cluster, set).length, set.status?.replicas ?? 0);
    const count = Math.min(replicasOf(set) - pods, toRemove);
    if (count > 0) return scale(workload, set, replicasOf(set) - count);
  }
  return undefined;
}

export function scale(workload: Deployment, set: ReplicaSet, replicas: number): ApiRequest {
  const annotations = sizeAnnotations(replicasOf(workload), surgeOf(workload, undefined));
  const write: WorkloadWrite = {
    kind: 'scaleReplicaSet',
    replicaSet: set.metadata.name,
    from: replicasOf(set),
    to: replicas,
  };
  return editSet(set, { name: 'balance', write }, { spec: { replicas }, annotations });
}
