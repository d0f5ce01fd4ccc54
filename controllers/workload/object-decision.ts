/* What to do about a workload's Rollout object: make it, deliver its signal, and write its status. */
import { same } from '../../core/api/fingerprint.js';
import { isAccepted, isByWorker } from '../../core/api/run.js';
import { installationOf } from '../../core/guard/role.js';
import { type Action, DESCRIBE_RUN, type Timing } from '../../core/managed/actions.js';
import type { Decision } from '../../core/managed/decide.js';
import { type Observed, isKeptBy } from '../../core/managed/observed.js';
import {
  type ObjectStatus,
  type RolloutObject,
  conditionOf,
  signalOf,
} from '../../core/objects/rollout-object.js';
import { readManaged } from '../../core/options/managed.js';
import { holdTextOf } from '../../core/stored/read-hold.js';
import { wantedOf } from '../../core/volumes/wanted.js';
import { type StatusContext, runStatusOf, sizeOf, withGuarded, withWaits } from './status.js';

/** Within one phase. A new phase, or a signal's answer, is written at once. */
const WRITE_EVERY_MS = 1000;

type Status = Partial<ObjectStatus>;

interface ObjectDecision {
  actions: Action[];
  needsPods: boolean;
}

const NOTHING: ObjectDecision = { actions: [], needsPods: false };

export function decideObject(
  observed: Observed,
  decision: Decision,
  context: StatusContext,
): ObjectDecision {
  const { workload, object, worker } = observed;
  const isBeingDeleted = decision.actions.some(({ kind }) => kind === 'deleteObject');
  if (!worker.keepsObjects || isBeingDeleted || !isOfThisInstallation(observed)) return NOTHING;
  if (!object && !decision.guarded && !needsObject(observed)) return NOTHING;
  const isOwned = object?.metadata.ownerReferences?.[0]?.uid === workload.metadata.uid;
  if (!object || !isOwned || installationOf(object) !== worker.installation) {
    const basis = object?.metadata.resourceVersion;
    return { actions: [{ kind: 'claimObject', basis }], needsPods: false };
  }

  const actions: Action[] = [];
  let status: Status = object.status ?? {};
  let needsPods = false;
  if (isOfThisTaskQueue(observed, object)) {
    status = { ...status, taskQueue: status.taskQueue ?? worker.taskQueue };
    if (status.taskQueue === worker.taskQueue) status.workersLease = context.workersLease;
    if (hasUnansweredSignal(object, context)) {
      const basis = String(object.metadata.generation);
      actions.push({ kind: 'deliverSignal', basis, needsTemporal: true });
    } else if (!isAtRest(observed, object, decision)) {
      const ofRun = runStatusOf(observed, decision.state, context);
      needsPods = ofRun.needsPods;
      status = ofRun.status ?? status;
      if (!observed.runs) actions.push(DESCRIBE_RUN);
    }
  }
  status = withGuarded(status, object, decision.guarded, observed.now);
  status = withWaits(status, object, decision.waits, observed.now);
  if (!isSame(object.status ?? {}, status)) actions.push(write(observed, object, status));
  return { actions, needsPods };
}

/**
 * Where two installations serve a namespace, the object is kept by the one that guards the workload.
 * With no guard, it goes to the one that has started the latest run.
 */
function isOfThisInstallation(observed: Observed): boolean {
  const { role, object, worker } = observed;
  const guarding = role && installationOf(role);
  if (guarding) return guarding === worker.installation;
  const keeper = object && installationOf(object);
  return !keeper || keeper === worker.installation || hasLaterRun(observed, object);
}

/** Where one installation has several task queues, the object shows the latest run of any. */
function isOfThisTaskQueue(observed: Observed, object: RolloutObject): boolean {
  const { worker, runs } = observed;
  if (isKeptBy(object, worker) || hasLaterRun(observed, object)) return true;
  const isUnclaimed = object.status?.taskQueue === undefined;
  return isUnclaimed && (worker.startsRuns || runs?.reported !== undefined);
}

function hasLaterRun({ runs }: Observed, { status }: RolloutObject): boolean {
  const run = runs?.reported;
  return (
    run !== undefined && isAccepted(run) && run.startedAt > (status?.workflow?.startedAt ?? '')
  );
}

/** A worker's own runs do not count, or a workload that stops being managed would get one back. */
function needsObject(observed: Observed): boolean {
  if (observed.worker.startsRuns && readManaged(observed)?.holder === 'OnDelete') return true;
  const run = observed.runs?.reported;
  return run !== undefined && run.type !== 'release' && !isByWorker(run);
}

function hasUnansweredSignal(object: RolloutObject, { answer }: StatusContext): boolean {
  const { uid, generation } = object.metadata;
  const isAnswered = answer?.uid === uid && answer.generation === generation;
  return !!signalOf(object) && object.status?.observedGeneration !== generation && !isAnswered;
}

/** An object at rest costs no call to Temporal and no watch of pods. */
function isAtRest(observed: Observed, object: RolloutObject, { state }: Decision): boolean {
  const { workload, runs } = observed;
  const { status = {}, metadata } = object;
  return (
    state.name !== 'Queued' &&
    conditionOf(object, 'Ready')?.status === 'True' &&
    (!runs?.reported || runs.reported.runId === status.workflow?.runId) &&
    status.observedGeneration === metadata.generation &&
    status.workloadUid === workload.metadata.uid &&
    status.workloadGeneration === workload.metadata.generation &&
    !wantedOf(workload) &&
    status.total === sizeOf(workload) &&
    status.held === (holdTextOf(observed) !== undefined)
  );
}

/** Whether a write would change nothing that a reader cares about. */
function isSame(before: Status, after: Status): boolean {
  const essence = ({ conditions = [], workflow, ...rest }: Status): object => ({
    ...rest,
    reportedAt: undefined,
    workflow: workflow && { ...workflow, historyLength: undefined },
    conditions: Object.fromEntries(conditions.map((each) => [each.type, each])),
  });
  return same(essence(before), essence(after));
}

function write(observed: Observed, object: RolloutObject, status: Status): Action {
  return {
    kind: 'writeStatus',
    status: { ...status, reportedAt: new Date(observed.now).toISOString() },
    basis: object.metadata.resourceVersion,
    ...timingOf(observed, object, status),
  };
}

function timingOf({ runs, now }: Observed, object: RolloutObject, after: Status): Timing {
  const { status: before = {} } = object;
  const guardedAs = (status: Status): string | undefined =>
    conditionOf({ ...object, status }, 'Guarded')?.reason;
  if (before.observedGeneration !== after.observedGeneration) return {};
  if (guardedAs(before) !== guardedAs(after)) return {};
  // A run that is only about to begin will soon have more to say. And if the cluster contradicts a
  // run that has just ended, that is mostly because an informer has yet to catch up.
  const own = runs?.reported?.memo.status;
  const isStarting = after.phase === 'Progressing' && after.step === 0;
  const isContradicted = after.endedAs !== undefined || (own && own.held !== after.held);
  if (after.phase !== 'Queued' && (isStarting || isContradicted)) {
    return { afterMs: WRITE_EVERY_MS };
  }
  if (before.phase !== after.phase || before.run !== after.run) return {};
  const lastWrite = Math.min(Date.parse(before.reportedAt ?? '') || 0, now);
  return { notBefore: lastWrite + WRITE_EVERY_MS };
}
