import type { Deployment, ObservedWorkload, ReplicaSet } from '../objects/objects.js';
import { path } from '../objects/paths.js';
import { templateKey, without } from '../objects/template.js';
import type { ClusterState } from '../planner/cluster-state.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';
import type { Hold } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import type { ApiRequest } from './adapter.js';
import { surgeOf } from './deployment-strategy.js';
import { surgeWrite } from './deployment-surge.js';
import { holdWrite } from './hold-write.js';
import { holdAnnotation } from './object-edit.js';
import { REVISION } from './replicaset-metadata.js';
import {
  type RequestLabel,
  createSet,
  editSet,
  isMarked,
  makeLatest,
  nameFor,
  recordIn,
  replicaSetsOf,
  replicasOf,
  revisionOf,
  setTemplate,
  templateKeyOf,
} from './replicasets.js';

/** `destination` ends up with every pod. `latest` is the highest revision among the others. */
export function replicaSetsOfHold(
  cluster: ClusterState<Deployment>,
  hold: Hold,
): { destination?: ReplicaSet; others: ReplicaSet[]; latest: number } {
  const sets = replicaSetsOf(cluster);
  const destination = sets.find(({ metadata }) => metadata.name === hold.replicaSets?.destination);
  const others = sets.filter((set) => set !== destination);
  return { destination, others, latest: Math.max(0, ...others.map(revisionOf)) };
}

export function setTargetTemplate(
  { input }: PlannerOutput<Deployment>,
  destination: ReplicaSet,
  name: ApiRequest['name'],
): ApiRequest {
  const write: WorkloadWrite = {
    kind: 'setReplicaSetTemplate',
    replicaSet: destination.metadata.name,
  };
  return editSet(
    destination,
    { name, write },
    setTemplate(destination, input.target.template, true),
  );
}

export function beforePods(plan: PlannerOutput<Deployment>, hold: Hold): ApiRequest | undefined {
  const { input } = plan;
  const { cluster, target } = input;
  const { destination, others, latest } = replicaSetsOfHold(cluster, hold);
  if (!hold.replicaSets || !input.policy.changesTemplate) return undefined;
  // While the hold is lifted, the controller may fill a ReplicaSet of its own from the same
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
    const write: WorkloadWrite = { kind: 'useControllersReplicaSet', replicaSet: name };
    return writeHold(cluster, { name: 'balance', write }, { ...hold, replicaSets });
  }
  if (!destination) {
    const replicaSet = hold.replicaSets.destination;
    const label: RequestLabel = {
      name: 'balance',
      write: { kind: 'createReplicaSet', replicaSet },
    };
    return createSet(cluster.workload, label, {
      name: replicaSet,
      template: target.template,
      revision: latest + 1,
      maxSurge: surgeOf(cluster.workload, hold),
    });
  }
  // Otherwise the ReplicaSet stays as it is, so that a deleted pod comes back on the old template.
  if (createsPods(plan, hold) && templateKeyOf(destination) !== target.key) {
    return setTargetTemplate(plan, destination, 'balance');
  }
  const old = others.filter((set) => replicasOf(set) > 0);
  return old.length > 0 ? surgeWrite(plan, hold, destination, old) : undefined;
}

/**
 * Makes the ReplicaSet of the patched pods the one that the controller would have made. Each write
 * leaves a state that shows which write is next, so a crash between any two loses nothing.
 */
export function beforeHandBack(
  plan: PlannerOutput<Deployment>,
  hold: Hold,
): ApiRequest | undefined {
  const { workload } = plan.input.cluster;
  const { target, templates } = plan.input;
  const { destination, others, latest } = replicaSetsOfHold(plan.input.cluster, hold);
  if (!destination || !hold.replicaSets) return undefined;
  const { name, namespace } = destination.metadata;
  if (templateKeyOf(destination) !== target.key) {
    return setTargetTemplate(plan, destination, 'handBack');
  }

  const base = hold.replicaSets.bases[name] ?? target.key;
  if (base !== target.key) {
    const old = templates.get(base);
    if (
      old &&
      workload.spec.revisionHistoryLimit !== 0 &&
      !others.some((set) => templateKeyOf(set) === base)
    ) {
      return createSet(workload, forHandBack({ kind: 'keepOldTemplate' }), {
        name: nameFor(workload, base, hold.start.id),
        template: old,
        revision: revisionOf(destination),
        maxSurge: surgeOf(workload, hold),
        annotatedLike: destination,
      });
    }
    const replicaSets = { ...hold.replicaSets, bases: without(hold.replicaSets.bases, name) };
    const label = forHandBack({ kind: 'recordPodsUpdated', replicaSet: name });
    return writeHold(plan.input.cluster, label, { ...hold, replicaSets });
  }
  // Under the guard, one with the Deployment's own template must stay hidden from the controller.
  const staysHidden = (set: ReplicaSet): boolean =>
    hold.holder.kind === 'guard' && templateKeyOf(set) === templateKey(workload.spec.template);
  const abandoned = others.find(
    (set) => isMarked(set) && replicasOf(set) === 0 && !staysHidden(set),
  );
  if (abandoned) {
    const label = forHandBack({ kind: 'keepAsRevision', replicaSet: abandoned.metadata.name });
    return unmark(abandoned, label, latest + 1);
  }
  const duplicate = others.find(
    (set) => templateKeyOf(set) === target.key && replicasOf(set) === 0,
  );
  if (duplicate) {
    const { uid, resourceVersion } = duplicate.metadata;
    return {
      ...forHandBack({ kind: 'deleteDuplicate', replicaSet: duplicate.metadata.name }),
      method: 'DELETE',
      path: path('replicasets', namespace, duplicate.metadata.name),
      body: { preconditions: { uid, resourceVersion } },
    };
  }
  if (recordIn(destination) === recordIn(workload)) return undefined;
  return makeLatest(workload, destination, latest + 1, surgeOf(workload, hold));
}

function writeHold(observed: ObservedWorkload, label: RequestLabel, hold: Hold): ApiRequest {
  return { ...label, ...holdWrite('deployments', observed, hold) };
}

function forHandBack(write: WorkloadWrite): RequestLabel {
  return { name: 'handBack', write };
}

function unmark(set: ReplicaSet, label: RequestLabel, revision: number): ApiRequest {
  const annotations = { [REVISION]: String(Math.max(revision, revisionOf(set))) };
  return editSet(set, label, { ...setTemplate(set, set.spec.template ?? {}, false), annotations });
}

/**
 * The controller copies a Deployment's annotations to its ReplicaSet, and an undo copies them back.
 */
export function cleanUp(cluster: ClusterState<Deployment>): ApiRequest | undefined {
  const set = replicaSetsOf(cluster).find(({ metadata }) => metadata.annotations?.[KEYS.hold]);
  if (!set) return undefined;
  const label = forHandBack({ kind: 'removeHoldCopy', replicaSet: set.metadata.name });
  return editSet(set, label, { annotations: holdAnnotation(undefined) });
}

/** Whether a ReplicaSet is about to start pods, which must then have the target's template. */
export function createsPods({ batch }: PlannerOutput<Deployment>, hold: Hold): boolean {
  return Boolean(
    hold.rollingBack ||
    hold.replicaSets?.spansSets ||
    batch.selected.some(({ outdated }) => outdated.method.kind === 'Recreate'),
  );
}
