import { ApplicationFailure, CancelledFailure, WorkflowFailedError } from '@temporalio/client';
import type { Inspection } from '../core/api/contract.js';
import {
  type MemberStatus,
  type Origin,
  type Phase,
  type Status,
  blankStatus,
  hasEnded,
} from '../core/api/status.js';
import { argumentOf } from '../core/api/subject.js';
import type { Target } from '../core/api/target.js';
import { causeOf } from './errors.js';
import type { Run } from './runs.js';
import { readStatus } from './stored.js';
import type { Temporal } from './temporal.js';

export interface RunSummary extends Omit<Run, 'memo' | 'subject' | 'firstRunId' | 'taskFailures'> {
  change?: string;
  reason?: string;
  /** The name that the sender gave. Temporal does not check it. */
  startedBy?: string;
  /** What made a worker start the run, if the workload is managed. */
  origin?: Origin;
}

/** A status, with where it came from. */
export interface Report extends Omit<Status, 'phase'> {
  /** Terminated and Failed are endings that the workflow had no chance to report itself. */
  phase: Phase | 'Terminated' | 'Failed';
  target?: Target;
  /** The name of a fleet, which has `members` in place of `pods`. */
  fleet?: string;
  members?: MemberStatus[];
  /** Absent when this describes the workload and no run. */
  run?: RunSummary;
  /** Why this may be out of date: a worker or Temporal is not answering. */
  warning?: string;
  /** The run's last phase. Set if the workload has changed since, and the report describes that. */
  endedAs?: Report['phase'];
  /** A `scale` that runs beside the rollout. */
  scale?: Report;
}

export type RunReport = Report & { run: RunSummary };

/** An open run's report from its memo, or a closed run's from its result. It needs no worker. */
export async function readReport(temporal: Temporal, run: Run): Promise<RunReport> {
  if (['Running', 'Terminated', 'TimedOut'].includes(run.state)) return reportFromMemo(run);
  try {
    const result = await temporal.call(({ workflow }) => workflow.result(run.id, run.runId));
    const status = readStatus(result);
    return status ? reportOf(run, status) : reportFromMemo(run);
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    const status = statusIn(error);
    const isOutage =
      error.cause instanceof ApplicationFailure && error.cause.type === 'Unreachable';
    if (status && !isOutage) return reportOf(run, status);
    if (run.state !== 'Failed') return reportFromMemo(run);
    return { ...reportFromMemo(run), phase: 'Failed', message: causeOf(error.cause) };
  }
}

export function reportFromMemo(run: Run): RunReport {
  const blank = blankStatus('Progressing', 'Waiting for a worker to begin');
  const ended = run.state !== 'Running' && { accepts: undefined, waitsUntil: undefined };
  const { status = blank, pods = [], members, previousRevision } = run.memo;
  const report = { ...reportOf(run, { ...status, pods, previousRevision, ...ended }), members };
  const { phase } = status;
  if (run.state === 'Running' || hasEnded(phase)) return report;
  if (run.state === 'Terminated' || run.state === 'TimedOut') {
    return { ...report, phase: 'Terminated', message: terminatedMessage(run) };
  }
  if (phase === 'Stalled') return report;
  return { ...report, phase: 'Failed', message: `The ${run.type} ended with no final status` };
}

export function inspectionReport({ status, target }: Inspection): Report {
  return { ...status, target };
}

function summaryOf(run: Run): RunSummary {
  const { id, runId, type, state, startedAt, closedAt, memo } = run;
  const [change, reason] = [memo.change || undefined, memo.reason || undefined];
  const { startedBy, origin } = memo;
  return { id, runId, type, state, startedAt, closedAt, change, reason, startedBy, origin };
}

/** The status that a failed or cancelled workflow left as its first detail. */
export function statusIn({ cause }: WorkflowFailedError): Status | undefined {
  const hasDetails = cause instanceof ApplicationFailure || cause instanceof CancelledFailure;
  return hasDetails ? readStatus(cause.details?.[0]) : undefined;
}

function reportOf(run: Run, status: Status): RunReport {
  const { subject } = run;
  const about = subject && 'fleet' in subject ? subject : { target: subject };
  return { ...status, ...about, run: summaryOf(run) };
}

function terminatedMessage({ type, state, subject, memo }: Run): string {
  const ending = `The ${type} ${state === 'TimedOut' ? 'timed out' : 'was terminated'}`;
  if (!memo.status) return `${ending} before a worker began it.`;
  const { updated, total, phase, message } = memo.status;
  // A stall's cause still matters, but no signal can be sent any more.
  const last =
    phase === 'Stalled'
      ? message.replace(/\.( Send advance to try again.*)?$/, '')
      : `${updated} of ${total} updated`;
  const stale = `${ending}, so its last status may be out of date: ${phase}, ${last}.`;
  if (!subject || 'fleet' in subject || type === 'scale') return `${stale} Run it again to go on.`;
  const target = argumentOf(subject);
  return `${stale} The workload may still be held. Go on with: stayput rollout ${target}, or hand it back with: stayput release ${target}`;
}
