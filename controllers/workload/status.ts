/* What a Rollout object says, given what Temporal and the workload show. */
import { withCurrentState } from '../../client/current-state.js';
import { type Report, inspectionReport, reportFromMemo } from '../../client/report.js';
import type { Inspection } from '../../core/api/contract.js';
import { linkTo } from '../../core/api/notification.js';
import { type Run, isByWorker } from '../../core/api/run.js';
import { blankStatus, podsForMemo } from '../../core/api/status.js';
import { nameOf } from '../../core/api/target.js';
import { listOf, plainText } from '../../core/api/text.js';
import { isFullyReady } from '../../core/holders/index.js';
import { fieldsOf } from '../../core/kinds/index.js';
import { isSettled, recounted } from '../../core/managed/behind.js';
import type { GuardedCondition } from '../../core/managed/guarded-condition.js';
import type { Observed } from '../../core/managed/observed.js';
import { hasNewerTemplate } from '../../core/managed/rollout-state.js';
import type { RolloutState } from '../../core/managed/states.js';
import type { Condition, DaemonSet, Workload } from '../../core/objects/objects.js';
import {
  type ObjectStatus,
  type RolloutObject,
  conditionOf,
  lostRunOf,
} from '../../core/objects/rollout-object.js';
import { readManaged } from '../../core/options/managed.js';
import { inspectionOf } from '../../core/preview/inspection.js';
import { holdTextOf } from '../../core/stored/read-hold.js';
import type { Settings } from './settings.js';

const MOST_SIGNALS = 20;

/** Which of kstatus' three conditions is true in a phase. */
const TRUE_IN: Record<ObjectStatus['phase'], 'Ready' | 'Reconciling' | 'Stalled'> = {
  Succeeded: 'Ready',
  Queued: 'Reconciling',
  Progressing: 'Reconciling',
  Waiting: 'Reconciling',
  Paused: 'Reconciling',
  Stalled: 'Stalled',
  RollingBack: 'Stalled',
  RolledBack: 'Stalled',
  Refused: 'Stalled',
  Superseded: 'Stalled',
  Terminated: 'Stalled',
  Failed: 'Stalled',
};

/** What became of `spec.signal` in one generation of the object. */
export interface SignalAnswer {
  uid: string;
  generation?: number;
  record?: ObjectStatus['signals'][number];
}

export interface StatusContext extends Pick<Settings, 'workersLease' | 'maxRollouts'> {
  uiUrl?: string;
  temporalNamespace?: string;
  answer?: SignalAnswer;
}

type Summary = Omit<Report, 'phase'> & Pick<ObjectStatus, 'phase'>;

export function sizeOf(workload: Workload): number | undefined {
  const onNodes = (workload as DaemonSet).status?.desiredNumberScheduled;
  return onNodes ?? (fieldsOf(workload).replicas as number | undefined);
}

/** The status apart from the condition Guarded. Absent if it is to stay as it is for now. */
export function runStatusOf(
  observed: Observed,
  state: RolloutState,
  context: StatusContext,
): { status?: ObjectStatus; needsPods: boolean } {
  const { target, runs, cluster } = observed;
  const run = runs?.reported;
  const show = (summary: Summary | undefined, needsPods: boolean) =>
    ({ status: summary && statusOf(observed, summary, context), needsPods }) as const;
  if (state.name === 'Running' || state.name === 'Obsolete') {
    return show(run?.state === 'Running' ? reportFromMemo(run) : undefined, false);
  }
  // An ending is shown only once the next run can start, and a run that is due is about to report.
  if (!runs || ['Closing', 'Due', 'NeedsPods'].includes(state.name)) return show(undefined, !!runs);
  const plain = !run && state.name === 'Idle' ? fromWorkloadStatus(observed) : undefined;
  if (plain || !cluster) return show(plain, !plain);
  const now = inspectionOf(target, cluster, '');
  return show(state.name === 'Queued' ? queued(now, context) : withNoneOpen(observed, now), true);
}

/** This saves watching the pods of each of thousands of managed workloads, and of each new one. */
function fromWorkloadStatus(observed: Observed): Summary | undefined {
  const { target, workload } = observed;
  const counted = { ...observed, workload: recounted(observed) };
  const isReady = isSettled(target.kind, counted.workload) && isFullyReady(target.kind, counted);
  const isStarting = workload.metadata.generation === 1 && !readManaged(observed)?.problem;
  if (holdTextOf(observed) !== undefined || !(isReady || isStarting)) return undefined;
  const total = sizeOf(workload) ?? 0;
  const status = isReady
    ? blankStatus('Succeeded', `${nameOf(target)} is up to date`)
    : blankStatus('Progressing', 'waiting for its pods to be ready; no rollout is running');
  return { ...status, total, updated: total };
}

function queued({ status, held }: Inspection, { maxRollouts }: StatusContext): Summary {
  const message = `queued, since the workers are at their limit of rollouts at work (${maxRollouts})`;
  const { total, updated } = status;
  return { ...blankStatus('Progressing', message), phase: 'Queued', total, updated, held };
}

/** As `stayput status` has it, except that only a run is ever Waiting. */
function withNoneOpen(observed: Observed, inspection: Inspection): Summary {
  const ended = observed.runs?.reported;
  // With no guard, Kubernetes is updating its pods, and that is no stall.
  const updatesItself = readManaged(observed)?.holder === 'guard' && !observed.guard;
  const now = updatesItself ? { ...inspection, problem: undefined } : inspection;
  const report = ended
    ? withCurrentState(reportFromMemo(ended), ended.memo, now)
    : inspectionReport(now);
  if (report.phase === 'Succeeded' && !ended) {
    return { ...report, message: `${nameOf(now.target)} is up to date` };
  }
  if (report.phase !== 'Waiting') return report;
  const why = now.problem ?? (now.held && !now.watched ? 'it is held' : undefined);
  if (!why) return { ...report, phase: 'Progressing' };
  return { ...report, phase: 'Stalled', message: `${report.message}, and none will start: ${why}` };
}

function statusOf(observed: Observed, summary: Summary, context: StatusContext): ObjectStatus {
  const { target, worker, object, runs, now } = observed;
  const { uiUrl, temporalNamespace = '', workersLease, answer } = context;
  const run = runs?.reported;
  const { phase, message, step, steps, total, updated, inPlace, recreated, held } = summary;
  const { notes, accepts, waitsUntil, endedAs, optionsFrom } = summary;
  const { change, reason, startedBy, origin } = summary.run ?? {};
  const conditions = ['Ready', 'Reconciling', 'Stalled'].map((type) => {
    const status = TRUE_IN[phase] === type ? 'True' : 'False';
    return withTransitionTime({ type, status, reason: phase, message }, object, now);
  });
  const received = (summary.signals ?? []).map((each) => ({ ...each, run: run?.firstRunId }));
  const answered = answer?.record && answer.uid === object?.metadata.uid ? [answer.record] : [];
  return {
    ...{ phase, message, step, steps, total, updated, inPlace, recreated, held },
    ...{ notes, accepts, waitsUntil, endedAs, optionsFrom, change, reason, startedBy, origin },
    ...{ target, taskQueue: worker.taskQueue, workersLease, conditions },
    progress: `${updated}/${total}`,
    pods: run && podsForMemo(summary.pods),
    // Someone who may read this object may lack the right to read logs.
    evidence: summary.evidence?.map((each) => ({ ...each, log: undefined })),
    run: run?.firstRunId,
    workflow: run && workflowOf(run),
    link: uiUrl && run && linkTo(uiUrl, temporalNamespace, run.id, run.runId),
    lost: !run && held ? lostRunOf(object) : undefined,
    signals: latestOf([...(object?.status?.signals ?? []), ...received, ...answered]),
    observedGeneration: object?.metadata.generation ?? 0,
    ...caughtUpWith(observed),
  };
}

/** A run that is about to be superseded says nothing of the newer template. */
function caughtUpWith(
  observed: Observed,
): Pick<ObjectStatus, 'workloadUid' | 'workloadGeneration'> {
  const run = observed.runs?.reported;
  const isOpenRollout = run?.state === 'Running' && run.type === 'rollout';
  const { workloadUid, workloadGeneration } = observed.object?.status ?? {};
  const { uid, generation } = observed.workload.metadata;
  return isOpenRollout && readManaged(observed) && hasNewerTemplate(observed, run)
    ? { workloadUid, workloadGeneration }
    : { workloadUid: uid, workloadGeneration: generation };
}

/** With no new condition, as from a worker that keeps no guards, the object keeps the one it has. */
export function withGuarded(
  status: Partial<ObjectStatus>,
  object: RolloutObject,
  guarded: GuardedCondition | undefined,
  now: number,
): Partial<ObjectStatus> {
  const before = conditionOf(object, 'Guarded');
  const condition = guarded ? withTransitionTime(guarded, object, now) : before;
  return withCondition(status, 'Guarded', condition);
}

/** The condition is there only while something waits. A worker that cannot tell leaves it as it is. */
export function withWaits(
  status: Partial<ObjectStatus>,
  object: RolloutObject,
  waits: string[] | undefined,
  now: number,
): Partial<ObjectStatus> {
  const type = 'DisruptionBlocked';
  if (!waits) return withCondition(status, type, conditionOf(object, type));
  const message = plainText(listOf(waits, 3, '; '));
  const blocked = { type, status: 'True', reason: 'Waiting', message };
  const condition = waits.length > 0 ? withTransitionTime(blocked, object, now) : undefined;
  return withCondition(status, type, condition);
}

function withCondition(
  status: Partial<ObjectStatus>,
  type: string,
  condition: Condition | undefined,
): Partial<ObjectStatus> {
  if (!condition && !status.conditions) return status;
  const others = status.conditions?.filter((each) => each.type !== type) ?? [];
  return { ...status, conditions: condition ? [...others, condition] : others };
}

function withTransitionTime(
  condition: Omit<Condition, 'lastTransitionTime'>,
  object: RolloutObject | undefined,
  now: number,
): Condition {
  const before = conditionOf(object, condition.type);
  const isSame = before?.status === condition.status;
  const lastTransitionTime = isSame ? before.lastTransitionTime : new Date(now).toISOString();
  return { ...condition, lastTransitionTime };
}

function workflowOf(run: Run): ObjectStatus['workflow'] {
  const { id, runId, type, state, startedAt, closedAt, memo } = run;
  const { historyLength } = memo;
  const byWorker = isByWorker(run) || undefined;
  return { id, runId, type, state, startedAt, closedAt, byWorker, historyLength };
}

function latestOf(signals: ObjectStatus['signals']): ObjectStatus['signals'] {
  const distinct = new Map(signals.map((each) => [`${each.time} ${each.name} ${each.id}`, each]));
  return [...distinct.values()].sort((a, b) => a.time.localeCompare(b.time)).slice(-MOST_SIGNALS);
}
