import { setTimeout as sleep } from 'node:timers/promises';
import type { Inspection } from '../core/api/contract.js';
import { formatDuration } from '../core/api/duration.js';
import { Refusal } from '../core/api/refusal.js';
import { type Target, commandLineName, lockId, nameOf } from '../core/api/target.js';
import { untilAcceptedOrClosed } from './acceptance.js';
import { isAboutToWrite, isOfPresentTemplate, isStillAccurate } from './choose-run.js';
import { withCurrentState } from './current-state.js';
import { type FollowOptions, POLL_MS, follow } from './follow.js';
import { type Report, inspectionReport, readReport } from './report.js';
import { type Run, isAccepted, latestRun, latestRunMatching } from './runs.js';
import { runShortWorkflow } from './short-workflow.js';
import type { Temporal } from './temporal.js';

const START_TIMEOUT_MS = 600_000;

/** Follows the rollout of the workload's present template, never an earlier one. */
export async function wait(
  temporal: Temporal,
  target: Target,
  options: FollowOptions,
): Promise<Report> {
  const { signal, onUpdate } = options;
  const id = lockId(temporal.taskQueue, target);
  const since = Date.now();
  let queuedAt = since;
  for (;;) {
    signal?.throwIfAborted();
    // A run writes its template when it is accepted, so the workload is inspected only after that.
    let latest = await latestRun(temporal, id);
    if (latest?.state === 'Running' && !isAccepted(latest)) {
      latest = await untilAcceptedOrClosed(temporal, latest, { own: false, signal });
      if (!isAccepted(latest)) return readReport(temporal, latest);
    }
    const inspection = await inspectUnlessReplaced(temporal, target, id);
    if (!inspection) {
      await sleep(POLL_MS, undefined, { signal });
      continue;
    }
    const matches = (run: Run): boolean => isOfPresentTemplate(run, inspection);
    const isRelevant = (run: Run): boolean =>
      run.state === 'Running' || isAccepted(run) || (matches(run) && !inspection.upToDate);
    const run = await latestRunMatching(temporal, id, isRelevant);
    if (hasChanged(latest, await latestRun(temporal, id))) continue;

    if (run?.state === 'Running') {
      if (matches(run) || isAboutToWrite(run, inspection)) return follow(temporal, run, options);
      if (!run.memo.template) {
        const report = await follow(temporal, run, options);
        if (report.phase !== 'Succeeded') return report;
        continue;
      }
    }
    if (run && run.state !== 'Running' && matches(run)) {
      const ended = await readReport(temporal, run);
      if (isStillAccurate(ended, inspection)) {
        // The exit code depends on how the run ended, so the phase is never corrected.
        const now = withCurrentState(ended, run.memo, inspection);
        return now.phase === ended.phase ? now : ended;
      }
    }
    // Time in the workers' queue does not count against the limit for a start.
    if (inspection.queued) queuedAt = Date.now();
    const report = reportWithoutRun(inspection, run, Date.now() - queuedAt);
    if (report.phase !== 'Progressing') return report;
    onUpdate?.(report);
    const inspectAgainAt = Date.now() + Math.min(5000, 500 + (Date.now() - since) / 2);
    do await sleep(POLL_MS, undefined, { signal });
    while (Date.now() < inspectAgainAt && !hasChanged(latest, await latestRun(temporal, id)));
  }
}

/** Undefined while an open run is replacing the StatefulSet object, which hides it for a moment. */
async function inspectUnlessReplaced(
  temporal: Temporal,
  target: Target,
  id: string,
): Promise<Inspection | undefined> {
  const since = new Date().toISOString();
  try {
    return await runShortWorkflow(temporal, 'inspect', { target });
  } catch (error) {
    const run = error instanceof Refusal ? await latestRun(temporal, id) : undefined;
    const wasOpen = run?.state === 'Running' || (run?.closedAt ?? '') > since;
    if (run?.memo.wanted && wasOpen) return undefined;
    throw error;
  }
}

function hasChanged(before: Run | undefined, now: Run | undefined): boolean {
  return before?.runId !== now?.runId || before?.state !== now?.state;
}

function reportWithoutRun(
  inspection: Inspection,
  other: Run | undefined,
  waitedMs: number,
): Report {
  const { target, upToDate, watched, problem, queued } = inspection;
  const reportWith = (phase: Report['phase'], message: string): Report => ({
    ...inspectionReport(inspection),
    phase,
    message,
  });
  if (upToDate) return reportWith('Succeeded', `${nameOf(target)} is up to date`);
  const behind = `${nameOf(target)} is not up to date (${inspection.status.message})`;
  if (problem) return reportWith('Stalled', `${behind}, and no rollout will start: ${problem}`);
  if (queued) return reportWith('Progressing', queued);
  if (watched) {
    const limit = formatDuration(START_TIMEOUT_MS);
    return waitedMs < START_TIMEOUT_MS
      ? reportWith('Progressing', `Waiting up to ${limit} for a worker to start the rollout`)
      : reportWith(
          'Stalled',
          `${behind}, and no worker started a rollout in ${limit}. Do the workers run with --no-watch?`,
        );
  }
  const advice =
    other?.state === 'Running'
      ? `the running ${other.type} is of another template. See: stayput status ${commandLineName(target)}`
      : `no rollout is running. Start one with: stayput rollout ${commandLineName(target)}`;
  return reportWith('Stalled', `${behind}, and ${advice}`);
}
