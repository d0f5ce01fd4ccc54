/* Which stored progress a new run goes on from. */
import { same } from '../api/fingerprint.js';
import type { Progress } from '../api/progress.js';
import type { Amount } from '../api/steps.js';
import { withoutStall } from './step-state.js';

/**
 * A run's own progress, brought up to a stored copy if that is later. A request to stop that the
 * run has received meanwhile still counts, since dropping it would let pods be restarted.
 */
export function caughtUp(own: Progress, stored: Progress | undefined): Progress {
  if (!stored || (own.revision > 0 && stored.revision <= own.revision)) return own;
  const abort = stored.abort ?? own.abort;
  const merged = {
    ...stored,
    abort,
    stall: abort === stored.abort ? stored.stall : undefined,
    cancelled: stored.cancelled ?? own.cancelled,
    superseded: stored.superseded ?? own.superseded,
    paused: stored.paused ?? own.paused,
  };
  return same(merged, stored) ? stored : { ...merged, revision: stored.revision + 1 };
}

/**
 * What a new workflow takes over from one that was cut short, as when Temporal has lost its data.
 * Approvals are for one template and one list of steps, so any other rollout gets nothing.
 */
export function inheritedProgress(
  stored: Progress | undefined,
  asked: { template: string; steps: Amount[] },
): Progress | undefined {
  if (!stored || stored.superseded) return undefined;
  if (stored.template !== asked.template || !same(stored.steps, asked.steps)) return undefined;
  // The new workflow applies its change again, which is all that an external stall waits for.
  const progress = stored.stall?.external ? withoutStall(stored) : stored;
  return { ...progress, cancelled: undefined };
}
