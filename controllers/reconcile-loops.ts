import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { type Target, nameOf } from '../core/api/target.js';
import type { Summary, WorkloadWatches } from './workloads.js';

/** Resolves to whether to reconcile again. `changed` aborts once the object has changed. */
export type Reconcile = (changed: AbortSignal) => Promise<boolean>;

/** How long a workload must be gone before what it owned is removed. It may be being replaced. */
export const ORPHAN_AFTER_MS = 60_000;

const LONGEST_BACKOFF_MS = 30_000;

/** Reconciles each object in a loop of its own: never twice at once, and again after an error. */
export class ReconcileLoops {
  private readonly loops = new Map<string, { reconcile?: Reconcile; changed: AbortController }>();
  private stopped = false;

  constructor(private readonly log: Logger) {}

  /**
   * Starts or wakes the object's loop. With no `reconcile`, the object is gone and its loop ends.
   */
  changed(key: string, reconcile?: Reconcile): void {
    const loop = this.loops.get(key);
    if (loop) {
      loop.reconcile = reconcile;
      loop.changed.abort();
    } else if (reconcile && !this.stopped) void this.run(key, reconcile);
  }

  stop(): void {
    this.stopped = true;
    for (const key of this.loops.keys()) this.changed(key);
  }

  private async run(key: string, reconcile: Reconcile): Promise<void> {
    const loop = { reconcile: reconcile as Reconcile | undefined, changed: new AbortController() };
    this.loops.set(key, loop);
    for (let failures = 0; loop.reconcile && !this.stopped;) {
      const { signal } = (loop.changed = new AbortController());
      try {
        if (!(await loop.reconcile(signal)) && !signal.aborted) break;
        failures = 0;
      } catch (error) {
        if (this.stopped) break;
        this.log.warn({ err: error, object: key }, 'Cannot act on a change yet');
        await sleepUnlessAborted(Math.min(500 * 2 ** failures++, LONGEST_BACKOFF_MS), signal);
      }
    }
    this.loops.delete(key);
  }
}

export async function sleepUnlessAborted(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined);
}

/** One workload's part in a controller. */
export interface Reconciler {
  reconcile: Reconcile;
}

/**
 * Gives each workload that `fingerprintOf` has an answer for a reconciler of its own, and wakes it
 * whenever that answer changes. The status changes with every pod, and mostly calls for nothing.
 */
export function reconcileWorkloads(
  { workloads, log }: { workloads: WorkloadWatches; log: Logger },
  fingerprintOf: (target: Target, workload: Summary | undefined) => string | undefined,
  create: (target: Target) => Reconciler,
): { stop(): void } {
  const loops = new ReconcileLoops(log);
  const known = new Map<string, { relevant: string; reconciler: Reconciler }>();
  workloads.subscribe((target, workload) => {
    const key = nameOf(target);
    const relevant = fingerprintOf(target, workload);
    if (known.get(key)?.relevant === relevant) return;
    if (relevant === undefined) {
      known.delete(key);
      return loops.changed(key);
    }
    const reconciler = known.get(key)?.reconciler ?? create(target);
    known.set(key, { relevant, reconciler });
    loops.changed(key, (changed) => reconciler.reconcile(changed));
  });
  return { stop: () => loops.stop() };
}
