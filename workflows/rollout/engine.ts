import { CancellationScope, CancelledFailure, condition, patched } from '@temporalio/workflow';
import type { EndPhase, Status } from '../../core/api/status.js';
import { callOnce, hooksOf } from '../../core/progress/hook-calls.js';
import type { Decision } from '../../core/progress/reconcile-result.js';
import { modeOf } from '../../core/progress/step-state.js';
import { activity } from '../activities.js';
import { causeOf, failWith } from '../ending.js';
import { continueWithMemo } from '../entry.js';
import { withinGrace } from '../interrupt.js';
import { type Prepare, acquireHold, holdAgain, holdForRollback } from './acquire-hold.js';
import { type Next, isHistoryFull, observe, writePods, writeWorkload } from './activity-calls.js';
import { BackgroundTasks } from './background-tasks.js';
import { finalMessage } from './final-message.js';
import { runHooks } from './hooks.js';
import { setHandlers } from './signal-handlers.js';
import type { RolloutState } from './state.js';
import { StatusPublisher } from './status-publisher.js';

/** Continuing as new discards the plan, so planned pod writes may overrun the history this much. */
const EVENTS_FOR_PLANNED_WRITES = 500;

/**
 * Runs `rollout`, `replace` and `release`. Hooks and timers race with the main loop, so adding or
 * removing an `await` on its path can change what a replay decides.
 */
export class Engine {
  private readonly publisher: StatusPublisher;
  private readonly tasks: BackgroundTasks;
  private reportedStep: number;
  /** The planner's latest reason for a failure that is not the new template's. */
  private foreignFailure?: string;
  /** Why no pod is left to move, if the run ends for that reason. */
  private nothingToDo?: string;
  /** Set once only the cleanup is left. */
  private outcome?: EndPhase;

  constructor(
    private readonly state: RolloutState,
    private readonly input: unknown,
    private readonly prepare: Prepare,
  ) {
    this.publisher = new StatusPublisher(state);
    this.tasks = new BackgroundTasks(state, (why) => this.fail(why));
    this.reportedStep = state.stepState.index;
    setHandlers(state, this.publisher);
  }

  /** A cancellation is an abort, and a rollback must not itself be cancelled. */
  run(settingsRead?: Promise<void>): Promise<Status> {
    return CancellationScope.nonCancellable(() =>
      withinGrace(
        () => this.state.isStopping,
        () => this.runToEnd(settingsRead),
        () => this.endWithoutCleanup(),
      ),
    );
  }

  private async runToEnd(settingsRead?: Promise<void>): Promise<Status> {
    const { state, publisher, prepare } = this;
    if (settingsRead) await settingsRead;
    if (!state.isPrepared) this.nothingToDo = await acquireHold(state, publisher, prepare);
    if (this.nothingToDo === undefined) await this.reconcile();
    return this.end();
  }

  /** The main loop: carry out the planner's answer, which brings its next, until the pods are done. */
  private async reconcile(): Promise<void> {
    const { state } = this;
    let next: Next | undefined;
    for (;;) {
      const slack = next?.kind === 'writePods' ? EVENTS_FOR_PLANNED_WRITES : 0;
      if (isHistoryFull(slack)) await this.continueAsNew();
      await this.renewHoldIfNeeded();
      // Nothing is awaited from here until `next` is used, so no signal or timer can outdate it.
      if (state.isPlanOutdated) next = undefined;
      this.tasks.syncStepTimer();
      if (next) this.report(next);
      if (this.isFinished(next)) return;
      try {
        next = await this.carryOut(next);
      } catch (error) {
        if (!patched('stall-on-errors')) throw error;
        if (state.isStopping) return;
        await this.stallOnError(error);
        next = undefined;
      }
    }
  }

  private isFinished(next: Next | undefined): boolean {
    if (this.nothingToDo !== undefined) return true;
    if (!next || next.kind === 'writePods' || next.kind === 'writeWorkload') return false;
    const { isStopping, stepState } = this.state;
    return isStopping || (next.kind === 'reached' && modeOf(stepState) === 'end');
  }

  /** Returns the planner's next answer, or undefined if the cluster must be read again. */
  private async carryOut(next: Next | undefined): Promise<Next | undefined> {
    const { state } = this;
    switch (next?.kind) {
      case undefined:
      case 'wait':
        return observe(state, next);
      case 'writePods':
        return writePods(state, next.actions, next.summary);
      case 'writeWorkload':
        return writeWorkload(state, next);
      case 'hooks':
        this.tasks.startHooks(next.calls);
        return undefined;
      case 'failed':
        if (state.stepState.stall) return observe(state, next);
        this.fail(next.why, next.external);
        return undefined;
      case 'reached':
        if (modeOf(state.stepState) !== 'move') return observe(state, next);
        state.stepCompleted();
        return undefined;
      default:
        return next satisfies never;
    }
  }

  /** Stalls, or rolls back if the options ask for that and the new template is to blame. */
  private fail(cause: string, external?: boolean): void {
    const { state } = this;
    const { onFailure, rollback } = state.options;
    const wouldRollBack = onFailure === 'Rollback' && state.policy.changesTemplate && !external;
    const rollsBack = wouldRollBack && rollback !== 'Never';
    const why =
      wouldRollBack && !rollsBack
        ? `${cause}; no pod is moved back, since rollback is Never`
        : cause;
    this.publisher.reportStall(why);
    if (rollsBack && !state.isAborted) state.rollBackAfterFailure(why);
    else state.stall({ why, external });
  }

  /** An error of Stayput's own is no failure of the new template, so it starts no rollback. */
  private async stallOnError(error: unknown): Promise<void> {
    const { state } = this;
    const { message } = causeOf(error);
    if (!state.stepState.stall) return this.fail(message, true);
    state.failedWhileStalled(message);
    this.publisher.publish();
    const { generation } = state;
    await condition(() => state.generation !== generation);
  }

  private async renewHoldIfNeeded(): Promise<void> {
    const { state, publisher } = this;
    // A stall is how the planner is told to start no further update.
    if (state.isStopping && !state.stepState.stall) {
      state.stall({ why: 'stopping', stopping: true });
    }
    if (!state.needsNewHold) return;
    this.tasks.stopHooks();
    const { abort } = state.stepState;
    if (abort !== undefined && !state.isRollingBack) {
      publisher.recordEvent('RollingBack', abort, true);
    }
    state.working({ kind: 'acquiringHold' });
    publisher.publish();
    const refusal = await (state.isAborted
      ? holdForRollback(state)
      : holdAgain(state, this.prepare));
    state.holdRenewalEnded();
    if (!refusal) return;
    if (state.isAborted && refusal.workloadMissing && patched('abort-of-deleted-workload')) {
      state.workloadGone();
      this.nothingToDo = 'the workload has been deleted, so there is nothing to roll back';
    } else {
      this.fail(refusal.message, true);
    }
  }

  /** Brings the status up to date with the planner's answer, and publishes it. */
  private report(next: Next): void {
    const { state, publisher } = this;
    const { index, steps, stall } = state.stepState;
    const waits = next.kind === 'wait';
    if (waits) {
      const { why, opensAt, needsAdvance } = next;
      state.working({ kind: 'waitingForCluster', why, opensAt, needsAdvance });
    }
    if (next.kind === 'writePods' || next.kind === 'writeWorkload') {
      state.working({ kind: 'writing', summary: next.summary });
    }
    if (next.kind === 'reached') state.workFinished();
    if (next.kind === 'reached' || (stall && (waits || next.kind === 'failed'))) {
      state.podsSettled();
    }
    if (next.kind === 'failed' && next.external) this.updateStallCause(next);
    if (state.isStopping) return;
    publisher.publish(next.kind === 'writePods' || (waits && !next.blocked && !stall));
    if (index !== this.reportedStep) {
      publisher.recordEvent('RolloutStep', `Step ${index + 1} of ${steps.length}`);
    }
    this.reportedStep = index;
  }

  /** Someone else's change during a stall becomes its cause, since `advance` must then undo that. */
  private updateStallCause({ why }: Extract<Decision, { kind: 'failed' }>): void {
    const { stall } = this.state.stepState;
    const changed = this.foreignFailure !== undefined && this.foreignFailure !== why;
    this.foreignFailure = why;
    if (!stall || (stall.external && !(changed && patched('stall-shows-new-cause')))) return;
    this.fail(why, true);
    if (patched('stall-shows-new-cause')) this.state.podsSettled();
  }

  private async continueAsNew(): Promise<never> {
    this.tasks.stop();
    await this.publisher.flush();
    return continueWithMemo(this.input, this.state.save());
  }

  private endPhase(): EndPhase {
    if (this.state.stepState.superseded) return 'Superseded';
    return this.state.isAborted ? 'RolledBack' : 'Succeeded';
  }

  private async end(): Promise<Status> {
    const { state, publisher, nothingToDo } = this;
    const { target, policy } = state;
    this.tasks.stop();
    const phase = (this.outcome = this.endPhase());
    state.cleanupStarted();
    const hasHooks = hooksOf(state.options, 'afterRollout').length > 0 && nothingToDo === undefined;
    const hookFailure = hasHooks ? await this.afterRollout() : undefined;
    const noteFailure = (consequence: string) => (error: unknown) =>
      state.note(`${consequence}: ${causeOf(error).message}`);
    if (state.recordsPins || !policy.updatesPods) {
      await activity("End this run's pins")
        .endPins(target)
        .catch(noteFailure("This run's pins stay on"));
    }
    if (!policy.updatesPods) {
      await activity('Remove leftover pre-pull pods')
        .clearPrePull(target)
        .catch(noteFailure('Leftover pre-pull pods were not removed'));
    }
    state.accept();
    const message = [finalMessage(state, phase, nothingToDo), hookFailure]
      .filter(Boolean)
      .join('. ');
    state.end(phase, message);
    if (nothingToDo === undefined) {
      publisher.recordEvent(`Rollout${phase}`, message, phase === 'RolledBack');
    }
    publisher.publish();
    if (phase === 'RolledBack' || (phase === 'Succeeded' && nothingToDo === undefined)) {
      publisher.notify(phase);
    }
    await publisher.flush();
    return this.result();
  }

  /** Returns a sentence on their failure. The pods are done, so that changes no ending. */
  private async afterRollout(): Promise<string | undefined> {
    const { state, publisher } = this;
    state.working({ kind: 'writing', summary: 'running its afterRollout hooks' });
    publisher.publish();
    const outcome = await runHooks(state.desired(), callOnce('afterRollout'));
    if (typeof outcome !== 'object') return undefined;
    publisher.recordEvent('RolloutHookFailed', `It ${outcome.failed}`, true);
    return `It ${outcome.failed}`;
  }

  /** Ends without waiting for Kubernetes, so that an outage does not keep the workload locked. */
  private endWithoutCleanup(): Status {
    const { state } = this;
    if (state.hasEnded) return this.result();
    const phase = this.outcome ?? this.endPhase();
    state.note(
      'It ended without waiting for Kubernetes, so a last write may yet land, and its pins may stay on. The next rollout or release goes on from there.',
    );
    if (state.isPrepared) {
      state.accept();
      state.end(phase, finalMessage(state, phase, this.nothingToDo));
    } else {
      state.end(phase, 'superseded before its request was checked');
    }
    this.publisher.publish();
    return this.result();
  }

  private result(): Status {
    const status = this.state.status();
    if (status.phase !== 'RolledBack') return status;
    if (this.state.wasCancelled) throw new CancelledFailure(status.message, [status]);
    return failWith(status);
  }
}
