import { same } from '../api/fingerprint.js';
import type { Deployment, Pod } from '../objects/objects.js';
import { isControlledBy } from '../objects/pod.js';
import { templateKey } from '../objects/template.js';
import type { ClusterState } from '../planner/cluster-state.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import type { PlannerInput } from '../planner/planner-input.js';
import { budgetOf } from '../progress/steps.js';
import type { Hold } from '../stored/hold.js';
import type { ApiRequest, GuardedAdapter, LayoutTarget, PodRemoval } from '../kinds/adapter.js';
import { surgeOf } from '../kinds/deployment-strategy.js';
import { deletedFirst } from '../kinds/deployment-surge.js';
import {
  beforeHandBack as nextOfHandBack,
  createsPods,
  replicaSetsOfHold,
  setTargetTemplate,
} from '../kinds/deployment-writes.js';
import { deployment } from '../kinds/deployment.js';
import { holdWrite } from '../kinds/hold-write.js';
import type { Layout } from '../kinds/layout.js';
import {
  isMarked,
  makeLatest,
  podsOf,
  replicaSetsOf,
  replicasOf,
  revisionOf,
  templateKeyOf,
} from '../kinds/replicasets.js';
import { hasObserved } from '../kinds/revisions.js';
import { strategyChange, underGuard, withLiveStrategy } from './common.js';
import { withTrueCounts } from './deployment-status.js';
import { mayNeedHealing, nextHealing } from './healing.js';
import {
  afterGuard,
  controllerHasTakenOver,
  matches,
  show,
  tendHistory,
} from './hidden-replicasets.js';
import { createDestination, resize, stepOf } from './replicaset-sizes.js';

export const guardedDeployment: GuardedAdapter<Deployment> = {
  ...underGuard(deployment),
  strategyTypes: ['RollingUpdate', 'Recreate'],
  layout,
  hold: (cluster, draft, options, methods) => ({
    hold: deployment.hold(cluster, draft, options, methods).hold,
    fields: strategyChange(deployment, cluster.workload, draft),
  }),
  beforePods,
  removal,
  beforeHandBack,
  wouldBeStuck: (workload) => replicasOf(workload) === 0,
  isBehind,
  afterGuard,
  controllerHasTakenOver,
  withTrueCounts,
  isFullyReady: (workload) => (workload.status?.readyReplicas ?? 0) >= replicasOf(workload),
  mayNeedHealing,
  nextHealing,
};

function layout(cluster: ClusterState<Deployment>, aim: LayoutTarget): Layout {
  const { workload } = cluster;
  const plain = deployment.layout(cluster, withLiveStrategy(deployment, workload, aim));
  const sets = replicaSetsOf(cluster);
  const isLagging =
    sets.some((set) => !hasObserved(set) || podsOf(cluster, set).length > replicasOf(set)) ||
    sets.reduce((sum, set) => sum + replicasOf(set), 0) < plain.size;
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

function beforePods(plan: PlannerOutput<Deployment>, hold: Hold): ApiRequest | undefined {
  const { input, decision } = plan;
  const { cluster, target, desired } = input;
  const { destination, others } = replicaSetsOfHold(cluster, hold);
  const { replicaSets: held } = hold;
  if (!held || !input.policy.changesTemplate) return undefined;
  if (!destination) return createDestination(cluster, hold, held);

  const isHandingBack = desired.mode === 'end' && decision.kind === 'reached';
  const history = isHandingBack ? undefined : tendHistory(cluster, hold, destination, others);
  if (history) return history;
  if (createsPods(plan, hold) && templateKeyOf(destination) !== target.key) {
    return setTargetTemplate(plan, destination, 'balance');
  }
  const step = stepOf(plan);
  if (held.spansSets && !same(held.step, step)) {
    const stored = { ...hold, replicaSets: { ...held, step } };
    const request = holdWrite(deployment.resource, cluster, stored);
    return { name: 'balance', write: { kind: 'storeStep' }, ...request };
  }
  return resize(plan, hold, destination, others);
}

/** Pods are marked as the cheapest to delete, and their ReplicaSet is scaled down by as many. */
function removal({ cluster, now }: PlannerInput<Deployment>, pods: Pod[]): PodRemoval | undefined {
  const revision = replicaSetsOf(cluster).find((set) => pods[0] && isControlledBy(pods[0], set));
  if (!revision) return undefined;
  const own = pods.filter((pod) => isControlledBy(pod, revision));
  const edit = { spec: { replicas: Math.max(0, replicasOf(revision) - own.length) } };
  return { pods: own, annotations: deletedFirst(now), revision, edit };
}

function beforeHandBack(plan: PlannerOutput<Deployment>, hold: Hold): ApiRequest | undefined {
  const { cluster, target } = plan.input;
  const { workload } = cluster;
  const { destination, latest } = replicaSetsOfHold(cluster, hold);
  const next = nextOfHandBack(plan, hold);
  if (!destination || (next && next.write.kind !== 'makeLatestRevision')) return next;
  // After a rollback, the template that failed stays the latest revision until it is reverted.
  if (target.key !== templateKey(workload.spec.template)) {
    return isMarked(destination) ? { ...show(destination), name: 'handBack' } : undefined;
  }
  if (matches(workload, destination) && revisionOf(destination) > latest) return undefined;
  return makeLatest(workload, destination, latest + 1, surgeOf(workload, undefined));
}
