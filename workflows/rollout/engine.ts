import {
  CancellationScope,
  CancelledFailure,
  condition,
  continueAsNew,
  patched,
} from '@temporalio/workflow';
import type { EndPhase, Status } from '../../core/api/status.js';
import { modeOf, nextStep } from '../../core/progress/step-state.js';
import { activity } from '../activities.js';
import { causeOf, failWith } from '../ending.js';
import { withinGrace } from '../interrupt.js';
import { type Prepare, begin, holdAgain, turnBack } from './acquire-hold.js';
import { type Next, act, doChore, isFull, observe } from './activity-calls.js';
import { BackgroundTasks } from './background-tasks.js';
import { finalMessage } from './final-message.js';
import { listen } from './signal-handlers.js';
import type { State } from './state.js';
import { StatusPublisher } from './status-publisher.js';

/** The one loop behind rollout, rollback, undo, replace and release: observe, act, wait. */
export class Engine {
  private readonly publisher: StatusPublisher;
  private readonly tasks: BackgroundTasks;
  /** Someone else has changed the workload since it was held. */
  private tampered: boolean;
  private announcedStep: number;
  /** Set once only the tidying up is left. */
  private outcome?: { phase: EndPhase; done?: string };

  constructor(
    private readonly state: State,
    private readonly input: unknown,
    private readonly prepare: Prepare,
  ) {
    this.publisher = new StatusPublisher(state);
    this.tasks = new BackgroundTasks(state, (why) => this.fail(why));
    this.tampered = state.course.stall?.foreign === true;
    this.announcedStep = state.course.index;
    listen(state, this.publisher);
  }

  /** A cancellation is an abort, and a rollback must not itself be cancelled. */
  run(): Promise<Status> {
    return CancellationScope.nonCancellable(() =>
      withinGrace(
        () => this.isCalledOff(),
        () => this.runToEnd(),
        () => this.cutShort(),
      ),
    );
  }

  private async runToEnd(): Promise<Status> {
    const done = this.state.saved.goal
      ? undefined
      : await begin(this.state, this.publisher, this.prepare);
    if (done === undefined) await this.pursue();
    return this.end(done);
  }

  private async pursue(): Promise<void> {
    const { state } = this;
    for (let next: Next | undefined; ;) {
      // A wave is not thrown away for it, unless waves are all that there is.
      if (isFull(next?.kind === 'act' ? 500 : 0)) await this.continueAsNew();
      await this.regainHold();
      // Nothing is awaited from here until it is used, so no signal or timer can outdate it.
      if (state.epoch !== state.decidedAt) next = undefined;
      this.tasks.keepTime();
      this.report(next);
      const mode = modeOf(state.course);
      const idle = next !== undefined && next.kind !== 'act' && next.kind !== 'chore';
      if (this.isCalledOff() && idle) return;
      if (next?.kind === 'reached' && mode === 'end') return;
      try {
        next = await this.take(next, mode === 'move');
      } catch (error) {
        if (!patched('stall-on-errors')) throw error;
        if (this.isCalledOff()) return;
        await this.stallOn(error);
        next = undefined;
      }
    }
  }

  /** An error of Stayput's own is no failure of the release, so it starts no rollback. */
  private async stallOn(error: unknown): Promise<void> {
    const { state } = this;
    const { message } = causeOf(error);
    const { stall } = state.course;
    if (!stall) return this.fail(message, true);
    // It cannot even look or park, so nothing more is tried until a signal comes.
    if (stall.why !== message) state.note(message);
    state.failures.clear();
    state.saved.resting = true;
    this.publisher.publish();
    const { epoch } = state;
    await condition(() => state.epoch !== epoch);
  }

  private async take(next: Next | undefined, moving: boolean): Promise<Next | undefined> {
    const { state } = this;
    if (next?.kind === 'act') return act(state, next.actions, next.summary);
    if (next?.kind === 'chore') return doChore(state, next);
    if (next?.kind === 'hooks') this.tasks.startHooks(next.calls);
    else if (next?.kind === 'failed' && !state.course.stall) this.fail(next.why, next.foreign);
    else if (next?.kind === 'reached' && moving) state.steer(nextStep(state.course));
    else return observe(state, next);
    return undefined;
  }

  private fail(why: string, foreign?: boolean): void {
    const { state } = this;
    const { options, purpose } = state.kept;
    const rollsBack = options.onFailure === 'Rollback' && purpose.kind === 'rollout' && !foreign;
    this.tampered ||= foreign === true;
    this.publisher.announce('RolloutStalled', why, true);
    state.steer(
      rollsBack && state.course.abort === undefined
        ? { abort: why, paused: false }
        : { stall: { why, foreign } },
    );
  }

  /** Only a rollout has something to go back to. The others just stop. */
  private isCalledOff(): boolean {
    const { course, saved } = this.state;
    const purpose = saved.goal?.purpose.kind;
    return (
      course.superseded ||
      (course.abort !== undefined && purpose !== undefined && purpose !== 'rollout')
    );
  }

  /** Writes the hold anew when the direction changes, or when the user says to go on regardless. */
  private async regainHold(): Promise<void> {
    const { state } = this;
    const { course, kept } = state;
    if (this.isCalledOff() && !course.stall) state.steer({ stall: { why: 'stopping' } });
    const turns = course.abort !== undefined && !kept.rollingBack;
    if (state.course.stall || kept.purpose.kind === 'replace' || !(turns || this.tampered)) return;
    this.tasks.stopHooks();
    if (turns) this.publisher.announce('RollingBack', course.abort ?? '', true);
    state.doing = 'taking hold of the workload';
    this.publisher.publish();
    const refusal = await (course.abort === undefined
      ? holdAgain(state, this.prepare)
      : turnBack(state));
    this.tampered = false;
    state.epoch++;
    if (refusal) this.fail(refusal, true);
  }

  private report(next: Next | undefined): void {
    const { state } = this;
    const { index, steps, stall } = state.course;
    if (next?.kind === 'wait') state.doing = `waiting for ${next.why}`;
    if (next?.kind === 'act' || next?.kind === 'chore') state.doing = next.summary;
    const atRest = stall ? next?.kind === 'wait' || next?.kind === 'failed' : false;
    if (atRest || next?.kind === 'reached') state.saved.resting = true;
    if (next?.kind === 'failed' && next.foreign && stall && !stall.foreign)
      this.fail(next.why, true);
    if (this.isCalledOff() || !next) return;
    this.publisher.publish(
      next.kind === 'act' || (next.kind === 'wait' && !next.blocked && !stall),
    );
    if (index !== this.announcedStep)
      this.publisher.announce('RolloutStep', `Step ${index + 1} of ${steps.length}`);
    this.announcedStep = index;
  }

  private async continueAsNew(): Promise<never> {
    this.tasks.stop();
    await this.publisher.flush();
    return continueAsNew(this.input, this.state.save());
  }

  private endPhase(): EndPhase {
    const { course } = this.state;
    if (course.superseded) return 'Superseded';
    return course.abort === undefined ? 'Succeeded' : 'RolledBack';
  }

  private async end(done: string | undefined): Promise<Status> {
    const { state, publisher } = this;
    const { kept, saved } = state;
    this.tasks.stop();
    const phase = this.endPhase();
    this.outcome = { phase, done };
    const unlessDone = (what: string) => (error: unknown) =>
      state.note(`${what}: ${causeOf(error).message}`);
    if (saved.recordsPins || kept.purpose.kind === 'release')
      await activity("End this run's pins")
        .endPins(kept.target)
        .catch(unlessDone("This run's pins stay on"));
    if (kept.purpose.kind === 'release')
      await activity('Remove leftover pre-pull pods')
        .clearPrePull(kept.target)
        .catch(unlessDone('Leftover pre-pull pods were not removed'));
    state.accept();
    state.ending = { phase, message: finalMessage(state, phase, done) };
    if (done === undefined)
      publisher.announce(`Rollout${phase}`, state.ending.message, phase === 'RolledBack');
    publisher.publish();
    await publisher.flush();
    return this.result();
  }

  /** Ends with no word from Kubernetes, so that an outage does not keep the lock taken. */
  private cutShort(): Status {
    const { state } = this;
    if (!state.ending) {
      const { phase, done } = this.outcome ?? { phase: this.endPhase(), done: undefined };
      state.note(
        'It ended without waiting for Kubernetes, so a last write may yet land, and its pins may stay on. The next rollout or release goes on from there.',
      );
      if (state.saved.goal) state.accept();
      const message = state.saved.goal
        ? finalMessage(state, phase, done)
        : 'superseded before its request was checked';
      state.ending = { phase, message };
      this.publisher.publish();
    }
    return this.result();
  }

  private result(): Status {
    const status = this.state.status();
    if (status.phase !== 'RolledBack') return status;
    if (this.state.saved.cancelled) throw new CancelledFailure(status.message, [status]);
    return failWith(status);
  }
}
