import { condition, workflowInfo } from '@temporalio/workflow';
import type { SignalName, Signature } from '../../core/api/contract.js';
import { milliseconds } from '../../core/api/duration.js';
import type { CheckedFleet } from '../../core/api/fleet-members.js';
import type { FleetProgress } from '../../core/api/fleet-progress.js';
import type { SavedMember } from '../../core/progress/fleet-member.js';
import type { SavedFleet } from '../../core/progress/saved-fleet.js';
import { type ReceivedSignal, SignalLog } from '../../core/progress/signal-log.js';
import { readAdvance } from '../../core/progress/step-state.js';
import type { CarriedOver } from '../entry.js';
import { abortedBy } from '../steering.js';
import { Member, describeFailures } from './member.js';

const MAX_NOTES = 10;

export type Ending = 'succeeded' | 'rolledBack' | 'superseded';
export type Situation =
  'progressing' | 'membersWaiting' | 'betweenWaves' | 'paused' | 'stalled' | 'rollingBack' | Ending;

/** An accepted fleet: its wave, its members and its signals. Only the methods here change it. */
export class FleetState {
  readonly members: readonly Member[];
  readonly signals: SignalLog;
  private endedAs?: Ending;
  /** Counts everything that may call for a new decision. */
  private changes = 0;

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

  get isSuperseded(): boolean {
    return this.saved.superseded === true;
  }

  get ending(): Ending | undefined {
    return this.endedAs;
  }

  get wasCancelled(): boolean {
    return this.saved.cancelled === true;
  }

  get notes(): readonly string[] {
    return this.saved.notes;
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
    if (this.endedAs) return this.endedAs;
    if (failing.length > 0 && (isRollingBack || fleet.onFailure === 'Pause')) return 'stalled';
    if (paused) return 'paused';
    if (isRollingBack) return 'rollingBack';
    if (gate) return 'betweenWaves';
    const allWait = running.length > 0 && running.every(({ isWaiting }) => isWaiting);
    return allWait ? 'membersWaiting' : 'progressing';
  }

  progress(): FleetProgress {
    const { wave, paused, gate, rollback, cancelled, superseded } = this.saved;
    const retried = this.members.filter(({ awaitsRetry }) => awaitsRetry).map(({ id }) => id);
    return { wave, paused, gate, rollback, cancelled, superseded, retried };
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

  /** Resolves at a signal, a member's progress, the end of the wait between two waves, or `by`. */
  nextChange(by = Infinity): Promise<unknown> {
    const seen = this.changes;
    const changed = (): boolean => this.changes !== seen;
    const until = Math.min(by, this.saved.gate?.until ?? Infinity);
    return until < Infinity
      ? condition(changed, Math.max(1, until - Date.now()))
      : condition(changed);
  }

  save(): SavedFleet & CarriedOver {
    const members = this.members.map((member) => member.save());
    return { ...this.saved, members, savedBy: workflowInfo().runId };
  }

  rejoinMembers(): void {
    for (const member of this.members) member.rejoin();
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
    this.markCancelled();
    const why = this.rollBack('cancelled');
    if (why !== undefined) this.noteIgnored('abort', why);
  }

  /** If it is rolled back, the workflow will end as cancelled and not as failed. */
  markCancelled(): void {
    this.saved.cancelled = true;
  }

  end(ending: Ending): void {
    this.endedAs = ending;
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

  noteIgnored(signal: SignalName, why: string): void {
    this.saved.notes = [...this.saved.notes, `${signal} ignored: ${why}`].slice(-MAX_NOTES);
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
