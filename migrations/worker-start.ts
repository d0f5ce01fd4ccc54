import type { WorkerStart } from '../core/progress/run-start.js';

/** Until 0.2.0 a worker marked the runs that it started in their memo, and not in an argument. */
export function workerStartOf(memo: Record<string, unknown> = {}): WorkerStart | undefined {
  if (typeof memo.trigger !== 'string') return undefined;
  return {
    holder: memo.heldBy === 'guard' ? 'guard' : undefined,
    repairs: typeof memo.repair === 'string' || undefined,
  };
}
