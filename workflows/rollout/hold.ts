/* The writes of the hold: the first, the one after someone else's change, and the one that turns it back. */
import { ActivityFailure } from '@temporalio/workflow';
import type { Held, RolloutStart } from '../../activities/prepare/hold.js';
import type { Prepared } from '../../activities/prepare/prepared.js';
import type { Progress } from '../../core/api/progress.js';
import type { HoldWrite } from '../../core/hold/draft.js';
import type { Hold } from '../../core/stored/hold.js';
import { BEST_EFFORT, activity } from '../activities.js';
import { causeOf, isWorkloadMissing } from '../ending.js';
import { BETWEEN_ATTEMPTS, unlessStopped } from '../interrupt.js';
import { pullImages, replaceObject } from './before-hold.js';
import { type Answer, takeAnswer } from './planner-calls.js';
import type { Run } from './run.js';
import { takeRequest } from './start.js';

/**
 * Does what must come before the hold, and then writes it. The request is checked again whenever
 * the workload has changed since the last check. Returns the planner's first answer, if it has one.
 */
export async function holdWorkload(run: Run, first: Prepared): Promise<Answer | undefined> {
  const { steps } = run;
  const isCalledOff = (): boolean => steps.isCalledOff;
  let prepared: Prepared | undefined = first;
  let unconfirmed: Hold | undefined;
  for (let pulled = false; prepared; prepared = await checkAgain(run)) {
    if (prepared.resumes) return void (await recordPins(run));
    if (prepared.prePull && !pulled) await pullImages(run, prepared.prePull);
    pulled ||= prepared.prePull !== undefined;
    if (isCalledOff()) break;
    const { replacement, done, write } = prepared;
    if (replacement) {
      await replaceObject(run, replacement);
      continue;
    }
    if (done !== undefined) return endAsDone(run, done);
    if (!write) return startWithoutHold(run, prepared);
    const checked = prepared;
    const started = await unlessStopped(isCalledOff, () => startWithHold(run, checked, write));
    if (started) return started.answer;
    if (started === undefined) unconfirmed = write.hold;
  }
  if (!(await findHold(run, unconfirmed))) {
    const { replacedFields, isBeingReplaced } = run.workload.facts;
    run.nothingToDo = `${replacedFields || isBeingReplaced ? 'no pod' : 'nothing'} was changed`;
  }
  return undefined;
}

/** Undefined if the run was called off meanwhile. */
async function checkAgain(run: Run): Promise<Prepared | undefined> {
  const prepared = await unlessStopped(
    () => run.steps.isCalledOff,
    () => run.prepare(),
  );
  if (prepared) takeRequest(run, prepared);
  return prepared;
}

function endAsDone(run: Run, done: string): undefined {
  const { replacedFields } = run.workload.facts;
  run.nothingToDo = replacedFields ? `${done}, with ${replacedFields}` : done;
  return undefined;
}

function describeRequest({ memo }: Prepared): string {
  return [memo.change, memo.reason].filter(Boolean).join(': ');
}

async function startWithoutHold(run: Run, prepared: Prepared): Promise<undefined> {
  const isNew = run.steps.step === 0;
  const message = describeRequest(prepared);
  run.accept();
  if (isNew) {
    run.publisher.recordEvent({ reason: 'RolloutStarted', message });
    run.publisher.notify('Started', message);
  }
  return void (await recordPins(run));
}

/** False if the workload has changed since the write was prepared. */
async function startWithHold(
  run: Run,
  prepared: Prepared,
  write: HoldWrite,
): Promise<{ answer?: Answer } | false> {
  const { steps, workload, publisher } = run;
  const message = describeRequest(prepared);
  const change = acceptance(run, write.hold);
  const { generation } = workload;
  const start: RolloutStart = {
    desired: workload.desired(steps.preview(change)),
    known: workload.pods.digest(),
    event: { reason: 'RolloutStarted', message },
    recordsPins: prepared.recordsPins,
  };
  const summary = `Hold the workload: ${prepared.memo.change}`;
  const held = await writeHold(run, write, summary, steps.preview(change), start);
  if (!held) return false;
  const isPlanCurrent = workload.generation === generation;
  steps.update(change);
  publisher.notify('Started', message);
  const answer = held.plan && isPlanCurrent && takeAnswer(run, held.plan, start.known);
  if (held.pins === undefined) await recordPins(run);
  return { answer: answer || undefined };
}

/** What the progress gains once the workload has this hold. */
function acceptance({ steps, workload }: Run, { template }: Hold): Partial<Progress> {
  const accepted = { steps: steps.progress.steps ?? workload.request.options.steps };
  return steps.canRollBack ? { ...accepted, template } : accepted;
}

/** Undefined if the workload has changed since the write was prepared. */
async function writeHold(
  { steps, workload }: Run,
  write: HoldWrite,
  summary: string,
  progress: Progress,
  start?: RolloutStart,
): Promise<Held | undefined> {
  const hold = { ...write.hold, progress: steps.canRollBack ? progress : undefined };
  const { holdWorkload: send } = activity(summary, BETWEEN_ATTEMPTS);
  const held = await send(workload.request.target, { ...write, hold }, start);
  if (held) workload.holdWritten(write.hold, held.versions);
  return held;
}

/** A run that is called off must still roll back if a write of its hold has landed unseen. */
async function findHold(run: Run, unconfirmed?: Hold): Promise<boolean> {
  const { steps, workload } = run;
  if (!steps.canRollBack) return false;
  const { target, rollout } = workload.request;
  const { findHold: find } = activity('See whether the workload is held');
  const hold = await find(target, rollout, unconfirmed?.holder);
  if (!hold) return false;
  workload.facts = { ...workload.facts, held: true, lastHold: hold };
  run.catchUp(hold.progress);
  steps.update({ ...acceptance(run, hold), template: hold.progress?.template ?? hold.template });
  return true;
}

/** By now the request has been accepted, so a failure here is no refusal. */
async function recordPins({ workload, status, steps }: Run): Promise<void> {
  if (!workload.facts.usesPins || steps.isStopping) return;
  const desired = workload.desired();
  const summary = `Record each pod's node, to pin it (${desired.pin})`;
  try {
    await activity(summary, BEST_EFFORT).recordPins(desired);
  } catch (error) {
    status.note(`The pods' nodes were not recorded at the start: ${causeOf(error).message}`);
  }
}

/** The hold must be written again: for a rollback, or to go on after someone else's change. */
export function needsNewHold({ type, steps, workload }: Run): boolean {
  if (type === 'replace' || steps.progress.stall || steps.isStopping) return false;
  return (steps.isAborted && !workload.isRollingBack) || workload.facts.mayBeChanged === true;
}

export async function renewHold(run: Run): Promise<void> {
  const { steps, workload, status, publisher } = run;
  const { abort } = steps.progress;
  run.hooks.stop();
  if (abort !== undefined && !workload.isRollingBack) {
    publisher.recordEvent({ reason: 'RollingBack', message: abort, warning: true });
  }
  status.doing('taking hold of the workload');
  publisher.publish();
  workload.facts.mayBeChanged = false;
  try {
    await (steps.isAborted ? holdForRollback(run) : holdAgain(run));
  } catch (error) {
    if (!(error instanceof ActivityFailure)) throw error;
    if (isWorkloadMissing(error)) run.workloadDeleted();
    else run.fail(causeOf(error).message, true);
  }
}

/** Applies the change again, to the workload as someone else has left it. */
async function holdAgain(run: Run): Promise<void> {
  const { steps, workload } = run;
  const attempt = async (): Promise<boolean> => {
    const prepared = await run.prepare({ holdsAgain: true, lastHold: workload.facts.lastHold });
    const { write, memo } = prepared;
    takeRequest(run, { ...prepared, memo: {} });
    if (!write) return true;
    const change = acceptance(run, write.hold);
    const summary = `Hold the workload again: ${memo.change}`;
    const held = await writeHold(run, write, summary, steps.preview(change));
    if (held) steps.update(change);
    return held !== undefined;
  };
  while ((await unlessStopped(() => steps.isCalledOff, attempt)) === false);
}

/** Puts the last good template back, in one write with the hold. */
async function holdForRollback(run: Run): Promise<void> {
  const { steps, workload } = run;
  const { prepareRollback } = activity('Work out the rollback');
  const summary = `Turn back to the last good template: ${steps.progress.abort}`;
  for (;;) {
    const write = await prepareRollback(workload.desired(), workload.facts.lastHold);
    if (await writeHold(run, write, summary, steps.progress)) return workload.rollbackStarted();
  }
}
