/* The ways in which a run ends. */
import { ApplicationFailure, CancelledFailure, upsertMemo } from '@temporalio/workflow';
import type { Cleanup } from '../../activities/reconcile/finish.js';
import type { EndPhase, Status } from '../../core/api/status.js';
import { callOnce, hooksOf } from '../../core/progress/hook-calls.js';
import { activity } from '../activities.js';
import { causeOf, failAsRefused, refusedBy } from '../ending.js';
import { readSettings } from '../reporting.js';
import type { Steering } from '../steering.js';
import { handleEvents } from './events.js';
import { finalMessage } from './final-message.js';
import { runHooks } from './hooks.js';
import type { Run } from './run.js';

export async function finish(run: Run): Promise<Status> {
  const { publisher, nothingToDo } = run;
  const { facts } = run.workload;
  const phase = (run.outcome = endPhaseOf(run));
  run.hooks.stop();
  run.timer.stop();
  const hookFailure = await runAfterRolloutHooks(run);
  const message = [messageOf(run, phase), facts.growth, hookFailure].filter(Boolean).join('. ');
  await cleanUp(run, phase, message);
  end(run, phase, message);
  const hasChanged = nothingToDo === undefined || facts.replacedFields !== undefined;
  if (phase === 'RolledBack' || (phase === 'Succeeded' && hasChanged)) {
    publisher.notify(phase);
  }
  await publisher.flush();
  return resultOf(run);
}

/** Ends without waiting for Kubernetes, so that an outage does not keep the workload locked. */
export function endWithoutCleanup(run: Run, steering: Steering): Status {
  if (run.status.ending) return resultOf(run);
  handleEvents(run, steering);
  const phase = (run.outcome ??= endPhaseOf(run));
  run.status.note(
    'It ended without waiting for Kubernetes, so a last write may yet land, and its pins may stay on. The next rollout or release goes on from there.',
  );
  end(run, phase, messageOf(run, phase));
  return resultOf(run);
}

/** `error` is from an activity that came before the first write to a pod or to the template. */
export async function refuse(run: Run, steering: Steering, error: unknown): Promise<never> {
  const refused = refusedBy(error);
  const { replacedFields } = run.workload.facts;
  if (replacedFields) refused.message += ` The StatefulSet keeps ${replacedFields}.`;
  await readSettings();
  run.status.ending = { phase: 'Refused', message: refused.message };
  handleEvents(run, steering);
  if (run.publisher.pendingMemo) upsertMemo({ ...run.publisher.pendingMemo });
  // Updates that waited in the queue get their answers before the workflow fails.
  await Promise.resolve();
  return failAsRefused(refused, error);
}

function endPhaseOf({ steps }: Run): EndPhase {
  if (steps.progress.superseded) return 'Superseded';
  return steps.isAborted ? 'RolledBack' : 'Succeeded';
}

function messageOf({ type, steps, workload, nothingToDo }: Run, phase: EndPhase): string {
  if (!workload.isPrepared) return nothingToDo ?? 'superseded before its request was checked';
  const { facts, pods, isRollingBack, request } = workload;
  const outcome = { type, phase, nothingToDo, isRollingBack, abort: steps.progress.abort };
  const counts = { ...pods.counts(false), skipped: pods.names('Skipped') };
  return finalMessage({ ...outcome, ...facts, ...counts, target: request.target });
}

/** Returns a sentence on their failure. The pods are done, so that changes no ending. */
async function runAfterRolloutHooks(run: Run): Promise<string | undefined> {
  const { workload, status, publisher } = run;
  if (run.nothingToDo !== undefined || !workload.isPrepared) return undefined;
  if (hooksOf(workload.request.options, 'afterRollout').length === 0) return undefined;
  status.doing('running its afterRollout hooks');
  publisher.publish();
  const outcome = await runHooks(workload.desired(), callOnce('afterRollout'));
  if (typeof outcome !== 'object') return undefined;
  const message = `It ${outcome.failed}`;
  publisher.recordEvent({ reason: 'RolloutHookFailed', message, warning: true });
  return message;
}

/** A `release` also tidies up after earlier runs that were cut short. */
async function cleanUp(run: Run, phase: EndPhase, message: string): Promise<void> {
  const { type, workload, status } = run;
  if (!workload.isPrepared) return;
  const event = { reason: `Rollout${phase}`, message, warning: phase === 'RolledBack' };
  const cleanup: Cleanup = {
    endsPins: workload.facts.usesPins === true || type === 'release',
    clearsPrePull: type === 'release',
    event: run.nothingToDo === undefined ? event : undefined,
  };
  if (!Object.values(cleanup).some(Boolean)) return;
  try {
    await activity(`Finish: ${message}`).finishRun(workload.request.target, cleanup);
  } catch (error) {
    status.note(`Its cleanup failed, so its pins may stay on: ${causeOf(error).message}`);
  }
}

function end(run: Run, phase: EndPhase, message: string): void {
  if (run.workload.isPrepared) run.accept();
  run.status.ending = { phase, message };
  run.publisher.publish();
}

function resultOf({ steps, status }: Run): Status {
  const result = status.full();
  if (result.phase !== 'RolledBack') return result;
  if (steps.progress.cancelled) throw new CancelledFailure(result.message, [result]);
  throw ApplicationFailure.nonRetryable(result.message, result.phase, result);
}
