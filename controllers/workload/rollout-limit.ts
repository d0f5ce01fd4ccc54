import { isAccepted } from '../../core/api/run.js';
import { type Target, nameOf } from '../../core/api/target.js';
import type { RolloutState } from '../../core/managed/states.js';

/** A run whose status has not changed for this long is waiting for its pods, which costs nothing. */
const IDLE_AFTER_MS = 2000;
/** Checking a request takes the most calls, so a slow API server slows the start of further runs. */
const UNCHECKED_IDLE_AFTER_MS = 60_000;

/**
 * Limits the rollouts that are at work. A run that waits, for someone or for its pods, gives up its
 * place. An open run is never held back, so one that goes on again may exceed the limit.
 */
export class RolloutLimit {
  private readonly atWork = new Set<string>();
  /** By workload: its open run's last status, and the timer after which that run counts as idle. */
  private readonly progress = new Map<string, { status: string; timer: NodeJS.Timeout }>();
  /** In the order of arrival. */
  private readonly waiting = new Map<string, { target: Target; isUrgent: boolean }>();

  constructor(
    private readonly limit: number,
    private readonly onTurn: (target: Target) => void,
  ) {}

  mayStart(target: Target): boolean {
    return this.atWork.has(nameOf(target)) || this.atWork.size < this.limit;
  }

  /** `isUrgent` puts it ahead of the others that wait. No state: the workload is gone. */
  update(target: Target, state: RolloutState | undefined, isUrgent = false): void {
    const key = nameOf(target);
    if (state?.name === 'NeedsRuns' || state?.name === 'NeedsPods') return;
    if (state?.name === 'Queued') return void this.waiting.set(key, { target, isUrgent });
    this.waiting.delete(key);
    if (state?.name === 'Running' && isMoving(state)) return this.keepWhileMoving(key, state);
    clearTimeout(this.progress.get(key)?.timer);
    this.progress.delete(key);
    if (state?.name === 'Due') this.atWork.add(key);
    else this.release(key);
  }

  private keepWhileMoving(key: string, { run }: Extract<RolloutState, { name: 'Running' }>): void {
    const status = `${run.runId} ${run.memo.status?.message}`;
    if (this.progress.get(key)?.status === status) return;
    clearTimeout(this.progress.get(key)?.timer);
    const idleAfterMs = isAccepted(run) ? IDLE_AFTER_MS : UNCHECKED_IDLE_AFTER_MS;
    const timer = setTimeout(() => this.release(key), idleAfterMs).unref();
    this.progress.set(key, { status, timer });
    this.atWork.add(key);
  }

  private release(key: string): void {
    if (!this.atWork.delete(key) || this.atWork.size >= this.limit) return;
    const waiting = [...this.waiting.values()];
    const { target } = waiting.find(({ isUrgent }) => isUrgent) ?? waiting[0] ?? {};
    if (!target) return;
    this.waiting.delete(nameOf(target));
    this.atWork.add(nameOf(target));
    this.onTurn(target);
  }
}

function isMoving({ run }: Extract<RolloutState, { name: 'Running' }>): boolean {
  const { phase = 'Progressing' } = run.memo.status ?? {};
  return phase === 'Progressing' || phase === 'RollingBack';
}
