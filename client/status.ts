import type { Inspection } from '../core/api/contract.js';
import { Refusal } from '../core/api/refusal.js';
import { type Subject, idOf, scaleId, titleOf } from '../core/api/subject.js';
import { withCurrentState } from './current-state.js';
import { readOpenRun } from './open-run.js';
import { type Report, inspectionReport, readReport, reportFromMemo } from './report.js';
import { latestRun, latestRunMatching, wasWithdrawn } from './runs.js';
import { runShortWorkflow, tryToInspect } from './short-workflow.js';
import type { Temporal } from './temporal.js';

/** The latest run, with any running `scale`. With none running, the workload's current state. */
export async function status(temporal: Temporal, subject: Subject): Promise<Report> {
  const { taskQueue } = temporal;
  const [run, scale] = await Promise.all([
    latestRunMatching(temporal, idOf(taskQueue, subject), (each) => !wasWithdrawn(each)),
    'fleet' in subject ? undefined : latestRun(temporal, scaleId(taskQueue, subject)),
  ]);
  const scaling = scale?.state === 'Running' ? scale : undefined;
  if (run?.state === 'Running') {
    return { ...(await readOpenRun(temporal, run)), scale: scaling && reportFromMemo(scaling) };
  }
  if (scaling) return readOpenRun(temporal, scaling);
  if (run) {
    const ended = await readReport(temporal, run);
    if ('fleet' in subject) return ended;
    const now = await tryToInspect(temporal, subject);
    // A run that started meanwhile may have changed the workload, so that run is reported instead.
    const latest = await latestRun(temporal, run.id);
    if (latest?.state === 'Running') return readOpenRun(temporal, latest);
    return withWaits(withCurrentState(ended, run.memo, now), now);
  }
  if ('fleet' in subject) {
    throw new Refusal(`Task queue ${taskQueue} has no ${titleOf(subject)}. See: stayput list`);
  }
  const now = await runShortWorkflow(temporal, 'inspect', { target: subject });
  return withWaits(inspectionReport(now), now);
}

function withWaits(report: Report, now: Inspection | Error): Report {
  const waits = now instanceof Error ? [] : (now.waits ?? []);
  return { ...report, notes: [...report.notes, ...waits] };
}
