/*
 * A guarded Deployment is not paused. Its controller would roll onto any ReplicaSet that has the
 * Deployment's template, so until the end every such ReplicaSet is hidden from it by a mark in its
 * template. The guard keeps the controller from creating another.
 */
import { same } from '../../api/fingerprint.js';
import type { ClusterState } from '../../kinds/cluster-state.js';
import { surgeOf } from '../../kinds/deployment-strategy.js';
import { REVISION } from '../../kinds/replicaset-metadata.js';
import {
  isMarked,
  matchingTemplate,
  podsOf,
  recordIn,
  replicaSetsOf,
  replicasOf,
  revisionAfter,
  revisionOf,
  templateKeyOf,
} from '../../kinds/replicasets.js';
import type { Deployment, ReplicaSet, Template } from '../../objects/objects.js';
import { templateKey } from '../../objects/template.js';
import type { WorkloadWrite } from '../../reasons/workload-write.js';
import type { Hold } from '../../stored/hold.js';
import { recordOf } from '../../stored/pod-record.js';
import type { ApiRequest } from '../api-request.js';
import { replicaSetsOfHold } from '../replicasets/destination.js';
import {
  createSet,
  deleteDuplicate,
  editSet,
  setTemplate,
  unusedNameFor,
} from '../replicasets/writes.js';

type Cluster = ClusterState<Deployment>;

/** Whether the controller takes it for the ReplicaSet of the Deployment's template. */
export function matches(workload: Deployment, set: ReplicaSet): boolean {
  return same(set.spec.template, matchingTemplate(workload, set));
}

/**
 * Makes the ReplicaSet's template differ from the Deployment's, by adding the mark. If `kubectl
 * rollout undo` has copied a mark into the Deployment's template, it removes the mark instead.
 */
function hide(workload: Deployment, set: ReplicaSet, revision: number): ApiRequest {
  const write: WorkloadWrite = { kind: 'hideReplicaSet', replicaSet: set.metadata.name };
  const edit = setTemplate(set, set.spec.template ?? {}, recordIn(workload) === undefined);
  const annotations = { [REVISION]: String(Math.max(revision, revisionOf(set))) };
  return editSet(set, { name: 'balance', write }, { ...edit, annotations });
}

export function show(set: ReplicaSet): ApiRequest {
  const write: WorkloadWrite = { kind: 'keepAsRevision', replicaSet: set.metadata.name };
  return editSet(set, { name: 'balance', write }, setTemplate(set, set.spec.template ?? {}, false));
}

/**
 * Creates a ReplicaSet of a held Deployment. If it has the Deployment's template, it is created
 * hidden and as the latest revision. With `needsRecord`, its pods record which template they run.
 */
export function createHeld(
  cluster: Cluster,
  name: string,
  template: Template,
  needsRecord: boolean,
): ApiRequest {
  const { workload } = cluster;
  const sets = replicaSetsOf(cluster);
  const present = templateKey(workload.spec.template);
  const isPresent = templateKey(template) === present;
  const latest = isPresent ? undefined : sets.find((set) => templateKeyOf(set) === present);
  const label = { name: 'balance', write: { kind: 'createReplicaSet', replicaSet: name } } as const;
  return createSet(workload, label, {
    name,
    template,
    revision: latest ? Math.max(1, revisionOf(latest) - 1) : revisionAfter(sets),
    maxSurge: surgeOf(workload, undefined),
    marked: (isPresent || needsRecord) && recordIn(workload) === undefined,
  });
}

/**
 * Hides what the controller would roll onto. The Deployment's template is also made the latest
 * revision, as it would be natively, so that `kubectl rollout undo` returns to the one before.
 */
export function tendHistory(
  cluster: Cluster,
  destination: ReplicaSet,
  others: ReplicaSet[],
): ApiRequest | undefined {
  const { workload } = cluster;
  const sets = [destination, ...others];
  const present = templateKey(workload.spec.template);
  const hasEveryPod = others.every((set) => replicasOf(set) === 0);
  const exposed = (hasEveryPod ? others : sets).find((set) => matches(workload, set));
  if (exposed) return hide(workload, exposed, revisionAfter(sets.filter((s) => s !== exposed)));
  const missing = missingRevision(cluster);
  if (missing) return missing;
  const superseded = others.find((set) => isMarked(set) && templateKeyOf(set) !== present);
  return superseded && show(superseded);
}

/** Creates the empty ReplicaSet of the Deployment's template, without which an undo goes too far back. */
export function missingRevision(cluster: Cluster): ApiRequest | undefined {
  const { workload } = cluster;
  const present = templateKey(workload.spec.template);
  const exists = replicaSetsOf(cluster).some((set) => templateKeyOf(set) === present);
  return exists
    ? undefined
    : createHeld(cluster, unusedNameFor(cluster, present), workload.spec.template, true);
}

/**
 * Whether the controller has made a ReplicaSet beside the hidden one, which a working guard denies.
 * The run then has to stop: if it hid the new one too, the controller would make another, without
 * end.
 */
export function controllerHasTakenOver(cluster: Cluster, hold: Hold): boolean {
  const { destination, others } = replicaSetsOfHold(cluster, hold);
  const made = others.find((set) => !isMarked(set) && matches(cluster.workload, set));
  return (
    made !== undefined &&
    replicaSetsOf(cluster).some(
      (set) =>
        isMarked(set) &&
        templateKeyOf(set) === templateKeyOf(made) &&
        revisionOf(set) < revisionOf(made) &&
        (set !== destination || replicasOf(made) > 0),
    )
  );
}

/**
 * Removes the marks that hide ReplicaSets. A ReplicaSet whose pods were patched to another template
 * than its own is hidden instead, so that the controller replaces those pods.
 */
export function afterGuard(cluster: Cluster): ApiRequest[] {
  const { workload } = cluster;
  const present = templateKey(workload.spec.template);
  const sets = replicaSetsOf(cluster);
  const misleads = (set: ReplicaSet): boolean =>
    templateKeyOf(set) === present &&
    podsOf(cluster, set).some((pod) => (recordOf(pod)?.runs ?? present) !== present);
  const own = sets.find((set) => matches(workload, set) && !misleads(set));
  return sets.flatMap((set) => {
    if (misleads(set)) return matches(workload, set) ? [hide(workload, set, 0)] : [];
    if (!isMarked(set) || matches(workload, set)) return [];
    // Of two that match, the controller takes the older, and would move every pod once more.
    const isOvertaken = own && templateKeyOf(set) === present && replicasOf(own) >= replicasOf(set);
    if (!isOvertaken) return [show(set)];
    if (replicasOf(set) === 0) return [deleteDuplicate(set, 'balance')];
    return revisionOf(set) > 0 ? [dropFromHistory(set)] : [];
  });
}

/** Without a revision, `kubectl rollout undo` passes over it. */
function dropFromHistory(set: ReplicaSet): ApiRequest {
  const write: WorkloadWrite = { kind: 'hideReplicaSet', replicaSet: set.metadata.name };
  return editSet(set, { name: 'balance', write }, { annotations: { [REVISION]: null } });
}
