import { patched, workflowInfo } from '@temporalio/workflow';
import type { Prepared } from '../../activities/prepare/prepared.js';
import type { IgnoredSignals, SignalName } from '../../core/api/contract.js';
import type { Options } from '../../core/api/spec.js';
import type { EndPhase, Evidence, Status, StatusSummary } from '../../core/api/status.js';
import type { Target } from '../../core/api/target.js';
import { plainText } from '../../core/api/text.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { BEFORE_ROLLOUT_KEY, type HookState } from '../../core/progress/hook-calls.js';
import { PodStatusCache } from '../../core/progress/pod-status-cache.js';
import { type PurposePolicy, purposePolicyOf } from '../../core/progress/purpose.js';
import type { PodAction, ReconcileResult } from '../../core/progress/reconcile-result.js';
import { SignalLog } from '../../core/progress/signal-log.js';
import { type StatusDigest, omissionNote } from '../../core/progress/status-delta.js';
import {
  type Stall,
  type StepState,
  advance,
  isOnlySuperseded,
  isPlainAdvance,
  modeOf,
  nextStep,
  partitionsOf,
} from '../../core/progress/step-state.js';
import { readSteps } from '../../core/progress/steps.js';
import type { Hold } from '../../core/stored/hold.js';
import { withIgnored } from '../ignored-signals.js';
import {
  type Standing,
  phaseOf,
  situationOf,
  waitsBeforeHandOver,
  windowOpensAt,
} from './phase.js';
import { type SavedState, initialState } from './saved-state.js';
import { type StatusFacts, type StatusTexts, type Work, summaryOf } from './status.js';

const MAX_NOTES = 20;

/** The failures of one kind of write since it last succeeded, and when the first was. */
export interface WriteFailures {
  count: number;
  since: number;
}

/**
 * All that a rollout remembers: its step, its signals and its unconfirmed writes. Everything else
 * is read from the cluster. Only the methods here change it, and none of them waits.
 */
export class RolloutState {
  readonly signals: SignalLog;
  private readonly podStatuses: PodStatusCache;
  private readonly writeFailures = new Map<string, WriteFailures>();
  private desiredGeneration = 0;
  private plannedGeneration = 0;
  private work: Work = { kind: 'checkingRequest' };
  private finishedWork?: Work;
  private textChanges = 0;
  private ignoredCount = 0;
  private changedByOthers: boolean;
  private replacingObject = false;
  private awaitedEvidence = 0;
  private finishing = false;
  private ending?: { phase: EndPhase; message: string };

  constructor(private readonly saved: SavedState = initialState()) {
    this.podStatuses = new PodStatusCache(saved.ledger);
    this.signals = new SignalLog((saved.signals ??= { latest: [], ids: [] }));
    this.changedByOthers = saved.course.stall?.external === true;
  }

  // What can be read

  /** The request has been checked. `target`, `options`, `policy` and `desired()` need that. */
  get isPrepared(): boolean {
    return this.saved.goal !== undefined;
  }

  get target(): Readonly<Target> {
    return this.storedDesired.target;
  }

  get options(): Readonly<Options> {
    return this.storedDesired.options;
  }

  get policy(): PurposePolicy {
    return purposePolicyOf(this.storedDesired.purpose);
  }

  get stepState(): Readonly<StepState> {
    return this.saved.course;
  }

  /** Counted from 1, and 0 until the request has been accepted. */
  get step(): number {
    return this.stepState.steps.length > 0 ? this.stepState.index + 1 : 0;
  }

  get isAborted(): boolean {
    return this.stepState.abort !== undefined;
  }

  /** The hold names the last good template, which follows an abort by one write. */
  get isRollingBack(): boolean {
    return this.saved.goal?.rollingBack === true;
  }

  /** The run ends with the pods as they are. `abort` means that where there is no rollback. */
  get isStopping(): boolean {
    const stopsOnAbort = this.isPrepared && !this.policy.changesTemplate;
    return this.stepState.superseded || (this.isAborted && stopsOnAbort);
  }

  /** The hold must be written again: for a rollback, or to go on after someone else's change. */
  get needsNewHold(): boolean {
    if (this.stepState.stall || !this.policy.usesHold) return false;
    return (this.isAborted && !this.isRollingBack) || this.changedByOthers;
  }

  /** Rises whenever the desired state changes in a way that needs a new plan. */
  get generation(): number {
    return this.desiredGeneration;
  }

  get isPlanOutdated(): boolean {
    return this.desiredGeneration !== this.plannedGeneration;
  }

  /** With `rollback: Never`, `abort` can end only a run that has changed nothing yet. */
  get abortStalls(): boolean {
    if (!this.isPrepared || this.options.rollback !== 'Never' || this.step === 0) return false;
    if (!this.policy.changesTemplate) return false;
    return this.isHeld || this.podStatuses.counts(false).updated > 0;
  }

  get isHeld(): boolean {
    return this.saved.held;
  }

  get lastHold(): Hold | undefined {
    return this.saved.hold;
  }

  get total(): number {
    return this.saved.total;
  }

  get startedAt(): string {
    return this.saved.startedAt;
  }

  get timerEnds(): number | undefined {
    return this.saved.timerEnds;
  }

  get recordsPins(): boolean {
    return this.saved.recordsPins === true;
  }

  /** The StatefulSet object may be missing. */
  get isReplacingObject(): boolean {
    return this.replacingObject;
  }

  /** The immutable fields that have been changed, in words. */
  get replacedFields(): string | undefined {
    return this.saved.reshaped;
  }

  get wasCancelled(): boolean {
    return this.saved.cancelled === true;
  }

  /** Only the cleanup is left, if even that. */
  get isFinishing(): boolean {
    return this.finishing || this.hasEnded;
  }

  get hasEnded(): boolean {
    return this.ending !== undefined;
  }

  get ignoredSignals(): Readonly<IgnoredSignals> {
    return this.saved.ignoredSignals ?? {};
  }

  get pods(): Pick<PodStatusCache, 'digest' | 'outline' | 'counts' | 'names' | 'suspects'> {
    return this.podStatuses;
  }

  /** The input of the planner. */
  desired(): Readonly<DesiredState> {
    const { hooks } = this.storedDesired;
    const { beforeRolloutPassed, handOverApproved } = this.saved;
    return {
      ...this.storedDesired,
      hooks: beforeRolloutPassed ? { ...hooks, [BEFORE_ROLLOUT_KEY]: 'passed' } : hooks,
      handOverApproved,
      previousRun: workflowInfo().continuedFromExecutionRunId,
      mode: modeOf(this.stepState),
      onlySuperseded: isOnlySuperseded(this.stepState) || undefined,
      partitions: partitionsOf(this.stepState),
      vacated: this.podStatuses.vacatedSlots(),
    };
  }

  save(): SavedState {
    return { ...this.saved, savedBy: workflowInfo().runId, ledger: this.podStatuses.save() };
  }

  // The request and the hold

  /** A second time, as after someone else's change, the step stays as it is. */
  requestChecked(prepared: Prepared): void {
    const { saved } = this;
    const newNotes = prepared.notes.filter((note) => !saved.notes.includes(note));
    saved.notes = [...newNotes, ...saved.notes];
    saved.total = prepared.total;
    saved.optionsFrom ??= prepared.optionsFrom;
    saved.recordsPins = prepared.recordsPins;
    saved.previousRevision = prepared.previousRevision;
    saved.hold = prepared.write?.hold ?? saved.hold;
    saved.goal = { ...prepared.goal, retriedAt: saved.goal?.retriedAt ?? 0 };
    this.podStatuses.apply(prepared.report, this.podStatuses.digest());
    this.textChanges++;
  }

  /** From here on the status has a step, by which clients know that the request was accepted. */
  accept(): void {
    if (this.stepState.steps.length > 0) return;
    this.updateSteps({ steps: readSteps(this.options.steps) });
  }

  objectReplacementStarted(summary: string): void {
    this.replacingObject = true;
    this.work = { kind: 'writing', summary };
  }

  objectReplaced(fields: string): void {
    this.replacingObject = false;
    this.saved.reshaped = fields;
  }

  holdFound(hold: Hold): void {
    this.saved.held = true;
    this.saved.hold = hold;
  }

  holdWritten(hold: Hold, written: string | DesiredState['versions']): void {
    this.holdFound(hold);
    this.storedDesired.template = hold.template;
    this.storedDesired.versions = typeof written === 'string' ? { workload: written } : written;
  }

  /** The hold was written again, or that was refused. */
  holdRenewalEnded(): void {
    this.changedByOthers = false;
    this.desiredGeneration++;
  }

  rollbackStarted(): void {
    const desired = this.storedDesired;
    if (!desired.rollingBack) this.podStatuses.startRollback();
    desired.retriedAt = desired.rollingBack ? Date.now() : 0;
    desired.rollingBack = true;
    desired.hooks = {};
  }

  workloadGone(): void {
    this.saved.held = false;
  }

  // Signals

  pause(): void {
    this.updateSteps({ paused: true });
  }

  resume(): void {
    this.updateSteps({ paused: false });
  }

  /** Returns why the signal is ignored, if it is. */
  advance(payload: unknown): string | undefined {
    if (
      waitsBeforeHandOver(this.standing) &&
      !this.stepState.paused &&
      isPlainAdvance(payload, this.step)
    ) {
      this.saved.handOverApproved = true;
      return void this.updateSteps({});
    }
    const advanced = advance(this.stepState, payload, this.saved.total);
    if (typeof advanced === 'string') {
      return windowOpensAt(this.standing) ? 'it is waiting for its next window' : advanced;
    }
    this.retryAfterStall();
    const catchingUp = advanced.catchingUp && patched('catch-up-after-foreign-change');
    this.updateSteps({ ...advanced, catchingUp });
    return undefined;
  }

  /** In a rollback that is stalled or paused, this makes the rollback go on. */
  abort(why: string): void {
    const { abort, stall } = this.stepState;
    if (this.isAborted) this.retryAfterStall();
    const cause = stall ? `${why} after a stall: ${stall.why}` : why;
    this.updateSteps({ abort: abort ?? cause, stall: undefined, paused: false });
  }

  supersede(): void {
    this.updateSteps({ superseded: true });
  }

  cancelRequested(): void {
    this.saved.cancelled = true;
  }

  signalCounted(): void {
    this.textChanges++;
  }

  signalIgnored(signal: SignalName, why: string): void {
    const soFar = ++this.ignoredCount > 1 ? ` (${this.ignoredCount} ignored so far)` : '';
    const note = `${signal} ignored: ${why}${soFar}`;
    this.saved.ignoredSignals = withIgnored(this.ignoredSignals, signal, plainText(note));
    this.note(note);
  }

  // Steps and failures

  stepCompleted(): void {
    this.updateSteps(nextStep(this.stepState));
  }

  /** Returns when the timer ends. One that an earlier run started keeps its time. */
  timerStarted(ms: number): number {
    return (this.saved.timerEnds ??= Date.now() + ms);
  }

  /** Only now does the phase become Waiting or Stalled. */
  podsSettled(): void {
    this.saved.resting = true;
  }

  stall(stall: Stall): void {
    this.changedByOthers ||= stall.external === true;
    this.textChanges++;
    this.saved.stalls = (this.saved.stalls ?? 0) + 1;
    this.updateSteps({ stall });
  }

  /** The phase becomes Stalled only with the evidence, so that nobody is told without it. */
  evidenceRequested(): void {
    if (phaseOf(this.standing) !== 'Stalled') this.awaitedEvidence++;
  }

  evidenceFound(evidence: Evidence[]): void {
    this.awaitedEvidence = Math.max(0, this.awaitedEvidence - 1);
    const isWanted = this.stepState.stall !== undefined || this.isAborted;
    if (isWanted && evidence.length > 0) this.saved.evidence = evidence;
    this.textChanges++;
  }

  /** Not even looking at the pods works, so there is nothing to wait for but a signal. */
  failedWhileStalled(why: string): void {
    if (why !== this.stepState.stall?.why) this.note(why);
    // Counted either way, so that comparing two texts decides no memo write.
    this.textChanges++;
    this.writeFailures.clear();
    this.podsSettled();
  }

  rollBackAfterFailure(why: string): void {
    this.updateSteps({ abort: why, paused: false });
  }

  /** No pod has been touched yet, so the run just ends. */
  abortBeforeHold(why: string): void {
    this.updateSteps({ abort: why });
  }

  // Activities

  working(work: Work): void {
    this.work = work;
  }

  workFinished(): void {
    this.finishedWork = this.work;
  }

  planRequested(): void {
    this.plannedGeneration = this.desiredGeneration;
  }

  /** `sent` is the digest that the activity was given, to which its report is the difference. */
  planReceived(result: ReconcileResult, sent: StatusDigest): void {
    const { saved, storedDesired: desired } = this;
    if (result.report) this.podStatuses.apply(result.report, sent);
    saved.total = result.total ?? saved.total;
    saved.held = result.held ?? saved.held;
    desired.versions = result.versions;
    desired.cooldown = result.cooldown ?? desired.cooldown;
    if (result.confirmed) desired.unconfirmed = [];
    for (const key of result.spentHooks) delete desired.hooks[key];
    // After a reset to an earlier point, the hold knows of an abort that the workflow does not.
    if (result.rollingBack && !this.isAborted && this.policy.changesTemplate) {
      this.updateSteps({ abort: 'aborted before the workflow was reset', stall: undefined });
    }
    if (!this.isPlanOutdated) desired.blockedSince = result.blockedSince;
  }

  podWritesStarted(actions: PodAction[]): void {
    const desired = this.storedDesired;
    const nodes = actions.flatMap(({ unresponsiveNode }) => unresponsiveNode ?? []);
    this.podStatuses.recordActions(actions);
    desired.unresponsiveNodes = [...new Set([...desired.unresponsiveNodes, ...nodes])];
  }

  /** The activity gave no answer, so its writes may still take effect. */
  podWritesUnconfirmed(actions: PodAction[]): void {
    this.storedDesired.unconfirmed = actions.map(({ pod }) => pod);
  }

  writeSucceeded(activity: string): void {
    this.writeFailures.delete(activity);
  }

  writeFailed(activity: string): Readonly<WriteFailures> {
    const { count = 0, since = Date.now() } = this.writeFailures.get(activity) ?? {};
    const failures = { count: count + 1, since };
    this.writeFailures.set(activity, failures);
    return failures;
  }

  delayWrites(ms: number, why: string): void {
    this.storedDesired.cooldown = { until: Date.now() + ms, why };
  }

  hookStarted(key: string): void {
    this.storedDesired.hooks[key] = 'running';
  }

  hookEnded(key: string, outcome: HookState): void {
    this.storedDesired.hooks[key] = outcome;
    if (key === BEFORE_ROLLOUT_KEY && outcome === 'passed') this.saved.beforeRolloutPassed = true;
    this.desiredGeneration++;
  }

  hooksCancelled(): void {
    this.keepHooks((hook) => hook !== 'running');
  }

  // The status

  note(text: string): void {
    this.saved.notes = [...this.saved.notes, text].slice(-MAX_NOTES);
    this.textChanges++;
  }

  cleanupStarted(): void {
    this.finishing = true;
  }

  /** The phase, if it is a wait or a stall that nobody has been told of yet. */
  takeNews(): 'Waiting' | 'Stalled' | undefined {
    const phase = phaseOf(this.standing);
    if (this.isStopping || (phase !== 'Waiting' && phase !== 'Stalled')) return undefined;
    const { index, extra } = this.stepState;
    const key = JSON.stringify([
      phase,
      this.saved.stalls,
      index,
      extra.length,
      windowOpensAt(this.standing),
      waitsBeforeHandOver(this.standing),
    ]);
    if (key === this.saved.notified) return undefined;
    this.saved.notified = key;
    return phase;
  }

  end(phase: EndPhase, message: string): void {
    this.ending = { phase, message };
    this.textChanges++;
  }

  status(): Status {
    const summary = this.summary();
    const pods = this.podStatuses.pods(this.countsDown);
    const notes = [...summary.notes, ...omissionNote(pods.length, this.podStatuses.size)];
    return { ...summary, notes, pods, previousRevision: this.saved.previousRevision };
  }

  summary(facts: StatusFacts = this.statusFacts()): StatusSummary {
    const shown = this.asShown(facts);
    const until =
      shown.phase === 'Waiting' ? (windowOpensAt(this.standing) ?? this.timerEnds) : undefined;
    return {
      ...summaryOf(shown, this.statusTexts()),
      waitsUntil: until === undefined ? undefined : new Date(until).toISOString(),
      signals: this.signals.latest,
      evidence: this.saved.evidence,
      optionsFrom: this.saved.optionsFrom,
    };
  }

  statusFacts(): StatusFacts {
    const { steps } = this.stepState;
    const { countsDown } = this;
    const phase = phaseOf(this.standing);
    return {
      phase,
      step: this.step,
      steps: steps.length,
      total: this.saved.total,
      ...this.podStatuses.counts(countsDown),
      held: this.saved.held,
      situation: situationOf(this.standing, phase),
      aborted: this.isAborted,
      countsDown,
      recreatedByKubernetes: this.podStatuses.recreatedByKubernetes(),
      textChanges: this.textChanges,
    };
  }

  statusTexts(): StatusTexts {
    const { notes } = this.saved;
    const abortStops = this.isPrepared && !this.policy.changesTemplate;
    const { stall } = this.stepState;
    return {
      notes: [...notes],
      stall: stall?.why,
      ending: this.ending?.message,
      abortStops,
      abortStalls: this.abortStalls,
    };
  }

  /** These corrections stay out of the facts, where they would change when the memo is written. */
  private asShown(facts: StatusFacts): StatusFacts {
    // A run stops by way of a stall. A client that saw Stalled would not wait for its ending.
    if (this.isStopping && !this.ending) {
      return { ...facts, phase: 'Progressing', situation: { kind: 'stopping' } };
    }
    const awaitsPlan = facts.phase === 'Progressing' && facts.situation === this.finishedWork;
    return awaitsPlan ? { ...facts, situation: { kind: 'checkingPods' } } : facts;
  }

  private get countsDown(): boolean {
    return this.isRollingBack && this.policy.changesTemplate;
  }

  private get standing(): Standing {
    const { stepState, work, saved } = this;
    return {
      stepState,
      work,
      resting: saved.resting === true,
      awaitsEvidence: this.awaitedEvidence > 0,
      handOverApproved: saved.handOverApproved === true,
      endedAs: this.ending?.phase,
    };
  }

  /** The desired state without the fields that `desired()` derives. */
  private get storedDesired(): DesiredState {
    return this.saved.goal as DesiredState;
  }

  private updateSteps(change: Partial<StepState>): void {
    const before = this.stepState;
    const after = (this.saved.course = { ...before, ...change });
    const restarting = ['index', 'detour', 'catchingUp', 'stall', 'abort'] as const;
    if (restarting.some((field) => after[field] !== before[field])) {
      this.saved.timerEnds = undefined;
      this.saved.resting = false;
    }
    if (after.stall !== before.stall) this.writeFailures.clear();
    if (this.isPrepared) this.storedDesired.blockedSince = undefined;
    this.desiredGeneration++;
  }

  private retryAfterStall(): void {
    if (!this.stepState.stall || !this.isPrepared) return;
    this.storedDesired.retriedAt = Date.now();
    if (!this.isAborted) this.saved.evidence = undefined;
    // `beforeUpdate` runs again, since what it did (such as moving leadership) may be undone by now.
    this.keepHooks(
      (hook, key) => hook === 'running' || (hook === 'passed' && key.startsWith('afterReady')),
    );
  }

  private keepHooks(keeps: (hook: HookState, key: string) => boolean): void {
    const kept = Object.entries(this.storedDesired.hooks).filter(([key, hook]) => keeps(hook, key));
    this.storedDesired.hooks = Object.fromEntries(kept);
  }
}
