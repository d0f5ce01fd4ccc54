/*
 * A Deployment's hold names one ReplicaSet, the destination, that ends up with every pod. In an
 * update in place it is the one that has them already. In a surge it is another.
 */
import { same } from '../../api/fingerprint.js';
import { Refusal } from '../../api/refusal.js';
import type { Options } from '../../api/spec.js';
import type { ClusterState } from '../../kinds/cluster-state.js';
import {
  isRecreate,
  ownMaxUnavailable,
  stopsAllFirst,
  surgeOf,
} from '../../kinds/deployment-strategy.js';
import { baseOf, deployment } from '../../kinds/deployment.js';
import { hopelessBudgets } from '../../kinds/disruption-budgets.js';
import {
  activeSetsOf,
  podsOf,
  replicaSetsOf,
  replicasOf,
  revisionOf,
  templateKeyOf,
  totalOf,
} from '../../kinds/replicasets.js';
import type { Deployment, ReplicaSet } from '../../objects/objects.js';
import { containersReady, hasReadyCondition } from '../../objects/pod.js';
import { templateKey, without, withoutRevisionMarks } from '../../objects/template.js';
import { type SurgeReason, describeSurgeReason } from '../../reasons/method.js';
import { type Hold, type ReplicaSetHold, isLastingGuard } from '../../stored/hold.js';
import { disrupts } from '../../update/method.js';
import type { ApiRequest } from '../api-request.js';
import type { HeldPlan, HoldDraft } from '../holder-adapter.js';
import { editSet, setTemplate, unusedNameFor } from './writes.js';

type DeploymentHold = Hold & { replicaSets: ReplicaSetHold };

/** Completes the hold, for an update in place if the pods and the Deployment's strategy allow that. */
export function withDestination(
  cluster: ClusterState<Deployment>,
  draft: HoldDraft,
): DeploymentHold {
  const { workload } = cluster;
  const { hold } = draft;
  if (workload.spec.paused && !hold.replicaSets && !hold.rollingBack) {
    throw new Refusal(
      `Deployment ${workload.metadata.name} is paused. First: kubectl rollout resume.`,
    );
  }
  const forSurge = nameOfSetWith(cluster, hold.template) ?? unusedNameFor(cluster, hold.template);
  if (hold.rollingBack) {
    const name = goodDestinationOf(cluster, hold);
    const original = replicaSetsOf(cluster).find(({ metadata }) => metadata.name === name);
    return holdWith(cluster, hold, original?.metadata.name ?? forSurge);
  }
  const unused = unusedSurgeOf(cluster, hold);
  const [only, another] = activeSetsOf(cluster).filter((set) => set !== unused);
  if (!only || another) return holdWith(cluster, hold, forSurge);
  const { replicaSets } = holdWith(cluster, hold, only.metadata.name);
  const inPlace = { ...hold, replicaSets: { ...replicaSets, spansSets: false } };
  const reason = whySurge(cluster, { ...draft, hold: inPlace });
  if (!reason) return inPlace;
  // Pods that were patched to another template cannot be surged within their own ReplicaSet.
  const needsAnother =
    forSurge === only.metadata.name &&
    hold.holder.kind === 'guard' &&
    reason.kind !== 'othersNeedRecreation';
  const name = needsAnother ? unusedNameFor(cluster, hold.template) : forSurge;
  return holdWith(cluster, hold, name, reason);
}

/** The destination of a guarded surge that has neither a ready pod nor an old one removed yet. */
export function unusedSurgeOf(
  cluster: ClusterState<Deployment>,
  hold: Hold,
): ReplicaSet | undefined {
  const { destination, old } = replicaSetsOfHold(cluster, hold);
  const isWhole = old.length === 1 && totalOf(old) >= replicasOf(cluster.workload);
  const isUnused =
    hold.holder.kind === 'guard' &&
    isWhole &&
    destination &&
    !podsOf(cluster, destination).some(hasReadyCondition);
  return isUnused ? destination : undefined;
}

/** Why the pods cannot stay in their ReplicaSet, which the draft has as its destination. */
function whySurge(cluster: ClusterState<Deployment>, draft: HoldDraft): SurgeReason | undefined {
  const { workload } = cluster;
  const { hold, options } = draft;
  const maxSurge = surgeOf(workload, hold);
  // With no surge a paused Deployment's pods are evicted. Under the guard they can always be moved.
  if (maxSurge === 0 && hold.holder.kind !== 'guard') return undefined;
  // Pods that are stuck, on a dead node or in an unused surge are removed, and the others can still stay.
  const methods = draft
    .methodsUnder(hold)
    .filter(({ reason }) => !['surge', 'nodeNotReady', 'staysUnready'].includes(reason.kind));
  if (methods.some(({ kind }) => kind === 'Recreate')) return { kind: 'othersNeedRecreation' };
  const reason = whyNotOneByOne(cluster, hold, options);
  if (reason?.kind !== 'stopsAllFirst') return methods.some(disrupts) ? reason : undefined;
  const pods = deployment
    .layout(cluster, { key: hold.template, hold, vacated: [] })
    .slots.flatMap(({ pod, runs }) => (pod ? [{ pod, isUpdated: runs === hold.template }] : []));
  // Its own controller would keep an updated pod that serves, and the versions have met already.
  if (pods.some(({ pod, isUpdated }) => isUpdated && hasReadyCondition(pod))) return undefined;
  // No single pod may be recreated, so one that is stuck is cured together with the others.
  const isStuck = pods.some(({ pod, isUpdated }) => !isUpdated && !containersReady(pod));
  return methods.some(disrupts) || isStuck ? reason : undefined;
}

/** Why no serving pod may simply be restarted, whatever the change. */
export function whyNotOneByOne(
  cluster: ClusterState<Deployment>,
  hold: Hold,
  options: Options,
): SurgeReason | undefined {
  const { workload } = cluster;
  const size = replicasOf(workload);
  if (stopsAllFirst(workload, hold, options)) return { kind: 'stopsAllFirst' };
  // With no surge, Kubernetes lets one pod go even if maxUnavailable comes to 0.
  if (options.strategy === 'InPlaceOnly' || surgeOf(workload, hold) === 0) return undefined;
  if (options.maxUnavailable === undefined && ownMaxUnavailable(workload, hold, size) === 0) {
    return { kind: 'noneMayBeUnavailable' };
  }
  const needsEveryPod = isLastingGuard(hold.holder) && hopelessBudgets(cluster, size, 0).length > 0;
  return needsEveryPod ? { kind: 'budgetNeedsEveryPod' } : undefined;
}

function holdWith(
  cluster: ClusterState<Deployment>,
  hold: Hold,
  destination: string,
  reason?: SurgeReason,
): DeploymentHold {
  const { spec } = cluster.workload;
  const earlier = hold.replicaSets;
  const active = activeSetsOf(cluster);
  const known = replicaSetsOf(cluster).filter(
    (set) => active.includes(set) || set.metadata.name === destination,
  );
  const running = [spec.template, ...active.map((set) => set.spec.template ?? {})];
  const templates = {
    ...earlier?.templates,
    ...Object.fromEntries(running.map((each) => [templateKey(each), withoutRevisionMarks(each)])),
  };
  const leftByLiftedHold = same(spec.strategy, hold.strategy) ? undefined : spec.strategy;
  const replicaSets = {
    destination,
    goodDestination: goodDestinationOf(cluster, hold),
    spansSets: active.some((set) => set.metadata.name !== destination),
    strategy: earlier ? earlier.strategy : leftByLiftedHold,
    why: reason && describeSurgeReason(reason),
    bases: Object.fromEntries(
      known.map((set) => [set.metadata.name, baseOf(cluster, set, earlier)]),
    ),
    templates: without(templates, templateKey(hold.good)),
  };
  return { ...hold, replicaSets };
}

function goodDestinationOf(cluster: ClusterState<Deployment>, hold: Hold): string | undefined {
  if (hold.replicaSets) return hold.replicaSets.goodDestination;
  return nameOfSetWith(cluster, templateKey(hold.good));
}

function nameOfSetWith(cluster: ClusterState<Deployment>, key: string): string | undefined {
  const sets = [...activeSetsOf(cluster), ...replicaSetsOf(cluster)];
  return sets.find((set) => templateKeyOf(set) === key)?.metadata.name;
}

/** `old` are the others that have replicas, and `latest` is the highest revision among the others. */
export function replicaSetsOfHold(
  cluster: ClusterState<Deployment>,
  hold: Hold,
): { destination?: ReplicaSet; others: ReplicaSet[]; old: ReplicaSet[]; latest: number } {
  const sets = replicaSetsOf(cluster);
  const destination = sets.find(({ metadata }) => metadata.name === hold.replicaSets?.destination);
  const others = sets.filter((set) => set !== destination);
  const old = others.filter((set) => replicasOf(set) > 0);
  return { destination, others, old, latest: Math.max(0, ...others.map(revisionOf)) };
}

/**
 * Gives the destination the target's template once it is about to start pods. Until then it keeps
 * its own, so that a lost pod comes back on the old template.
 */
export function prepareForNewPods(
  plan: HeldPlan<Deployment>,
  destination: ReplicaSet,
): ApiRequest | undefined {
  const {
    cluster: { workload },
    hold,
    batch,
    target,
  } = plan;
  // Under Recreate, a replica that is added later must not start the old version beside the new.
  const isOnlyPod =
    hold.holder.kind === 'guard' && isRecreate(workload) && replicasOf(workload) === 1;
  const startsPods =
    hold.rollingBack ||
    hold.replicaSets?.spansSets ||
    batch.some(({ recreates, disrupts }) => recreates || (disrupts && isOnlyPod));
  if (!startsPods || templateKeyOf(destination) === target.key) return undefined;
  return setTargetTemplate(plan, destination, 'balance');
}

export function setTargetTemplate(
  { target }: HeldPlan<Deployment>,
  destination: ReplicaSet,
  name: ApiRequest['name'],
): ApiRequest {
  const write = { kind: 'setReplicaSetTemplate', replicaSet: destination.metadata.name } as const;
  return editSet(destination, { name, write }, setTemplate(destination, target.template, true));
}
