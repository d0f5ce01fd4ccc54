import { type ActivityOptions, proxyActivities } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import { asSummary } from '../core/api/text.js';
import { HEARTBEAT_TIMEOUT_MS, LONG_HEARTBEAT_TIMEOUT_MS } from '../core/progress/heartbeats.js';

/** For checking a request: whoever sent it is waiting, and would rather hear that it failed. */
export const BRIEFLY: ActivityOptions = {
  retry: { initialInterval: '200ms', maximumAttempts: 5, nonRetryableErrorTypes: ['Unreachable'] },
};

/** For what the workflow can do without: about ten seconds of tries. */
export const BEST_EFFORT: ActivityOptions = {
  retry: { maximumAttempts: 8, maximumInterval: '2s' },
};

/** For an activity that may wait for days. */
export const LONG_WAIT: ActivityOptions = { heartbeatTimeout: LONG_HEARTBEAT_TIMEOUT_MS };

/**
 * Activities that carry this summary in the history. By default they are retried for as long as Kubernetes
 * or the worker is away. Any other error ends them within seconds: see activities/failures.ts.
 */
export function activity(summary: string, options: ActivityOptions = {}): Activities {
  return proxyActivities<Activities>({
    summary: asSummary(summary),
    startToCloseTimeout: '1d',
    heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
    retry: { initialInterval: '100ms', maximumInterval: '2s' },
    ...options,
  });
}
