import { condition, workflowInfo } from '@temporalio/workflow';
import type { CheckedFleet } from '../../core/api/fleet-members.js';
import type { IgnoredSignals, SignalName, Signature } from '../../core/api/contract.js';
import { milliseconds } from '../../core/api/duration.js';
import {
  type ReceivedSignal,
  type SavedSignals,
  SignalLog,
} from '../../core/progress/signal-log.js';
import { readAdvance } from '../../core/progress/step-state.js';
import type { CarriedOver } from '../entry.js';
import { withIgnored } from '../ignored-signals.js';
import { abortedBy } from '../steering.js';
import { Member, type SavedMember, describeFailures } from './member.js';

const MAX_NOTES = 10;

/** What a run passes to the next when it continues as new. No key may be renamed. */
export interface SavedFleet extends CarriedOver {
  fleet: CheckedFleet;
  members: SavedMember[];
  wave: number;
  paused: boolean;
  /** The wave is done, and the next waits for this time or, with none, for `advance`. */
  gate?: { until?: number };
  /** Why it is rolling back. */
  rollback?: string;
  cancelled?: boolean;
  superseded?: boolean;
  notes: string[];
  ignoredSignals?: IgnoredSignals;
  signals?: SavedSignals;
}

/** What a fleet's status says. It holds no text, since it decides when the memo is written. */
export type Situation =
  | { kind: 'stalled' | 'paused' | 'rollingBack' | 'membersWaiting' | 'progressing' }
  | { kind: 'betweenWaves'; until?: number };

/** An accepted fleet: its wave, its members and its signals. Only the methods here change it. */
export class FleetState {
  readonly members: readonly Member[];
  readonly signals: SignalLog;
  private isOver = false;
  /** Counts everything that may call for a new decision. */
  private changes = 0;
  private notesAdded = 0;

  constructor(private readonly saved: SavedFleet) {
    this.signals = new SignalLog((saved.signals ??= { latest: [], ids: [] }));
    this.members = saved.fleet.members.map(
      (checked, index) =>
        new Member(checked, saved.members[index] as SavedMember, () => this.changes++),
    );
  }

  /** Counted from 1. */
  get wave(): number {
    return this.saved.wave;
  }

  get waves(): Readonly<CheckedFleet['waves']> {
    return this.saved.fleet.waves;
  }

  get isLastWave(): boolean {
    return this.wave === this.waves.length;
  }

  get isRollingBack(): boolean {
    return this.saved.rollback !== undefined;
  }

  get rollbackCause(): string | undefined {
    return this.saved.rollback;
  }

  get isSuperseded(): boolean {
    return this.saved.superseded === true;
  }

  get hasEnded(): boolean {
    return this.isOver;
  }

  get wasCancelled(): boolean {
    return this.saved.cancelled === true;
  }

  get notes(): readonly string[] {
    return this.saved.notes;
  }

  /** Rises with every note and signal, also once the oldest are dropped. */
  get noteCount(): number {
    return this.notesAdded;
  }

  get ignoredSignals(): Readonly<IgnoredSignals> {
    return this.saved.ignoredSignals ?? {};
  }

  get running(): Member[] {
    return this.members.filter(({ isRunning }) => isRunning);
  }

  /** The members that keep the fleet from going on. In a rollback, those that block the rollback. */
  get failing(): Member[] {
    return this.members.filter(
      (member) => member.isFailing && (!this.isRollingBack || member.blocksRollback),
    );
  }

  situation(): Situation {
    const { fleet, paused, gate } = this.saved;
    const { running, failing, isRollingBack } = this;
    const stallsOnFailure = isRollingBack || fleet.onFailure === 'Pause';
    if (failing.length > 0 && stallsOnFailure) return { kind: 'stalled' };
    if (paused) return { kind: 'paused' };
    if (isRollingBack) return { kind: 'rollingBack' };
    if (gate) return { kind: 'betweenWaves', until: gate.until };
    const allWait = running.length > 0 && running.every(({ isWaiting }) => isWaiting);
    return { kind: allWait ? 'membersWaiting' : 'progressing' };
  }

  /** The members that the present wave, or the rollback, has yet to finish. */
  dueMembers(): Member[] {
    if (!this.isRollingBack) {
      return this.members.filter(({ wave, phase }) => wave === this.wave && phase !== 'Succeeded');
    }
    // The latest wave is undone first, and only once every member that was aborted has ended.
    const toUndo = this.members.filter(({ canBeUndone }) => canBeUndone);
    const latest = Math.max(...[...toUndo, ...this.running].map(({ wave }) => wave));
    return toUndo.filter(({ wave }) => wave === latest);
  }

  /** Resolves at a signal, a member's progress, or the end of the wait between two waves. */
  nextChange(): Promise<unknown> {
    const seen = this.changes;
    const changed = (): boolean => this.changes !== seen;
    const until = this.saved.gate?.until;
    return until ? condition(changed, Math.max(1, until - Date.now())) : condition(changed);
  }

  save(): SavedFleet {
    return { ...this.saved, savedBy: workflowInfo().runId };
  }

  startMembers(due: Member[]): void {
    if (this.saved.paused || this.isSuperseded || this.failing.length > 0) return;
    for (const member of due.filter(({ isRunning }) => !isRunning)) {
      if (this.running.length >= (this.waves[member.wave - 1]?.maxConcurrent ?? 1)) return;
      if (this.isRollingBack) member.undo();
      else member.rollOut();
    }
  }

  /** Moves on to the next wave. False while the one that is done asks to wait. */
  finishWave(): boolean {
    const { saved } = this;
    const then = this.waves[saved.wave - 1]?.then;
    if (then) saved.gate ??= then === 'pause' ? {} : { until: Date.now() + milliseconds(then) };
    if (saved.gate && Date.now() < (saved.gate.until ?? Infinity)) return false;
    this.startNextWave();
    return true;
  }

  rollBackIfFailed(): void {
    if (this.saved.fleet.onFailure !== 'Rollback' || this.isRollingBack) return;
    const { failing } = this;
    if (failing.length > 0) this.rollBack(describeFailures(failing));
  }

  cancel(): void {
    this.saved.cancelled = true;
    const why = this.rollBack('cancelled');
    if (why !== undefined) this.ignore('abort', why);
  }

  ended(): void {
    this.isOver = true;
  }

  /** Returns why the signal is ignored, if it is. */
  receive(signal: ReceivedSignal): string | undefined {
    const { saved } = this;
    const { name, signature } = signal;
    this.changes++;
    if (saved.superseded) return 'the fleet is being superseded';
    switch (name) {
      case 'advance':
        return this.advance(signal);
      case 'abort':
        return this.rollBack(abortedBy(signal), signature);
      case 'pause':
        saved.paused = true;
        break;
      case 'resume':
        if (!saved.paused) return 'it is not paused';
        saved.paused = false;
        break;
      case 'supersede':
        saved.superseded = true;
    }
    return void this.forward(name, signature);
  }

  signalCounted(): void {
    this.notesAdded++;
  }

  ignore(signal: SignalName, why: string): void {
    const note = `${signal} ignored: ${why}`;
    this.saved.notes = [...this.saved.notes, note].slice(-MAX_NOTES);
    this.saved.ignoredSignals = withIgnored(this.ignoredSignals, signal, note);
    this.notesAdded++;
    this.changes++;
  }

  private advance(signal: ReceivedSignal): string | undefined {
    const asked = readAdvance(signal.rest);
    if (typeof asked === 'string') return asked;
    const { step, to } = asked;
    if (to !== undefined) return 'a fleet has waves, not partitions';
    if (step !== undefined && step !== this.wave) {
      return `it is for wave ${step}, and this is wave ${this.wave}`;
    }
    if (this.saved.paused) return this.receive({ ...signal, name: 'resume' });
    if (this.saved.gate) return void this.startNextWave();
    // While a member is failing, `advance` means only that it should try again.
    const { failing, running } = this;
    const members = failing.length > 0 ? failing : running.filter(({ isWaiting }) => isWaiting);
    for (const member of members) member.advance(signal.signature);
    return members.length === 0 ? 'members are moving' : undefined;
  }

  private rollBack(why: string, signature?: Signature): string | undefined {
    if (this.isRollingBack) return 'it is rolling back already';
    this.changes++;
    this.saved.rollback = why;
    this.saved.paused = false;
    this.saved.gate = undefined;
    return void this.forward('abort', signature);
  }

  private startNextWave(): void {
    this.saved.gate = undefined;
    this.saved.wave++;
  }

  private forward(signal: SignalName, signature?: Signature): void {
    for (const member of this.running) member.signal(signal, signature);
  }
}
