import { CancellationScope } from '@temporalio/workflow';
import { type FleetStatus, summaryOfStatus } from '../../core/api/status.js';
import { Notifier } from '../notifier.js';
import { recordStatus } from '../reporting.js';
import type { FleetState } from './state.js';
import { statusOf } from './status.js';

/** Each write of the memo is copied into the history, so a large fleet lists its members seldom. */
const MEMBERS_EVERY_MS = { least: 1000, forEachMember: 100 };

/** Reports a fleet's status to its memo, the Temporal UI and a webhook. */
export class FleetPublisher {
  /** When members that have changed will be written to the memo. */
  membersDueAt?: number;
  private readonly notifier = new Notifier();
  private recorded = '';
  private listed = { at: 0, phase: '', members: '' };
  private notifiedWave?: number;

  constructor(private readonly state: FleetState) {
    // An earlier run has told of the wait that this one begins at.
    if (state.progress().gate) this.notifiedWave = state.wave;
  }

  /** Whatever a signal has changed is recorded at once, since a reset goes on from that record. */
  publish(): void {
    const { state, listed } = this;
    const status = statusOf(state);
    const fleetCheckpoint = state.progress();
    const { phase, message, notes, signals } = status;
    const recorded = JSON.stringify([fleetCheckpoint, phase, message, notes, signals]);
    const members = JSON.stringify(status.members);
    const { least, forEachMember } = MEMBERS_EVERY_MS;
    const dueAt = listed.at + Math.max(least, forEachMember * state.members.length);
    const haveChanged = members !== listed.members;
    const listsMembers = haveChanged && (phase !== listed.phase || Date.now() >= dueAt);
    this.membersDueAt = haveChanged && !listsMembers ? dueAt : undefined;
    if (recorded === this.recorded && !listsMembers) return;
    this.recorded = recorded;
    if (listsMembers) this.listed = { at: Date.now(), phase, members };
    recordStatus(listsMembers ? status : summaryOfStatus(status), { fleetCheckpoint });
    // Each member tells of its own steps and stalls.
    if (state.situation() !== 'betweenWaves' || this.notifiedWave === state.wave) return;
    this.notifiedWave = state.wave;
    this.notifier.notify('Waiting', status);
  }

  publishStart(): void {
    this.notifier.notify('Started', statusOf(this.state));
  }

  async publishEnd(): Promise<FleetStatus> {
    const status = statusOf(this.state);
    const { phase } = status;
    recordStatus(status, { fleetCheckpoint: this.state.progress() });
    if (phase === 'Succeeded' || phase === 'RolledBack') this.notifier.notify(phase, status);
    await this.flush();
    return status;
  }

  flush(): Promise<void> {
    return CancellationScope.nonCancellable(() => this.notifier.flush());
  }
}
