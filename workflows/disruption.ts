import {
  ActivityFailure,
  condition,
  defineSignal,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { type Phase, type Status, blankStatus } from '../core/api/status.js';
import type { Target } from '../core/api/target.js';
import { LOOK_SIGNAL } from '../core/api/temporal-names.js';
import { plainText } from '../core/api/text.js';
import type { DisruptionState, DisruptionStep } from '../core/disruption/step.js';
import { type HookState, hookKey } from '../core/progress/hook-calls.js';
import { activity } from './activities.js';
import { causeOf, failWith } from './ending.js';
import { type CarriedOver, carriedOver, continueWithMemo, runRequest } from './entry.js';
import { Notifier } from './notifier.js';
import { readSettings, recordStatus, startReporting } from './reporting.js';
import { runHooks } from './rollout/hooks.js';
import { statusQuery } from './signals.js';

/** While hooks run, the waits of other pods are looked at this often, and then less and less. */
const LOOK_MS = { first: 3000, longest: 60_000 };
/** A hand-over may pause writes, so it is repeated less eagerly. */
const FIRST_REPEAT_MS = { handOver: 30_000, beforeScaleIn: 2000 };
const LONGEST_REPEAT_MS = 120_000;
const MOST_NOTES = 20;

interface Saved extends CarriedOver, Pick<DisruptionState, 'hooks' | 'tried'> {
  /** By `hookKey`: how often the hooks have run, and when they may run again. */
  repeats: Record<string, { count: number; at?: number }>;
  /** The waits that people have been told of. */
  notified: string[];
  notes: string[];
}

/**
 * Sees a StatefulSet's members through drains and scale-ins: it has leaders hand over, runs
 * `beforeScaleIn`, and tells what is waited for. It ends when nothing is.
 */
export function disruption(request: { target: Target }, saved?: Saved): Promise<Status> {
  return runRequest(request, () => new DisruptionRun(request, carriedOver(saved)).run());
}

class DisruptionRun {
  private status = blankStatus('Progressing', 'Looking at the members');
  private askedAt = Date.now();
  private signals = 0;
  private heard?: string;
  private hasFailed = false;
  private readonly notifier = new Notifier();

  constructor(
    private readonly request: { target: Target },
    private readonly saved: Saved = { hooks: {}, tried: [], repeats: {}, notified: [], notes: [] },
  ) {
    startReporting();
    setHandler(statusQuery, () => this.status);
    setHandler(defineSignal(LOOK_SIGNAL), () => {
      this.askedAt = Date.now();
      this.signals++;
    });
  }

  async run(): Promise<Status> {
    const settingsRead = readSettings();
    for (;;) {
      const { signals } = this;
      const step = await this.nextStep(this.forgetDueHooks());
      await settingsRead;
      if (step.kind === 'hooks') await this.runHooks(step);
      else if (step.kind === 'removed') this.note(step.message);
      else if (step.kind === 'wait') this.showWait(step);
      const { continueAsNewSuggested, runId } = workflowInfo();
      if (step.kind === 'done' || continueAsNewSuggested) await this.notifier.flush();
      if (step.kind === 'done' && signals === this.signals) return this.end();
      if (continueAsNewSuggested) {
        await continueWithMemo(this.request, { ...this.saved, savedBy: runId });
      }
    }
  }

  private async nextStep(reportBy?: number): Promise<DisruptionStep> {
    const { hooks, tried } = this.saved;
    const { askedAt, heard } = this;
    const state = { target: this.request.target, hooks, tried, askedAt, heard, reportBy };
    try {
      return await activity(heard ?? 'Look at the members').nextDisruptionStep(state);
    } catch (error) {
      if (!(error instanceof ActivityFailure)) throw error;
      // Workers start it again for as long as something waits.
      return failWith(this.publish('Stalled', causeOf(error).message));
    }
  }

  /** Hooks are not cancelled half-way, since a member could be left half removed. */
  private async runHooks(step: DisruptionStep & { kind: 'hooks' }): Promise<void> {
    const { call, options, message } = step;
    const { hooks, repeats, tried } = this.saved;
    const key = hookKey(call.stage, call.uid);
    const count = (repeats[key]?.count ?? 0) + 1;
    const stage = call.stage === 'handOver' ? call.stage : 'beforeScaleIn';
    if (count === 1) this.publish('Progressing', message);
    if (stage === 'handOver' && !tried.includes(call.uid)) tried.push(call.uid);

    hooks[key] = 'running';
    const context = { target: this.request.target, options, rollingBack: false };
    const running = runHooks(context, call);
    const ended = (): boolean => hooks[key] !== 'running';
    running.then(
      (outcome) => (hooks[key] = outcome),
      () => undefined,
    );
    for (let ms = LOOK_MS.first; !(await condition(ended, ms));) {
      const meanwhile = await this.nextStep(0);
      if (meanwhile.kind === 'wait' && meanwhile.waits.length > 0) this.showWait(meanwhile);
      ms = Math.min(2 * ms, LOOK_MS.longest);
    }

    const outcome: HookState = await running;
    const delay = Math.min(FIRST_REPEAT_MS[stage] * 2 ** (count - 1), LONGEST_REPEAT_MS);
    const isFinal = stage === 'beforeScaleIn' && outcome === 'passed';
    repeats[key] = { count, at: isFinal ? undefined : Date.now() + delay };
    this.hasFailed = outcome !== 'passed';
    if (typeof outcome === 'object') this.note(`${call.pod} ${outcome.failed}`);
    else if (stage === 'handOver') this.note(message.replace('hands over', 'has handed over'));
    this.heard = undefined;
  }

  /** Returns when the next hooks are due again. */
  private forgetDueHooks(): number | undefined {
    const { hooks, repeats } = this.saved;
    let next: number | undefined;
    for (const [key, { count, at }] of Object.entries(repeats)) {
      if (at === undefined) continue;
      if (at > Date.now()) next = Math.min(at, next ?? at);
      else {
        delete hooks[key];
        repeats[key] = { count };
      }
    }
    return next;
  }

  private showWait({ message, waits, isStalled }: DisruptionStep & { kind: 'wait' }): void {
    const { notified } = this.saved;
    this.heard = message;
    const status = this.publish(isStalled ? 'Stalled' : 'Progressing', message);
    const keys = waits
      .filter(({ of }) => of === 'eviction' || isStalled)
      .map(({ of, pod, since }) => `${of} ${pod} ${since}`);
    const news = keys.filter((key) => !notified.includes(key));
    notified.push(...news);
    if (news.length > 0) this.notifier.notify(isStalled ? 'Stalled' : 'Waiting', status);
  }

  private note(text: string): void {
    const others = this.saved.notes.filter((each) => each !== text);
    this.saved.notes = [...others, text].slice(-MOST_NOTES);
  }

  private end(): Status {
    const { notes } = this.saved;
    const told = this.hasFailed ? [...notes, 'nothing waits for that any more'] : notes;
    const message = told.join('; ') || 'No member had to hand over or be removed';
    return this.publish('Succeeded', message, []);
  }

  private publish(phase: Phase, message: string, notes = this.saved.notes): Status {
    this.status = { ...blankStatus(phase, plainText(message)), step: 1, steps: 1, notes };
    recordStatus(this.status);
    return this.status;
  }
}
