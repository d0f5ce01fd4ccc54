import { asyncLocalStorage } from '@temporalio/activity';
import { formatDuration } from '../../core/api/duration.js';

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The webhook asks pods too, and is no activity that could be cancelled. */
export function cancellation(): AbortSignal {
  return asyncLocalStorage.getStore()?.cancellationSignal ?? new AbortController().signal;
}

/** Runs a request that ends with the activity, or after `ms`. */
export async function withTimeout<T>(
  ms: number,
  request: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const cancelled = cancellation();
  cancelled.throwIfAborted();
  const timeout = AbortSignal.timeout(Math.min(Math.ceil(ms), LONGEST_TIMER_MS));
  try {
    return await request(AbortSignal.any([cancelled, timeout]));
  } catch (error) {
    cancelled.throwIfAborted();
    throw timeout.aborted ? new Error(`no answer in ${formatDuration(ms)}`) : error;
  }
}
