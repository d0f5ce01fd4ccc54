/* What a Rollout object says, given what Temporal and the workload show. */
import { withCurrentState } from '../client/current-state.js';
import { type Report, inspectionReport, reportFromMemo } from '../client/report.js';
import type { Run } from '../client/runs.js';
import type { Inspection } from '../core/api/contract.js';
import { same } from '../core/api/fingerprint.js';
import {
  type ObjectStatus,
  type RolloutObject,
  conditionOf,
  lostRunOf,
} from '../core/api/rollout-object.js';
import type { SignalRecord } from '../core/api/status.js';
import { type Target, nameOf } from '../core/api/target.js';
import type { Condition } from '../core/objects/objects.js';
import { triggerOf } from './start-workflow.js';

const MOST_SIGNALS = 20;

/** Which of kstatus' three conditions is true in a phase. */
const TRUE_IN: Record<Report['phase'], 'Ready' | 'Reconciling' | 'Stalled'> = {
  Succeeded: 'Ready',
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

/** As `stayput status` has it, except that only a run is ever Waiting. */
export function reportWithNoneOpen(ended: Run | undefined, now: Inspection): Report {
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

export interface Facts {
  target: Target;
  taskQueue: string;
  report: Report;
  run?: Run;
  link?: string;
  workloadGeneration?: number;
  /** The answer to `spec.signal`, if it has just been given. */
  answer?: SignalRecord & { run: string };
  now: string;
}

export function statusOf(object: RolloutObject, facts: Facts): ObjectStatus {
  const { target, taskQueue, report, run, link, workloadGeneration, answer, now } = facts;
  const { phase, message, step, steps, total, updated, inPlace, recreated, held } = report;
  const { notes, accepts, waitsUntil, endedAs, optionsFrom } = report;
  const { change, reason, startedBy } = report.run ?? {};
  const conditions = ['Ready', 'Reconciling', 'Stalled'].map((type): Condition => {
    const status = TRUE_IN[phase] === type ? 'True' : 'False';
    const before = conditionOf(object, type);
    const lastTransitionTime = before?.status === status ? before.lastTransitionTime : now;
    return { type, status, reason: phase, message, lastTransitionTime };
  });
  const received = (report.signals ?? []).map((each) => ({ ...each, run: run?.firstRunId }));
  return {
    ...{ phase, message, step, steps, total, updated, inPlace, recreated, held },
    ...{ notes, accepts, waitsUntil, endedAs, change, reason, startedBy, link, target, taskQueue },
    optionsFrom,
    progress: `${updated}/${total}`,
    // Someone who may read this object may lack the right to read logs.
    evidence: report.evidence?.map((each) => ({ ...each, log: undefined })),
    run: run?.firstRunId,
    workflow: run && workflowOf(run),
    lost: !run && held ? lostRunOf(object) : undefined,
    signals: latestOf([
      ...(object.status?.signals ?? []),
      ...received,
      ...(answer ? [answer] : []),
    ]),
    conditions,
    observedGeneration: object.metadata.generation ?? 0,
    workloadGeneration,
  };
}

/** Whether the write would change anything that a reader cares about. */
export function isWorthWriting(
  { status: before = {} }: RolloutObject,
  after: ObjectStatus,
): boolean {
  const essence = ({ conditions = [], workflow, ...rest }: Partial<ObjectStatus>): object => ({
    ...rest,
    workflow: workflow && { ...workflow, historyLength: undefined },
    conditions: Object.fromEntries(
      conditions.flatMap(({ type, status }) => (type === 'Guarded' ? [] : [[type, status]])),
    ),
  });
  return !same(essence(before), essence(after));
}

function workflowOf(run: Run): ObjectStatus['workflow'] {
  const { id, runId, type, state, startedAt, closedAt, memo } = run;
  const byWorker = triggerOf(run) !== undefined || undefined;
  return {
    id,
    runId,
    type,
    state,
    startedAt,
    closedAt,
    byWorker,
    historyLength: memo.historyLength,
  };
}

function latestOf(signals: ObjectStatus['signals']): ObjectStatus['signals'] {
  const distinct = new Map(signals.map((each) => [`${each.time} ${each.name} ${each.id}`, each]));
  return [...distinct.values()].sort((a, b) => a.time.localeCompare(b.time)).slice(-MOST_SIGNALS);
}
