import { cancellationSignal } from '@temporalio/activity';
import { formatDuration } from '../../core/api/duration.js';

/** Runs a request that ends with the activity, or after `ms`. */
export async function withTimeout<T>(
  ms: number,
  ask: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const cancelled = cancellationSignal();
  cancelled.throwIfAborted();
  const patience = new AbortController();
  const giveUp = (): void => patience.abort();
  const timer = setTimeout(giveUp, Math.min(ms, 2 ** 31 - 1));
  cancelled.addEventListener('abort', giveUp);
  try {
    return await ask(patience.signal);
  } catch (error) {
    cancelled.throwIfAborted();
    throw patience.signal.aborted ? new Error(`no answer in ${formatDuration(ms)}`) : error;
  } finally {
    clearTimeout(timer);
    cancelled.removeEventListener('abort', giveUp);
  }
}
