import type { Logger } from 'pino';

const FIRST_BACKOFF_MS = 100;
const LONGEST_BACKOFF_MS = 30_000;

/** In how many milliseconds to reconcile the item again if nothing changes. */
export type RequeueAfter = number | undefined;

export interface WorkQueueOptions<T> {
  keyOf: (item: T) => string;
  /** An item whose reconcile throws is tried again with a back-off. */
  reconcile: (item: T) => Promise<RequeueAfter>;
  concurrency: number;
  log: Pick<Logger, 'warn'>;
}

/**
 * A queue like controller-runtime's. An item waits in it once however often it is added, and is
 * never reconciled twice at the same time.
 */
export class WorkQueue<T> {
  /** In the order of arrival. */
  private readonly waiting = new Map<string, T>();
  private readonly running = new Set<string>();
  private readonly timers = new Map<string, { dueAt: number; timer: NodeJS.Timeout }>();
  private readonly backOffs = new Map<string, number>();
  private stopped = false;

  constructor(private readonly options: WorkQueueOptions<T>) {}

  /** Of several delays for one item, the shortest counts. */
  add(item: T, afterMs = 0): void {
    const key = this.options.keyOf(item);
    const dueAt = Date.now() + afterMs;
    const earlier = this.timers.get(key);
    if (this.stopped || (earlier && earlier.dueAt <= dueAt)) return;
    clearTimeout(earlier?.timer);
    const timer = setTimeout(() => {
      this.timers.delete(key);
      this.waiting.set(key, item);
      this.startNext();
    }, afterMs).unref();
    this.timers.set(key, { dueAt, timer });
  }

  /** Adds an item, unless it is being reconciled or is waiting out a back-off. */
  addUnlessBusy(item: T): void {
    const key = this.options.keyOf(item);
    if (!this.running.has(key) && !this.backOffs.has(key)) this.add(item);
  }

  stop(): void {
    this.stopped = true;
    this.waiting.clear();
    for (const { timer } of this.timers.values()) clearTimeout(timer);
  }

  private startNext(): void {
    for (const [key, item] of this.waiting) {
      if (this.running.size >= this.options.concurrency) return;
      if (this.running.has(key)) continue;
      this.waiting.delete(key);
      this.running.add(key);
      void this.reconcile(key, item);
    }
  }

  private async reconcile(key: string, item: T): Promise<void> {
    let after: RequeueAfter;
    try {
      after = await this.options.reconcile(item);
      this.backOffs.delete(key);
    } catch (err) {
      if (!this.stopped) this.options.log.warn({ err, object: key }, 'Cannot reconcile it yet');
      after = this.nextBackOff(key);
    }
    this.running.delete(key);
    if (after !== undefined) this.add(item, after);
    this.startNext();
  }

  private nextBackOff(key: string): number {
    const last = this.backOffs.get(key);
    const next = last === undefined ? FIRST_BACKOFF_MS : Math.min(last * 2, LONGEST_BACKOFF_MS);
    this.backOffs.set(key, next);
    return next;
  }
}
