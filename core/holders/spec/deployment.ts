import { same } from '../../api/fingerprint.js';
import { KEYS } from '../../api/keys.js';
import type { ClusterState } from '../../kinds/cluster-state.js';
import { strategyWithSurge, surgeOf, userStrategy } from '../../kinds/deployment-strategy.js';
import { deployment } from '../../kinds/deployment.js';
import { holdAnnotation } from '../../kinds/object-edit.js';
import { isMarked, replicaSetsOf, replicasOf, templateKeyOf } from '../../kinds/replicasets.js';
import type { Deployment } from '../../objects/objects.js';
import { hasGate } from '../../objects/pod.js';
import type { Hold } from '../../stored/hold.js';
import type { ApiRequest } from '../api-request.js';
import { holdWrite } from '../hold-write.js';
import type { HeldPlan, HoldChanges, HoldDraft, SpecAdapter } from '../holder-adapter.js';
import {
  prepareForNewPods,
  replicaSetsOfHold,
  withDestination,
} from '../replicasets/destination.js';
import { nextOfHandBack } from '../replicasets/hand-back.js';
import { createSet, editSet } from '../replicasets/writes.js';
import { hideFromController, removalByMove, resizeThroughController } from './replicaset-sizes.js';

export const deploymentBySpec: SpecAdapter<Deployment> = {
  layout: deployment.layout,
  wouldReplace: deployment.wouldReplace,
  lock: { field: 'paused', value: true },
  isHeld: ({ spec }) => spec.paused === true,
  showsHold: ({ spec }) => spec.paused === true,
  ownStrategy: userStrategy,
  withLaterWrites,

  hold,
  beforePods,
  removal: removalByMove,
  beforeHandBack: nextOfHandBack,
  afterHandBack: removeHoldCopy,
};

/**
 * The workflow's copy of a hold lacks the maxSurge that its surge wrote later. So a live strategy
 * that differs from the Deployment's own only in that way counts as written by the hold.
 */
function withLaterWrites(workload: Deployment, copy: Hold): Hold {
  const live = workload.spec.strategy;
  const maxSurge = live?.rollingUpdate?.maxSurge;
  if (!copy.replicaSets?.spansSets || typeof maxSurge !== 'number') return copy;
  const strategy = strategyWithSurge(copy.strategy, maxSurge, replicasOf(workload));
  return same(live, strategy) ? { ...copy, replicaSets: { ...copy.replicaSets, strategy } } : copy;
}

function hold(cluster: ClusterState<Deployment>, draft: HoldDraft): HoldChanges {
  const held = withDestination(cluster, draft);
  const { spansSets, strategy: written } = held.replicaSets;
  // Paused under the strategy Recreate, a Deployment ignores changes of its replicas.
  const leavesRecreate = same(written, { type: 'Recreate' }) && !spansSets;
  const fields = { paused: true, ...(leavesRecreate && { strategy: held.strategy }) };
  // If the destination is full, as when a canary is rolled back, the controller would remove the
  // other pods with no hook or drain.
  const { destination } = replicaSetsOfHold(cluster, held);
  const isFull =
    destination && replicasOf(destination) >= Math.max(1, replicasOf(cluster.workload));
  const needsHookOrDrain =
    draft.options.hooks.beforeUpdate.length > 0 || cluster.pods.some(({ spec }) => hasGate(spec));
  const first =
    isFull && spansSets && !isMarked(destination) && needsHookOrDrain
      ? hideFromController(destination, destination.spec.template ?? {})
      : undefined;
  return { hold: held, fields, first };
}

function beforePods(plan: HeldPlan<Deployment>): ApiRequest | undefined {
  const { cluster, hold, target } = plan;
  const { destination, others, old, latest } = replicaSetsOfHold(cluster, hold);
  if (!hold.replicaSets || !plan.changesTemplate) return undefined;
  // While the hold was lifted, the controller may have filled a ReplicaSet of its own from the same
  // template. Once that is full it empties every other, so scaling the destination would never end.
  const rival = others.find(
    (set) =>
      !isMarked(set) &&
      templateKeyOf(set) === target.key &&
      replicasOf(set) > (destination ? replicasOf(destination) : 0),
  );
  if (rival) {
    const { name } = rival.metadata;
    const bases = { [name]: target.key, ...hold.replicaSets.bases };
    const replicaSets = { ...hold.replicaSets, destination: name, bases };
    const write = { kind: 'useControllersReplicaSet', replicaSet: name } as const;
    return {
      name: 'balance',
      write,
      ...holdWrite('Deployment', cluster, { ...hold, replicaSets }),
    };
  }
  if (!destination) {
    const name = hold.replicaSets.destination;
    const write = { kind: 'createReplicaSet', replicaSet: name } as const;
    const maxSurge = surgeOf(cluster.workload, hold);
    const set = { name, template: target.template, revision: latest + 1, maxSurge };
    return createSet(cluster.workload, { name: 'balance', write }, set);
  }
  return (
    prepareForNewPods(plan, destination) ??
    (old.length > 0 ? resizeThroughController(plan, { destination, old }) : undefined)
  );
}

/** The controller copies a Deployment's annotations to its ReplicaSet, and an undo copies them back. */
function removeHoldCopy(cluster: ClusterState<Deployment>): ApiRequest | undefined {
  const set = replicaSetsOf(cluster).find(({ metadata }) => metadata.annotations?.[KEYS.hold]);
  if (!set) return undefined;
  const write = { kind: 'removeHoldCopy', replicaSet: set.metadata.name } as const;
  return editSet(set, { name: 'handBack', write }, { annotations: holdAnnotation(undefined) });
}
