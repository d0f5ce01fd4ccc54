import { type ActivityOptions, condition, workflowInfo } from '@temporalio/workflow';
import type { Prepared } from '../../activities/prepare/prepared.js';
import type { Caller } from '../../activities/prepare/request-context.js';
import type { Progress } from '../../core/api/progress.js';
import type { EndPhase } from '../../core/api/status.js';
import type { Purpose } from '../../core/progress/purpose.js';
import type { RunStart } from '../../core/progress/run-start.js';
import { withoutStall } from '../../core/progress/step-state.js';
import { activity } from '../activities.js';
import type { CarriedOver } from '../entry.js';
import { EventQueue } from './event-queue.js';
import { HookRunner } from './hook-runner.js';
import { Publisher } from './publisher.js';
import { RunStatus, type SavedStatus } from './status.js';
import { StepTimer } from './step-timer.js';
import { StepTracker } from './step-tracker.js';
import { type SavedWorkload, WorkloadState } from './workload-state.js';

const PREPARE = {
  rollout: 'prepareRollout',
  replace: 'prepareReplace',
  release: 'prepareRelease',
} as const;

interface SavedState {
  progress: Progress;
  podsAtRest: boolean;
  workload: SavedWorkload;
  status: SavedStatus;
}

/** The second argument of a run that has continued as new. A reset discards `state`. */
export interface SavedRun extends RunStart, CarriedOver {
  startedAt: string;
  state?: SavedState;
}

/** One run of `rollout`, `replace` or `release`: its request, and the parts that keep its state. */
export class Run {
  readonly events = new EventQueue();
  readonly steps: StepTracker;
  readonly workload: WorkloadState;
  readonly status: RunStatus;
  readonly publisher: Publisher;
  readonly hooks: HookRunner;
  readonly timer: StepTimer;
  /** Why the run ends without bringing its pods anywhere, if it does. */
  nothingToDo?: string;
  /** Set once only the cleanup is left. */
  outcome?: EndPhase;
  /** By activity: its failures since it last succeeded, and when the first was. */
  readonly failedWrites = new Map<string, { count: number; since: number }>();
  /** The planner's latest reason for a failure that is not the new template's. */
  lastExternalFailure?: string;

  constructor(
    readonly type: Purpose['kind'],
    /** As the user sent it. Only activities check it. */
    readonly input: unknown,
    readonly caller: Caller,
  ) {
    this.steps = new StepTracker(type === 'rollout');
    this.workload = new WorkloadState(this.steps);
    this.status = new RunStatus(this.steps, this.workload);
    this.publisher = new Publisher(this.steps, this.workload, this.status, {
      type,
      startedAt: caller.startedAt,
    });
    this.hooks = new HookRunner(this.workload, this.events);
    this.timer = new StepTimer(this.steps, this.workload, this.events);
  }

  /** Checks the request against the cluster, and writes nothing for it. */
  async prepare(more?: Pick<Caller, 'resumes' | 'holdsAgain' | 'lastHold'>): Promise<Prepared> {
    return (await this.callPrepare({ ...more })) as Prepared;
  }

  /** The same for a rollout that has begun, with the options that its workload has now. */
  async prepareWithNewOptions(): Promise<Prepared> {
    return (await this.callPrepare({ resumes: true, rereadsOptions: true })) as Prepared;
  }

  prepareUnlessReset(options: ActivityOptions): Promise<Prepared | undefined> {
    return this.callPrepare({ originalRun: workflowInfo().originalExecutionRunId }, options);
  }

  /** From here on the status has a step, by which clients know that the request was accepted. */
  accept(): void {
    if (this.steps.step === 0) this.steps.update({ steps: this.workload.request.options.steps });
  }

  /** Goes on from progress that another run has stored, if that is later than this run's. */
  catchUp(stored: Progress | undefined): void {
    if (!stored) return;
    this.steps.catchUp(stored);
    this.status.signals.restore([], stored.signalIds);
    this.workload.facts.mayBeChanged ||= this.steps.progress.stall?.external;
  }

  /** Waits for someone, and tells people why. */
  stall(why: string, external?: boolean, mayPass?: boolean): void {
    this.publisher.reportStall(why);
    this.steps.stall({ why, external, mayPass });
    this.workload.facts.mayBeChanged ||= external;
    this.failedWrites.clear();
  }

  /** Stalls, or rolls back if the options ask for that and the new template is to blame. */
  fail(why: string, external?: boolean, mayPass?: boolean): void {
    const { onFailure, rollback } = this.workload.request.options;
    const asksForRollback = onFailure === 'Rollback' && this.steps.canRollBack && !external;
    // Whoever has set onFailure, or has run a command, expects to be asked.
    const isUnattended = this.caller.byWorker && !this.status.remarks.optionsFrom?.onFailure;
    if (!asksForRollback) {
      return this.stall(why, external, isUnattended && mayPass ? true : undefined);
    }
    if (rollback === 'Never') return this.stallInPlaceOfRollback(why);
    return this.steps.isAborted ? this.stall(why) : this.rollBackAfterFailure(why);
  }

  /** After a stall, earlier failures of pods and hooks no longer count. */
  tryAgain(): void {
    this.failedWrites.clear();
    this.steps.update({ retriedAt: Date.now() });
    if (!this.steps.isAborted) this.status.remarks.evidence = undefined;
    // `beforeUpdate` runs again, since what it did (such as moving leadership) may be undone by now.
    this.workload.forgetHooks(
      (state, key) => state !== 'running' && !(state === 'passed' && key.startsWith('afterReady')),
    );
  }

  /** Ends a stall with no signal. The hold is known to be intact, so it is not written again. */
  endStall(because: string): void {
    this.steps.update(withoutStall(this.steps.progress));
    this.tryAgain();
    this.workload.facts.mayBeChanged = false;
    this.publisher.recordEvent({
      reason: 'RolloutRecovered',
      message: `It goes on, since ${because}`,
    });
    this.publisher.publish();
  }

  rollBackAfterFailure(why: string): void {
    this.steps.abort(why);
    this.publisher.reportStall(why);
  }

  stallInPlaceOfRollback(why: string): void {
    this.stall(`${why}; no pod is moved back, since rollback is Never`);
  }

  /** For a stall in which the planner cannot be asked, so that only a signal can end it. */
  async untilRetried(): Promise<void> {
    const { steps } = this;
    steps.podsAtRest = true;
    this.publisher.publish();
    await condition(() => !steps.progress.stall || steps.isStopping);
  }

  workloadDeleted(): void {
    const consequence = this.steps.isAborted ? ', so there is nothing to roll back' : '';
    this.nothingToDo = `the workload has been deleted${consequence}`;
    this.workload.facts.held = false;
    if (!this.steps.isCalledOff) this.steps.update({ superseded: true });
  }

  save(): SavedRun {
    const { byWorker, startedAt } = this.caller;
    const { progress, podsAtRest } = this.steps;
    const state = {
      progress,
      podsAtRest,
      workload: this.workload.save(),
      status: this.status.save(),
    };
    return { savedBy: workflowInfo().runId, byWorker, startedAt, state };
  }

  restore({ progress, podsAtRest, workload, status }: SavedState): void {
    this.steps.catchUp(progress);
    this.steps.podsAtRest = podsAtRest;
    this.workload.restore(workload);
    this.status.restore(status);
    this.publisher.markNotified();
  }

  private callPrepare(
    more: Partial<Caller>,
    options?: ActivityOptions,
  ): Promise<Prepared | undefined> {
    const { input, workload, steps } = this;
    const kept = workload.isPrepared && !more.rereadsOptions ? workload.request.options : undefined;
    const caller: Caller = { ...this.caller, ...more, progress: steps.progress, options: kept };
    const prepare = activity('Check the request against the cluster', options)[PREPARE[this.type]];
    return prepare(input, caller);
  }
}
