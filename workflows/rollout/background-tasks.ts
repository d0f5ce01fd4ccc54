import { CancellationScope, condition, isCancellation, patched, sleep } from '@temporalio/workflow';
import { formatDuration } from '../../core/api/duration.js';
import { type HookCall, type HookState, hookKey } from '../../core/progress/hook-calls.js';
import { nextStep, waitingStepOf } from '../../core/progress/step-state.js';
import { causeOf } from '../ending.js';
import { judgeChecks } from './checks.js';
import { runHooks } from './hooks.js';
import type { State } from './state.js';

/** Temporal fails the workflow task that would leave more than 2,000 activities pending. */
const HOOKS_AT_ONCE = 1000;

/** What runs beside the main loop, so that a slow hook holds one slot and not the window. */
export class BackgroundTasks {
  private readonly hooks = new Set<CancellationScope>();
  private calling = 0;
  private timer?: { ends: number; scope: CancellationScope };

  constructor(
    private readonly state: State,
    private readonly fail: (why: string) => void,
  ) {}

  startHooks(calls: HookCall[]): void {
    const { state } = this;
    for (const call of calls) {
      const key = hookKey(call.stage, call.uid);
      state.kept.hooks[key] = 'running';
      const scope = this.start(
        () => this.callInTurn(call),
        (outcome) => {
          if (!this.hooks.delete(scope)) return;
          state.kept.hooks[key] = outcome;
          state.epoch++;
        },
      );
      this.hooks.add(scope);
    }
  }

  /** Hooks run at least once: those that are cut short here are asked for again if still needed. */
  stopHooks(): void {
    for (const scope of this.hooks) scope.cancel();
    this.hooks.clear();
    const { kept } = this.state;
    kept.hooks = Object.fromEntries(
      Object.entries(kept.hooks).filter(([, hook]) => hook !== 'running'),
    );
  }

  /** Has the timer run exactly while the course is at a timed step. */
  keepTime(): void {
    const { state } = this;
    const { saved, course } = state;
    const wait = waitingStepOf(course);
    if (this.timer && this.timer.ends !== saved.timerEnds) this.stopTimer();
    if (wait?.kind !== 'timer' || course.stall || this.timer) return;
    const ends = (saved.timerEnds ??= Date.now() + wait.ms);
    const left = Math.max(1, ends - Date.now());
    const { checks } = state.kept.options;
    const summary = `Step ${course.index + 1}: ${formatDuration(wait.ms)}`;
    const scope = this.start(
      () =>
        checks.length > 0
          ? judgeChecks(checks, left, { from: ends - wait.ms, until: ends })
          : sleep(left, { summary }).then(() => undefined),
      (failure) => {
        if (saved.timerEnds !== ends) return;
        this.timer = undefined;
        if (failure) this.fail(failure);
        else state.steer(nextStep(state.course));
      },
    );
    this.timer = { ends, scope };
  }

  stop(): void {
    this.stopHooks();
    this.stopTimer();
  }

  private async callInTurn(call: HookCall): Promise<HookState> {
    while (this.calling >= HOOKS_AT_ONCE && patched('limit-hooks-at-once'))
      await condition(() => this.calling < HOOKS_AT_ONCE);
    this.calling++;
    try {
      return await runHooks(this.state.kept, call);
    } finally {
      this.calling--;
    }
  }

  private stopTimer(): void {
    this.timer?.scope.cancel();
    this.timer = undefined;
  }

  private start<T>(work: () => Promise<T>, done: (result: T) => void): CancellationScope {
    const scope = new CancellationScope();
    scope.run(work).then(done, (error: unknown) => {
      if (!isCancellation(error)) this.fail(causeOf(error).message);
    });
    return scope;
  }
}
