/*
 * What Kubernetes would do by itself if there were no guard and no readiness gate. None of it waits
 * for Temporal, except opening a gate that a run has closed.
 */
import { fingerprint } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import { lockId } from '../api/target.js';
import { isScaledAway } from '../disruption/waits.js';
import { ownPods } from '../guard/marks.js';
import { isTemporary, ownGuardOf } from '../guard/role.js';
import { guardAdapterFor } from '../holders/index.js';
import { type ClusterState, asNode } from '../kinds/cluster-state.js';
import { adapterFor, fieldsOf } from '../kinds/index.js';
import { isOrphan } from '../kinds/revisions.js';
import type { Node, Pod } from '../objects/objects.js';
import { conditionOf, hasGate, isLeaving, isRemovable } from '../objects/pod.js';
import { templateKey } from '../objects/template.js';
import { mayRemovePods, readManaged } from '../options/managed.js';
import { inspectionOf } from '../preview/inspection.js';
import { writesSpec } from '../stored/hold.js';
import { holdTextOf, storedHold } from '../stored/read-hold.js';
import { awaitsRestart, wasClosedBy } from '../update/readiness-gate.js';
import { type Action, DESCRIBE_RUN, versionsOf } from './actions.js';
import { stopsController } from './admission.js';
import { isSettled, mayBeBehind } from './behind.js';
import { keepsMembers } from './keep-members.js';
import { type Observed, openRunOf } from './observed.js';

/** The controller, or an open run, mostly makes a healing write itself within this time. */
const HEAL_AFTER_MS = 1000;
/** A run that starts at once has held the workload by then. */
const RECORD_AFTER_MS = 3000;
/** A controller that has not been turned down writes its status within this time. */
const WAKE_AFTER_MS = 250;
/** While rollouts are queued, a controller that has been woken may have a long queue of its own. */
const WAKE_AGAIN_WHEN_BUSY_MS = 30_000;
/** A run opens most of the gates that it closes within this time, which saves asking Temporal. */
const REOPEN_AFTER_MS = 2000;

/** Whether its summary leaves open that `keepServing` finds something to do. */
export function mayNeedHelp(observed: Observed): boolean {
  const { target, workload, replicaSets: revisions } = observed;
  const holdText = holdTextOf(observed);
  // While a rollout removes the gate, a lost pod can come back on the template that has it.
  if (hasGate(workload.spec.template.spec) || holdText?.includes(KEYS.gate)) return true;
  if (!isGuardedHere(observed)) return false;
  const adapter = guardAdapterFor(target.kind);
  return (
    holdText !== undefined ||
    mayBeBehind(observed) ||
    mayHaveFrozenStatus(observed) ||
    adapter.mayHaveSurplus?.(workload) === true ||
    adapter.mayNeedHealing?.({ ...observed, revisions }) === true
  );
}

export function keepServing(observed: Observed): Action[] {
  const { cluster } = observed;
  if (!cluster) return [];
  const forGuard = isGuardedHere(observed)
    ? [heal, recordRevision, markSurplus, wake, reportStatus]
    : observed.admission && keepsMembers(observed)
      ? [markSurplus]
      : [];
  return [openNewGates, reopenGates, ...forGuard].flatMap((each) => each(observed, cluster) ?? []);
}

function isGuardedHere(observed: Observed): boolean {
  return Boolean(observed.admission && ownGuardOf(observed, observed.worker.installation));
}

function openNewGates(_observed: Observed, cluster: ClusterState): Action | undefined {
  const isNew = (pod: Pod): boolean =>
    hasGate(pod.spec) && !conditionOf(pod, KEYS.gate) && !isLeaving(pod);
  const pods = cluster.pods.filter(isNew);
  return pods.length > 0 ? { kind: 'openGates', pods, basis: versionsOf(pods) } : undefined;
}

/** A run that was terminated leaves gates closed. One that someone else has closed is theirs to open. */
function reopenGates(observed: Observed, cluster: ClusterState): Action | undefined {
  const { target, worker, runs, now } = observed;
  const id = lockId(worker.taskQueue, target);
  const closed = cluster.pods.filter((pod) => wasClosedBy(pod, id));
  if (closed.length === 0 || openRunOf(observed)) return undefined;
  if (!runs) return { ...DESCRIBE_RUN, afterMs: REOPEN_AFTER_MS };
  // With no pod to open yet, the action's repeats look again until the wait for a restart is over.
  const pods = closed.filter((pod) => !awaitsRestart(pod, now));
  return { kind: 'openGates', pods, basis: versionsOf(pods), needsTemporal: true };
}

/** Keeps a Deployment at its replicas, which its controller no longer does once it is turned down. */
function heal({ target, admission }: Observed, cluster: ClusterState): Action | undefined {
  if (!admission || !stopsController(target.kind, admission)) return undefined;
  const request = guardAdapterFor(target.kind).nextHealing?.(cluster);
  const basis = JSON.stringify(request);
  return request && { kind: 'heal', request, basis, afterMs: HEAL_AFTER_MS, confirm: true };
}

/** A run records its own template, but may be queued, refused or waiting for Temporal. */
function recordRevision(observed: Observed, cluster: ClusterState): Action | undefined {
  const { target, admission, workload } = observed;
  const adapter = guardAdapterFor(target.kind);
  if (!admission || !stopsController(target.kind, admission) || isTemporary(observed.guard)) {
    return undefined;
  }
  const isLeftToOthers =
    fieldsOf(workload).paused ||
    storedHold(observed)?.template === templateKey(workload.spec.template) ||
    cluster.revisions.some(isOrphan) ||
    adapter.nextHealing?.(cluster);
  const request = !isLeftToOthers && cluster.pods.length > 0 && adapter.missingRevision?.(cluster);
  return request
    ? {
        kind: 'heal',
        request,
        basis: JSON.stringify(request),
        afterMs: RECORD_AFTER_MS,
        confirm: true,
      }
    : undefined;
}

function reportStatus(observed: Observed, cluster: ClusterState): Action | undefined {
  const { target, admission, runs } = observed;
  const adapter = guardAdapterFor(target.kind);
  if (!adapter.statusInItsPlace || !admission || admission.kind === 'ineffective') return undefined;
  // The controller of a paused Deployment asks for nothing that the guard denies.
  const isTurnedDown =
    holdTextOf(observed) !== undefined ||
    (stopsController(target.kind, admission) &&
      !fieldsOf(cluster.workload).paused &&
      adapter.isBehind(cluster));
  if (!isTurnedDown) return undefined;
  const { template, status: last } = runs?.lastRollout?.memo ?? {};
  const wasRefused =
    last?.phase === 'Refused' && template === templateKey(cluster.workload.spec.template);
  const due = adapter.statusInItsPlace(
    cluster,
    wasRefused ? last.message : readManaged(observed)?.problem,
  );
  return (
    due && {
      kind: 'reportStatus',
      ...due,
      basis: `${versionsOf([cluster.workload])} ${fingerprint(due.status)}`,
    }
  );
}

/** Lets the controller delete the pods that it has too many of, and no others. */
function markSurplus(observed: Observed, cluster: ClusterState): Action | undefined {
  const { kind } = observed.target;
  const { surplusPods } = guardAdapterFor(kind);
  if (!surplusPods) return undefined;
  const nodes = adapterFor(kind).followsNodes ? nodesOf(cluster) : [];
  const surplus = new Set(surplusPods(cluster, nodes, allowsRemoval(observed)));
  const needsWorkflow = (pod: Pod): boolean => keepsMembers(observed) && isScaledAway(cluster, pod);
  const pods = ownPods(cluster).filter((pod) => !pod.metadata.deletionTimestamp);
  const mark = pods.filter((pod) => surplus.has(pod) && !isRemovable(pod) && !needsWorkflow(pod));
  const unmark = pods.filter((pod) => !surplus.has(pod) && isRemovable(pod));
  if (mark.length + unmark.length === 0) return undefined;
  const basis = versionsOf([...mark, ...unmark]);
  return { kind: 'markSurplus', mark, unmark, basis, confirm: true };
}

function nodesOf({ nodes }: ClusterState): Node[] {
  return [...nodes].map(([name, info]) => asNode(name, info));
}

function allowsRemoval(observed: Observed): boolean {
  // A command that wrote this template has had its own allowRemoval checked.
  const hold = storedHold(observed);
  const template = templateKey(observed.workload.spec.template);
  const isByCommand = hold?.template === template && writesSpec(hold.holder);
  const options = readManaged(observed)?.options;
  return isByCommand || (options !== undefined && mayRemovePods(options));
}

/** During a rollout the guard turns down a status that reads as finished, and the controller backs off. */
function wake(observed: Observed, cluster: ClusterState): Action | undefined {
  if (holdTextOf(observed) !== undefined || !mayHaveFrozenStatus(observed)) return undefined;
  // A command's own guard is removed once the controller has counted the pods, ready or not.
  const isOver = isTemporary(observed.guard) || inspectionOf(observed.target, cluster, '').upToDate;
  const repeatAfterMs = observed.mayStart ? undefined : WAKE_AGAIN_WHEN_BUSY_MS;
  return isOver ? { kind: 'wakeController', afterMs: WAKE_AFTER_MS, repeatAfterMs } : undefined;
}

function mayHaveFrozenStatus({ target: { kind }, workload }: Observed): boolean {
  if (!isSettled(kind, workload)) return true;
  // A workload that has only just been created has had no rollout.
  return workload.metadata.generation !== 1 && !adapterFor(kind).isFullyReady(workload);
}
