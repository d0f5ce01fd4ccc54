import { cancellationSignal } from '@temporalio/activity';
import { formatDuration } from '../../core/api/duration.js';

/** Runs a request that ends with the activity, or after `ms`. */
export async function withTimeout<T>(
  ms: number,
  request: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const cancelled = cancellationSignal();
  cancelled.throwIfAborted();
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  const timer = setTimeout(abort, Math.min(ms, 2 ** 31 - 1));
  cancelled.addEventListener('abort', abort);
  try {
    return await request(controller.signal);
  } catch (error) {
    cancelled.throwIfAborted();
    throw controller.signal.aborted ? new Error(`no answer in ${formatDuration(ms)}`) : error;
  } finally {
    clearTimeout(timer);
    cancelled.removeEventListener('abort', abort);
  }
}
