import { ApplicationFailure, Context, log } from '@temporalio/activity';
import { TemporalFailure } from '@temporalio/common';
import { Refusal, type RefusalFacts } from '../core/api/refusal.js';
import { plainText, shorten } from '../core/api/text.js';
import { NOT_DONE } from '../core/progress/reconcile-result.js';
import { KubeError, Unreachable, hasCode } from '../kube/errors.js';
import { NoSuchWorkload } from '../kube/workloads.js';

/** An API server that has just started answers 403 and 404 until its caches are filled. */
const RETRY_API_ERROR_MS = 5000;
/** Enough for the watches to move on from a state that our own code did not expect. */
const RETRY_OWN_ERROR_MS = 1000;
const RETRY_MS = 250;

/**
 * Runs an activity so that Temporal retries it without limit only for an outage. Any other error
 * is tried again for a moment and then fails the activity for good, as type `Unexpected`.
 */
export async function withBoundedRetries(work: () => Promise<unknown>): Promise<unknown> {
  const context = Context.current();
  const limitedByCaller = Boolean(context.info.retryPolicy?.maximumAttempts);
  for (let failingSince: number | undefined; ; await context.sleep(RETRY_MS)) {
    try {
      return await work();
    } catch (error) {
      // This one says that nothing was written, which a cancellation would leave open.
      if (error instanceof ApplicationFailure && error.type === NOT_DONE) throw error;
      context.cancellationSignal.throwIfAborted();
      const expected = expectedFailure(error);
      if (expected) throw expected;
      failingSince ??= Date.now();
      const retryForMs = error instanceof KubeError ? RETRY_API_ERROR_MS : RETRY_OWN_ERROR_MS;
      if (!limitedByCaller && Date.now() - failingSince < retryForMs) continue;
      log.error('An activity failed unexpectedly', { error });
      const message = shorten(plainText(describe(error)), 1000);
      throw ApplicationFailure.create({
        message,
        type: 'Unexpected',
        nonRetryable: !limitedByCaller,
      });
    }
  }
}

function expectedFailure(error: unknown): Error | undefined {
  if (error instanceof TemporalFailure) return error;
  if (error instanceof Refusal) {
    const message = shorten(error.message, 4000).split('\n').map(plainText).join('\n');
    const facts: RefusalFacts = {
      claimUids: error.claimUids,
      workloadMissing: error instanceof NoSuchWorkload,
    };
    return ApplicationFailure.nonRetryable(message, 'Refused', error.unconfirmedClaims, facts);
  }
  if (error instanceof Unreachable) {
    return ApplicationFailure.retryable(error.message, 'Unreachable');
  }
  if (hasCode(error, 401)) {
    const message = "Kubernetes does not accept the worker's credentials.";
    return ApplicationFailure.retryable(message, 'Unreachable');
  }
  const overloaded = error instanceof KubeError && (error.code === 429 || error.code >= 500);
  return overloaded ? error : undefined;
}

function describe(error: unknown): string {
  return error instanceof KubeError
    ? `Kubernetes answered ${error.code}: ${error.message}`
    : `Stayput met an unexpected error (${String(error)}). The worker's log has the details.`;
}
