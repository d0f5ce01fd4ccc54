import { setCurrentDetails, upsertMemo } from '@temporalio/workflow';
import type { CheckedFleet } from '../../activities/fleet/check.js';
import type { SignalName } from '../../core/api/contract.js';
import {
  type FleetStatus,
  type MemberStatus,
  type Phase,
  summaryOfStatus,
} from '../../core/api/status.js';
import { escapeMarkdown, listOf, plainText, plural } from '../../core/api/text.js';
import { readAdvance } from '../../core/progress/step-state.js';
import type { CarriedOver } from '../entry.js';
import { Member, type MemberState } from './member.js';

const MOST_NOTES = 10;

/** All that a fleet carries over when it continues as new. */
export interface FleetState extends CarriedOver {
  fleet: CheckedFleet;
  members: MemberState[];
  wave: number;
  paused: boolean;
  /** The wave is done, and the next waits for this time or, with none, for `advance`. */
  gate?: { until?: number };
  /** Why it is rolling back. */
  rollback?: string;
  cancelled?: boolean;
  superseded?: boolean;
  notes: string[];
}

/** A fleet that has been accepted: its members, its signals and its status. */
export class FleetRun {
  readonly members: Member[];
  /** Counts everything that may call for a new decision. */
  changes = 0;
  private published?: string;

  constructor(readonly state: FleetState) {
    this.members = state.fleet.members.map(
      (checked, index) =>
        new Member(checked, state.members[index] as MemberState, () => this.changes++),
    );
  }

  get running(): Member[] {
    return this.members.filter(({ running }) => running);
  }

  /** Once it rolls back, a member that has ended is in trouble only if it is left to be undone. */
  get troubled(): Member[] {
    const counts = ({ running, phase, state, awaitsAbort }: Member): boolean =>
      !this.state.rollback ||
      (running ? phase === 'Stalled' && !awaitsAbort : state.undoTo !== undefined);
    return this.members.filter((member) => member.troubled && counts(member));
  }

  get trouble(): string {
    const causes = this.troubled.map(({ state: { status } }) => `${status.id}: ${status.message}`);
    return listOf(causes, 2, '; ');
  }

  receive(name: SignalName, payload?: unknown): void {
    const { state } = this;
    this.changes++;
    if (state.superseded) return this.note(`${name} ignored: the fleet is being superseded`);
    if (name === 'advance') return this.advance(payload);
    if (name === 'abort') return this.rollBack('aborted');
    if (name === 'resume' && !state.paused) return this.note('resume ignored: it is not paused');
    if (name === 'supersede') state.superseded = true;
    else state.paused = name === 'pause';
    this.tell(name);
  }

  ignoreAdvance(why: string): void {
    this.changes++;
    this.note(`advance ignored: ${why}`);
  }

  rollBack(why: string): void {
    this.changes++;
    if (this.state.rollback) return this.note('abort ignored: it is rolling back already');
    Object.assign(this.state, { rollback: why, paused: false, gate: undefined });
    this.tell('abort');
  }

  status(ending?: [Phase, string]): FleetStatus {
    const { fleet, wave, notes } = this.state;
    const members = this.members.map(({ state }) => state.status);
    const sum = (count: (member: MemberStatus) => number): number =>
      members.reduce((all, member) => all + count(member), 0);
    const forward = (key: 'updated' | 'inPlace' | 'recreated'): number =>
      sum((member) => (member.phase === 'RolledBack' ? 0 : member[key]));
    const [phase, message] = ending ?? this.standing();
    return {
      ...{ phase, message: plainText(message), step: wave, steps: fleet.waves.length },
      total: sum(({ total }) => total),
      updated: forward('updated'),
      inPlace: forward('inPlace'),
      recreated: forward('recreated'),
      held: members.some(({ held }) => held),
      ...{ notes, pods: [], members },
    };
  }

  /** Pod counts alone are not worth an event in the history: the query has them. */
  publish(status: FleetStatus = this.status()): void {
    const news = JSON.stringify([status.phase, status.message, status.step, status.notes]);
    if (news === this.published) return;
    this.published = news;
    upsertMemo({ status: summaryOfStatus(status) });
    setCurrentDetails(`**${status.phase}**: ${escapeMarkdown(status.message)}`);
  }

  private standing(): [Phase, string] {
    const { fleet, wave, paused, gate, rollback } = this.state;
    const done = this.members.filter(({ phase }) => phase === 'Succeeded').length;
    const count = `${done} of ${plural(this.members.length, 'member')} updated`;
    const title = `wave ${fleet.waves[wave - 1]?.name ?? wave}`;
    const { running } = this;
    const names = listOf(running.map(({ checked }) => checked.id));
    if (this.troubled.length > 0 && (rollback || fleet.onFailure === 'Pause')) {
      const remedy = rollback ? 'advance tries again' : 'advance tries again, abort rolls back';
      return ['Stalled', `${this.trouble.replace(/\.$/, '')}. For the fleet, ${remedy}`];
    }
    if (paused) return ['Paused', `${count}; waiting for resume`];
    if (rollback) return ['RollingBack', `Rolling back ${names || 'the fleet'} (${rollback})`];
    if (gate) {
      const what = gate.until ? `until ${new Date(gate.until).toISOString()}` : 'for advance';
      return ['Waiting', `${count}; ${title} is done; waiting ${what}`];
    }
    if (
      running.length > 0 &&
      running.every(({ phase }) => phase === 'Waiting' || phase === 'Paused')
    )
      return ['Waiting', `${count}; waiting at a step of ${names}`];
    return ['Progressing', `${count}; ${title}${names && `: ${names}`}`];
  }

  private advance(payload: unknown): void {
    const { state } = this;
    const asked = readAdvance(payload);
    if (typeof asked === 'string') return this.note(`advance ignored: ${asked}`);
    const { step, to } = asked;
    if (to !== undefined) return this.note('advance ignored: a fleet has waves, not partitions');
    if (step !== undefined && step !== state.wave)
      return this.note(`advance ignored: it is for wave ${step}, and this is wave ${state.wave}`);
    if (state.paused) return this.receive('resume');
    if (state.gate) {
      state.gate = undefined;
      state.wave++;
      return;
    }
    // While a member is in trouble, advance means only that it should try again.
    const { troubled } = this;
    const resting = this.running.filter(({ phase }) => phase === 'Waiting' || phase === 'Paused');
    const waiting = troubled.length > 0 ? troubled : resting;
    if (waiting.length === 0) return this.note('advance ignored: members are moving');
    for (const member of waiting) member.advance();
  }

  private tell(name: SignalName): void {
    for (const member of this.running) member.signal(name);
  }

  private note(text: string): void {
    this.state.notes = [...this.state.notes, text].slice(-MOST_NOTES);
  }
}
