import { ActivityFailure } from '@temporalio/workflow';
import { milliseconds } from '../../core/api/duration.js';
import { listOf } from '../../core/api/text.js';
import type { Growth } from '../../core/volumes/growth.js';
import { LONG_WAIT, activity } from '../activities.js';
import { causeOf, isWorkloadMissing } from '../ending.js';
import { unlessStopped } from '../interrupt.js';
import type { Run } from './run.js';

/**
 * Waits until the volumes have the size that the rollout gave their claims. This comes after the
 * hand-back, so that a volume which cannot grow holds neither the pods nor the next release up.
 */
export async function awaitVolumes(run: Run): Promise<void> {
  const { steps, workload, status, publisher } = run;
  const { grows: sizes } = steps.progress;
  if (!sizes || steps.isCalledOff || !workload.isPrepared) return;
  const { target, options } = workload.request;
  const what = listOf(Object.entries(sizes).map(([name, size]) => `${name} to ${size}`));
  const since = Date.now();
  workload.facts.awaitsGrowth = true;
  status.doing('checking its volumes');
  let known: string | undefined;
  while (steps.progress.grows && !steps.isStopping) {
    const { revision, stall, retriedAt = 0 } = steps.progress;
    const until = stall ? undefined : Math.max(since, retriedAt) + milliseconds(options.timeout);
    steps.podsAtRest = true;
    publisher.publish();
    const { awaitGrowth } = activity(`Wait for the volumes to grow: ${what}`, stall && LONG_WAIT);
    const answer = await unlessStopped(
      () => steps.progress.revision !== revision,
      async () => ({ growth: await awaitGrowth(target, sizes, { known, until }) }),
    ).catch((error: unknown) => failed(run, error));
    known = answer?.growth?.why;
    if (answer?.growth) report(run, answer.growth, until);
    else if (answer) return grown(run, `Its volumes have grown: ${what}`);
  }
}

function report(run: Run, { why, isStuck }: Growth, until = Infinity): void {
  const { timeout } = run.workload.request.options;
  run.status.work = { kind: 'wait', why, blocked: true };
  if (isStuck) run.stall(`waiting for ${why}`, undefined, true);
  else if (Date.now() >= until) run.stall(`waited ${timeout} for ${why}`, undefined, true);
}

function grown({ steps, workload, publisher }: Run, message: string): void {
  steps.update({ stall: undefined });
  workload.facts.growth = message;
  publisher.recordEvent({ reason: 'VolumesGrown', message });
}

async function failed(run: Run, error: unknown): Promise<undefined> {
  if (!(error instanceof ActivityFailure)) throw error;
  if (isWorkloadMissing(error)) return void run.workloadDeleted();
  run.stall(`its volumes cannot be read: ${causeOf(error).message}`);
  return void (await run.untilRetried());
}

/** The pods are done, so an abort has nothing to roll back. */
export function stopAwaitingVolumes({ steps, workload }: Run, why: string): void {
  steps.update({ grows: undefined, stall: undefined });
  workload.facts.growth = `Its volumes may not have grown, since that wait was ${why}`;
}
