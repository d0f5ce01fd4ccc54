/* How a run learns where it is: from its request, from the run that it continues, or from the one that was reset. */
import { ActivityFailure, workflowInfo } from '@temporalio/workflow';
import type { Prepared } from '../../activities/prepare/prepared.js';
import { plainText } from '../../core/api/text.js';
import type { EarlierRun } from '../../core/progress/run-start.js';
import { waitingStepOf } from '../../core/progress/step-state.js';
import { BRIEFLY, activity } from '../activities.js';
import { causeOf, isWorkloadMissing } from '../ending.js';
import { readSettings, useSettings } from '../reporting.js';
import type { Steering } from '../steering.js';
import { handleEvents } from './events.js';
import type { Run, SavedRun } from './run.js';

/** Returns the checked request, unless the run has gone beyond that or has nothing left to do. */
export async function findPlace(
  run: Run,
  steering: Steering,
  saved?: SavedRun,
): Promise<Prepared | undefined> {
  // Only an activity may ask whether this is a reset: a replay has the new run ID throughout.
  // Nobody waits for the answer to a worker's request, so that outlasts an outage.
  const first = saved
    ? undefined
    : await run.prepareUnlessReset(run.caller.byWorker ? {} : BRIEFLY);
  if (first) {
    takeRequest(run, first);
    handleEvents(run, steering);
    return first;
  }
  const [earlier] = await Promise.all([
    activity('See how far the run before this one had come').readEarlierRun(),
    readSettings(),
  ]);
  if (earlier || !saved?.state) return resumeAfterReset(run, steering, earlier);
  run.restore(saved.state);
  handleEvents(run, steering);
  return undefined;
}

export function takeRequest(run: Run, prepared: Prepared): void {
  const { workload, status, publisher } = run;
  const { memo, notes, optionsFrom, previousRevision } = prepared;
  const { remarks } = status;
  if (prepared.settings) useSettings(prepared.settings);
  workload.requestChecked(prepared);
  run.catchUp(prepared.progress);
  if (prepared.resumes) run.accept();
  remarks.notes = [...notes.filter((note) => !remarks.notes.includes(note)), ...remarks.notes];
  remarks.optionsFrom ??= optionsFrom;
  remarks.previousRevision ??= previousRevision;
  // A client finds its run again by the fingerprint that it started the run with.
  const request = workflowInfo().memo?.request;
  publisher.pendingMemo = {
    ...memo,
    ...(memo.reason && { reason: plainText(memo.reason) }),
    ...(typeof request === 'string' && { request }),
  };
}

async function resumeAfterReset(
  run: Run,
  steering: Steering,
  earlier: EarlierRun = { unhandled: [], resent: 0 },
): Promise<Prepared | undefined> {
  const { steps, workload, status, publisher, events } = run;
  run.catchUp(earlier.progress);
  if (earlier.status) {
    const { notes, evidence, optionsFrom, total, held } = earlier.status;
    status.remarks = { notes, evidence, optionsFrom };
    status.beforeReset = earlier.status;
    workload.facts = { ...workload.facts, total, held };
  }
  const takeSignals = (): void => {
    if (events.isOpen) return;
    goOnWaiting(run, earlier);
    steering.takeEarlier(earlier);
    handleEvents(run, steering);
    publisher.publish();
  };
  // With its steps known it can judge signals, even while Kubernetes cannot be reached.
  if (steps.step > 0) takeSignals();
  const resumes = steps.progress.template !== undefined;
  for (;;) {
    try {
      const prepared = await run.prepare({ resumes });
      takeRequest(run, prepared);
      takeSignals();
      return prepared;
    } catch (error) {
      // A refusal says that nothing was written, so a run that has held the workload stalls instead.
      if (!resumes || !(error instanceof ActivityFailure)) throw error;
      takeSignals();
      if (isWorkloadMissing(error)) return void run.workloadDeleted();
      run.stall(causeOf(error).message, true);
      await run.untilRetried();
      if (steps.isStopping) return undefined;
    }
  }
}

/** A run that was waiting goes on saying so, takes the same signals, and notifies nobody again. */
function goOnWaiting({ steps, status, publisher }: Run, { status: before }: EarlierRun): void {
  if (before?.phase !== 'Waiting' && before?.phase !== 'Stalled') return;
  steps.podsAtRest = true;
  const wasAtHandOver =
    before.phase === 'Waiting' &&
    before.accepts?.includes('advance') &&
    before.step === steps.step &&
    !waitingStepOf(steps.progress);
  if (wasAtHandOver) {
    status.work = { kind: 'wait', why: 'advance', blocked: false, needsAdvance: true };
  }
  publisher.markNotified();
}
