import { AsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import pLimit from 'p-limit';

const AT_REST = 8;
const ADJUST_EVERY_MS = 200;
/** The share of its time that the event loop may be busy. The rest keeps answers quick. */
const BUSY = 0.6;

export type ConcurrencyLimiter = <T>(work: () => Promise<T>) => Promise<T>;

/** How many may be at work next. Those who only wait for an answer leave the loop idle. */
export function nextConcurrency(width: number, queued: number, busy: number): number {
  if (queued === 0) return AT_REST;
  return busy < BUSY ? width + 1 : Math.max(1, Math.floor(width * 0.75));
}

/** Lets work begin in order, as fast as the process keeps up. */
export function createConcurrencyLimiter(): ConcurrencyLimiter {
  const limit = pLimit(AT_REST);
  let last = performance.eventLoopUtilization();
  setInterval(() => {
    const { utilization } = performance.eventLoopUtilization(last);
    last = performance.eventLoopUtilization();
    limit.concurrency = nextConcurrency(limit.concurrency, limit.pendingCount, utilization);
  }, ADJUST_EVERY_MS).unref();
  // An activity's context is its own, not that of whoever went before.
  return (work) => limit(AsyncResource.bind(work));
}
