import { condition } from '@temporalio/workflow';
import type { Decision, ReconcileResult, UpNext } from '../../core/progress/reconcile-result.js';
import { modeOf, nextStep, stepsOf } from '../../core/progress/step-state.js';
import { causeOf } from '../ending.js';
import { continueWithMemo } from '../entry.js';
import { needsNewHold, renewHold } from './hold.js';
import { type Answer, isHistoryFull, observe, writePods, writeWorkload } from './planner-calls.js';
import { reconfigure } from './reconfigure.js';
import type { Run } from './run.js';

type Next = ReconcileResult['next'];

/** Continuing as new discards the plan, so planned pod writes may overrun the history this much. */
const EVENTS_FOR_PLANNED_WRITES = 500;

/** The main loop: carry out the planner's answer, which brings its next, until the pods are done. */
export async function updatePods(run: Run, first?: Answer): Promise<void> {
  const { workload, steps } = run;
  let answer = first;
  let announcedStep = steps.step;
  while (run.nothingToDo === undefined && workload.isPrepared) {
    const slack = answer?.next.kind === 'writePods' ? EVENTS_FOR_PLANNED_WRITES : 0;
    if (isHistoryFull(slack)) await continueAsNew(run);
    if (needsNewHold(run)) {
      await renewHold(run);
      answer = undefined;
      continue;
    }
    if (workload.facts.hasNewSettings && !steps.isStopping) {
      await reconfigure(run);
      continue;
    }
    run.timer.sync();
    if (steps.step !== announcedStep) announceStep(run);
    announcedStep = steps.step;
    // Nothing is awaited between this check and the next activity, so no signal can come between.
    const next = answer?.generation === workload.generation ? answer.next : undefined;
    report(run, next);
    if (next && isFinished(run, next)) return;
    try {
      answer = await carryOut(run, next, answer?.upNext);
    } catch (error) {
      if (steps.isStopping) return;
      await stallOnError(run, error);
      answer = undefined;
    }
  }
}

/** A run that is stopping makes only the writes that leave the workload safe to be left. */
function isFinished({ steps }: Run, { kind }: Next): boolean {
  if (kind === 'writePods' || kind === 'writeWorkload' || kind === 'workloadDeleted') return false;
  return steps.isStopping || (kind === 'reached' && modeOf(steps.progress) === 'end');
}

/** Returns the planner's next answer, or undefined if the cluster must be read again. */
async function carryOut(
  run: Run,
  next: Next | undefined,
  upNext?: UpNext,
): Promise<Answer | undefined> {
  const { steps } = run;
  switch (next?.kind) {
    case undefined:
      return observe(run);
    case 'wait':
      return upNext
        ? writePods(run, upNext, { why: next.why, news: upNext.news })
        : observe(run, next);
    case 'writePods':
      return writePods(run, next);
    case 'writeWorkload':
      return writeWorkload(run, next);
    case 'hooks':
      return void run.hooks.start(next.calls);
    case 'failed':
      return steps.progress.stall
        ? observe(run, next)
        : void run.fail(next.why, next.external, next.mayPass);
    case 'reached':
      if (modeOf(steps.progress) !== 'move') return observe(run, next);
      return void steps.update(nextStep(steps.progress));
    case 'workloadDeleted':
      return void run.workloadDeleted();
  }
}

/** Brings the status up to date with the planner's answer. */
function report(run: Run, next: Next | undefined): void {
  const { steps, status, publisher } = run;
  const { stall } = steps.progress;
  if (next?.kind === 'wait') status.work = next;
  if (next?.kind === 'writePods' || next?.kind === 'writeWorkload') status.doing(next.summary);
  if (next?.kind === 'reached') status.doing('checking the pods');
  if (next?.kind === 'failed' && next.external && !steps.isStopping) updateStallCause(run, next);
  const waits =
    next?.kind === 'wait' ||
    (next?.kind === 'failed' && stall !== undefined) ||
    (next?.kind === 'reached' && ['rest', 'stall'].includes(modeOf(steps.progress)));
  if (next?.kind === 'reached' || (waits && stall)) steps.podsAtRest = true;
  if (!next || steps.isStopping) return;
  if (waits) publisher.publish();
  else publisher.publishInPassing();
}

function announceStep({ steps, publisher }: Run): void {
  const message = `Step ${steps.step} of ${stepsOf(steps.progress).length}`;
  publisher.recordEvent({ reason: 'RolloutStep', message });
}

/** Someone else's change during a stall becomes its cause, since `advance` must then undo that. */
function updateStallCause(run: Run, { why }: Extract<Decision, { kind: 'failed' }>): void {
  const { stall } = run.steps.progress;
  const hasChanged = run.lastExternalFailure !== undefined && run.lastExternalFailure !== why;
  run.lastExternalFailure = why;
  if (stall && (!stall.external || hasChanged)) run.stall(why, true);
}

/** An error of Stayput's own is no failure of the new template, so it starts no rollback. */
async function stallOnError(run: Run, error: unknown): Promise<void> {
  const { steps, workload, status, publisher } = run;
  const { message } = causeOf(error);
  const { stall } = steps.progress;
  if (!stall) return run.stall(message, true);
  // Not even looking at the pods works, so there is nothing to wait for but an event.
  if (message !== stall.why) status.note(message);
  run.failedWrites.clear();
  steps.podsAtRest = true;
  publisher.publish();
  const { generation } = workload;
  await condition(() => workload.generation !== generation);
}

async function continueAsNew(run: Run): Promise<never> {
  run.hooks.stop();
  run.timer.stop();
  run.publisher.publish();
  await run.publisher.flush();
  return continueWithMemo(run.input, run.save());
}
