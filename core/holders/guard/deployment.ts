import { same } from '../../api/fingerprint.js';
import { budgetOf } from '../../api/steps.js';
import type { LayoutTarget } from '../../kinds/adapter.js';
import type { ClusterState } from '../../kinds/cluster-state.js';
import { surgeOf } from '../../kinds/deployment-strategy.js';
import { deployment } from '../../kinds/deployment.js';
import type { Layout } from '../../kinds/layout.js';
import {
  isMarked,
  podsOf,
  replicaSetsOf,
  replicasOf,
  revisionOf,
  templateKeyOf,
  totalOf,
} from '../../kinds/replicasets.js';
import { hasObserved } from '../../kinds/revisions.js';
import type { Deployment, Pod, ReplicaSet } from '../../objects/objects.js';
import { isControlledBy } from '../../objects/pod.js';
import { templateKey } from '../../objects/template.js';
import type { ApiRequest } from '../api-request.js';
import { holdWrite } from '../hold-write.js';
import type { GuardAdapter, HeldPlan, PodRemoval } from '../holder-adapter.js';
import {
  prepareForNewPods,
  replicaSetsOfHold,
  unusedSurgeOf,
  whyNotOneByOne,
  withDestination,
} from '../replicasets/destination.js';
import { nextOfHandBack } from '../replicasets/hand-back.js';
import { runOf } from '../replicasets/surge.js';
import { makeLatest, removalOf } from '../replicasets/writes.js';
import { withTrueCounts } from './deployment-status.js';
import { strategyChange, withStrategy } from './every-kind.js';
import { mayNeedHealing, nextHealing } from './healing.js';
import {
  afterGuard,
  controllerHasTakenOver,
  matches,
  missingRevision,
  show,
  tendHistory,
} from './hidden-replicasets.js';
import { createDestination, isSizedFor, isStoppingAll, keepReplicas } from './replicaset-sizes.js';
import { statusInItsPlace } from './status-in-its-place.js';

export const guardedDeployment: GuardAdapter<Deployment> = {
  strategyTypes: ['RollingUpdate', 'Recreate'],
  layout,
  wouldReplace: deployment.wouldReplace,
  ownStrategy: ({ spec }) => spec.strategy ?? {},
  hold: (cluster, draft) => ({
    hold: withDestination(cluster, draft),
    fields: strategyChange('Deployment', cluster.workload, draft.hold),
  }),
  beforePods,
  removal,
  beforeHandBack,
  wouldBeStuck: (workload) => replicasOf(workload) === 0,
  isBehind,
  afterGuard,
  controllerHasTakenOver,
  withTrueCounts,
  statusInItsPlace,
  missingRevision,
  mayNeedHealing,
  nextHealing,
};

function layout(cluster: ClusterState<Deployment>, target: LayoutTarget): Layout {
  const { workload } = cluster;
  const plain = deployment.layout(cluster, withStrategy(target, workload.spec.strategy));
  const sets = replicaSetsOf(cluster);
  const isLagging =
    sets.some((set) => !hasObserved(set) || podsOf(cluster, set).length > replicasOf(set)) ||
    (totalOf(sets) < plain.size && !isStoppingAll(cluster, target.hold));
  const cannotSurge = surgeOf(workload, undefined) === 0;
  return {
    ...plain,
    scalesReplicaSets: true,
    paused: workload.spec.paused,
    maxUnavailable: cannotSurge ? budgetOf(plain.maxUnavailable, plain.size) : plain.maxUnavailable,
    // A lone pod's successor is started only once it has gone, so the two never overlap.
    recreationBan: plain.size > 1 ? plain.recreationBan : undefined,
    controllerLag: isLagging ? { kind: 'controller', of: 'Deployment' } : undefined,
  };
}

function isBehind(cluster: ClusterState<Deployment>): boolean {
  const sets = replicaSetsOf(cluster);
  const own = sets.find((set) => matches(cluster.workload, set));
  // The guard lets the controller create a Deployment's first ReplicaSet.
  if (!own) return sets.length > 0;
  return sets.some(
    (set) => set !== own && (replicasOf(set) > 0 || revisionOf(set) >= revisionOf(own)),
  );
}

function beforePods(plan: HeldPlan<Deployment>): ApiRequest | undefined {
  const { cluster, hold, step } = plan;
  const { destination, others, old } = replicaSetsOfHold(cluster, hold);
  const { replicaSets: held } = hold;
  if (!held || !plan.changesTemplate) return undefined;
  if (!destination) return createDestination(cluster, hold, held);

  const redirected = redirect(plan);
  if (redirected) return redirected;
  // What an unused surge has started goes first, or it would count as a reason to recreate pods.
  if (!held.spansSets && old.length > 0) return keepReplicas(cluster, hold);
  const first =
    (plan.isHandingBack ? undefined : tendHistory(cluster, destination, others)) ??
    prepareForNewPods(plan, destination);
  if (first) return first;
  if (held.spansSets && !same(held.step, step)) {
    const request = holdWrite('Deployment', cluster, { ...hold, replicaSets: { ...held, step } });
    return { name: 'balance', write: { kind: 'storeStep' }, ...request };
  }
  const isLeftToController =
    !held.spansSets && old.length === 0 && controllerScales(cluster.workload, destination);
  return isLeftToController ? undefined : keepReplicas(cluster, hold, runOf(plan));
}

/** Changes between in place and a surge, when the strategy, the options or the replicas have changed. */
function redirect({
  cluster,
  hold,
  batch,
  startsPods,
  draft,
}: HeldPlan<Deployment>): ApiRequest | undefined {
  if (!startsPods || hold.rollingBack) return undefined;
  const reason = whyNotOneByOne(cluster, hold, draft.options);
  // Under Recreate no restart has to be due, since a new pod may be waiting for the old ones to stop.
  const wouldBreakIt =
    reason?.kind === 'stopsAllFirst' ||
    batch.some(({ disrupts, alreadyDown }) => disrupts && !alreadyDown);
  const mayChange = hold.replicaSets?.spansSets
    ? !reason && unusedSurgeOf(cluster, hold)
    : reason && wouldBreakIt;
  const next = mayChange && withDestination(cluster, draft);
  if (!next || next.replicaSets.destination === hold.replicaSets?.destination) return undefined;
  const write = { kind: next.replicaSets.spansSets ? 'goOnWithSurge' : 'goOnInPlace' } as const;
  return { name: 'balance', write, ...holdWrite('Deployment', cluster, next) };
}

/**
 * The guard lets the controller scale only a ReplicaSet that has every pod and is not hidden. If that
 * has the Deployment's template, the controller first tries to raise its revision, which is denied.
 */
function controllerScales({ spec }: Deployment, set: ReplicaSet): boolean {
  const hasEveryPod = replicasOf(set) > 0 && isSizedFor(set, replicasOf(set));
  return hasEveryPod && !isMarked(set) && templateKeyOf(set) !== templateKey(spec.template);
}

function removal(cluster: ClusterState<Deployment>, pods: Pod[]): PodRemoval | undefined {
  const set = replicaSetsOf(cluster).find((each) => pods[0] && isControlledBy(pods[0], each));
  if (!set) return undefined;
  const own = pods.filter((pod) => isControlledBy(pod, set));
  return removalOf(own, { set, replicas: Math.max(0, replicasOf(set) - own.length) }, cluster.now);
}

function beforeHandBack(plan: HeldPlan<Deployment>): ApiRequest | undefined {
  const { cluster, hold, target } = plan;
  const { workload } = cluster;
  const { destination, latest } = replicaSetsOfHold(cluster, hold);
  const next = nextOfHandBack(plan);
  if (!destination || (next && next.write.kind !== 'makeLatestRevision')) return next;
  // After a rollback, the template that failed stays the latest revision until it is reverted.
  if (target.key !== templateKey(workload.spec.template)) {
    return isMarked(destination) ? { ...show(destination), name: 'handBack' } : undefined;
  }
  if (matches(workload, destination) && revisionOf(destination) > latest) return undefined;
  return makeLatest(workload, destination, latest + 1, surgeOf(workload, undefined));
}
