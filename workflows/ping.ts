/**
 * Completes if a worker is alive. A task queue's list of pollers cannot tell, since it keeps a
 * worker for minutes after it has died.
 */
export function ping(): Promise<void> {
  return Promise.resolve();
}
