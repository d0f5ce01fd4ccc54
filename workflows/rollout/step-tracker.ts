import { fingerprint } from '../../core/api/fingerprint.js';
import { type Progress, type Stall, initialProgress } from '../../core/api/progress.js';
import { shorten } from '../../core/api/text.js';
import { caughtUp } from '../../core/progress/resume.js';

/** These two keep the progress small enough for the hold's annotation. */
const MOST_SIGNAL_IDS = 50;
const LONGEST_CAUSE = 2000;

/** A change of any of these ends the wait at the present step, and its timer. */
const POSITION = ['index', 'extraStep', 'catchingUp', 'stall', 'abort'] as const;

/** A run's progress. Every change of it goes through `update`, which numbers it. */
export class StepTracker {
  /** No pod is being updated any more. Only now is the phase Waiting or Stalled. */
  podsAtRest = false;
  private current = initialProgress();

  /** `canRollBack` is false for `replace` and `release`, which an abort only stops. */
  constructor(readonly canRollBack: boolean) {}

  get progress(): Readonly<Progress> {
    return this.current;
  }

  /** Counted from 1. Clients read 0 as a request that has not been accepted yet. */
  get step(): number {
    return this.current.steps ? this.current.index + 1 : 0;
  }

  get isAborted(): boolean {
    return this.current.abort !== undefined;
  }

  /** Someone has asked for the change not to be made. */
  get isCalledOff(): boolean {
    return this.isAborted || this.current.superseded === true;
  }

  /** The run ends with the pods as they are. */
  get isStopping(): boolean {
    return this.current.superseded === true || (this.isAborted && !this.canRollBack);
  }

  /** The progress as it will be after this change. */
  preview(change: Partial<Progress>): Progress {
    const after = { ...this.current, ...change, revision: this.current.revision + 1 };
    return this.movesOn(after) ? { ...after, timerEnds: undefined } : after;
  }

  update(change: Partial<Progress>): void {
    this.set(this.preview(change));
  }

  catchUp(stored: Progress | undefined): void {
    this.set(caughtUp(this.current, stored));
  }

  stall(stall: Stall): void {
    this.update({ stall: { ...stall, why: shorten(stall.why, LONGEST_CAUSE) } });
  }

  /** The first abort gives the cause. A later one makes a stalled or paused rollback go on. */
  abort(why: string): void {
    const first = !this.isAborted && { abort: shorten(why, LONGEST_CAUSE), retriedAt: undefined };
    this.update({ ...first, stall: undefined, paused: undefined });
  }

  rememberSignal(id: string): void {
    const signalIds = [...this.current.signalIds, fingerprint(id)].slice(-MOST_SIGNAL_IDS);
    this.update({ signalIds });
  }

  private set(progress: Progress): void {
    if (this.movesOn(progress)) this.podsAtRest = false;
    this.current = progress;
  }

  private movesOn(after: Progress): boolean {
    return POSITION.some((field) => after[field] !== this.current[field]);
  }
}
