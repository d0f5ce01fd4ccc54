import { CancellationScope, isCancellation, rootCause, sleep } from '@temporalio/workflow';
import { formatDuration } from '../../core/api/duration.js';
import type { Check } from '../../core/api/spec.js';
import type { Target } from '../../core/api/target.js';
import { listOf, shorten } from '../../core/api/text.js';
import type { Period } from '../../core/hooks/checks.js';
import { LONG_WAIT, activity } from '../activities.js';

/** A long step is checked in parts: a retry reads its whole part again, which Prometheus must still have. */
const PART_MS = 3_600_000;
/** Up to this length, a step's checks pass to another worker within seconds if theirs dies. */
const SHORT_STEP_MS = 900_000;

/**
 * Lasts `ms`, unless a check fails: then it ends at once, and says why. `step` is the period to
 * check, which begins earlier than now in a run that has continued as new.
 */
export async function watchChecksFor(
  target: Target,
  checks: Check[],
  ms: number,
  step: Period,
): Promise<string | undefined> {
  const scope = new CancellationScope();
  try {
    return await scope.run(async () => {
      const timer = sleep(ms, { summary: `Wait ${formatDuration(ms)}` });
      timer.catch(() => undefined);
      const failure = await firstFailure(target, checks, step);
      if (!failure) await timer;
      return failure;
    });
  } finally {
    scope.cancel();
  }
}

async function firstFailure(
  target: Target,
  checks: Check[],
  step: Period,
): Promise<string | undefined> {
  const summary = shorten(`Judge ${listOf(checks.map(({ name }) => name))}`, 60);
  const { watchChecks } = activity(summary, {
    startToCloseTimeout: 2 * PART_MS,
    ...(step.until - step.from > SHORT_STEP_MS && LONG_WAIT),
  });
  let { from } = step;
  try {
    do {
      const until = Math.min(step.until, from + PART_MS);
      const failure = await watchChecks(target, checks, step, { from, until });
      if (failure) return failure;
      from = until;
    } while (from < step.until);
    return undefined;
  } catch (error) {
    if (isCancellation(error)) throw error;
    return `checks could not be judged: ${rootCause(error)}`;
  }
}
