import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  ParentClosePolicy,
  condition,
  getExternalWorkflowHandle,
  patched,
  rootCause,
  startChild,
} from '@temporalio/workflow';
import type { CheckedMember } from '../../activities/fleet/check.js';
import type { SignalName, Workflows } from '../../core/api/contract.js';
import type { Spec } from '../../core/api/spec.js';
import {
  type MemberStatus,
  type Status,
  type StatusSummary,
  blankStatus,
} from '../../core/api/status.js';
import { nameOf } from '../../core/api/target.js';
import { plainText, shorten } from '../../core/api/text.js';

const FAILING = ['Stalled', 'RollingBack', 'RolledBack', 'Superseded', 'Refused'];
const PHASES = [...FAILING, 'Progressing', 'Waiting', 'Paused', 'Succeeded'];

/** Any client can send the signal `progress`, so what it carries is checked. */
export function isBrief(value: unknown): value is StatusSummary {
  const { phase = '', message, held, ...rest } = (value ?? {}) as Partial<StatusSummary>;
  const counts = [rest.step, rest.steps, rest.total, rest.updated, rest.inPlace, rest.recreated];
  return (
    PHASES.includes(phase) &&
    typeof message === 'string' &&
    typeof held === 'boolean' &&
    counts.every(Number.isSafeInteger)
  );
}

/** What a fleet remembers of a member. */
export interface MemberState {
  status: MemberStatus;
  /** It has succeeded, and this revision would undo that. */
  undoTo?: number;
  /** Its last run ended badly, and nobody has asked for another yet. */
  failed?: boolean;
}

export function pendingState({ id, wave }: CheckedMember, message: string, total = 0): MemberState {
  const status = rowOf({ id, wave }, { ...blankStatus('Progressing', message), total });
  return { status: { ...status, phase: 'Pending' } };
}

function rowOf(place: { id: string; wave: number }, brief: StatusSummary): MemberStatus {
  const { phase, step, steps, total, updated, inPlace, recreated, held } = brief;
  const counts = { step, steps, total, updated, inPlace, recreated };
  return {
    id: place.id,
    wave: place.wave,
    phase,
    message: plainText(shorten(brief.message, 400)),
    ...counts,
    held,
  };
}

/** One workload of a fleet, and the child workflow that moves it. */
export class Member {
  running = false;
  /** It has been sent `abort`, and what it last said is from before that. */
  awaitsAbort = false;
  private undoing = false;
  private started: Promise<unknown> = Promise.resolve();
  private signalsInFlight = 0;

  constructor(
    readonly checked: CheckedMember,
    readonly state: MemberState,
    private readonly onChange: () => void,
  ) {}

  get phase(): MemberStatus['phase'] {
    return this.state.status.phase;
  }

  /** It has failed, or is in the middle of failing. */
  get troubled(): boolean {
    if (!this.running) return this.state.failed === true;
    return FAILING.includes(this.phase) && !(this.undoing && this.phase === 'RollingBack');
  }

  roll(): void {
    void this.run(this.checked.spec, this.checked.request);
  }

  undo(): void {
    const { spec } = this.checked;
    this.undoing = true;
    void this.run({
      ...spec,
      change: { revision: this.state.undoTo },
      strategy: spec.strategy === 'InPlaceOnly' ? 'InPlaceIfPossible' : spec.strategy,
      steps: [],
      checks: [],
      onFailure: 'Pause',
    });
  }

  /** It stays running until the child has closed, which is what frees its lock. */
  hear(brief: StatusSummary, aborted = true): void {
    if (!this.running) return;
    if (aborted) this.awaitsAbort = false;
    const moving = this.undoing && brief.phase === 'Progressing';
    this.show(moving ? { ...brief, phase: 'RollingBack' } : brief);
  }

  /** Goes on from a step or a stall. One whose run has ended is due again. */
  advance(): void {
    this.state.failed = false;
    this.signal('advance');
  }

  /** A signal that finds the child closed, or never started, is moot. */
  signal(name: SignalName): void {
    if (!this.running || (this.undoing && name === 'abort')) return;
    if (name === 'abort') this.awaitsAbort = patched('fleet-awaits-abort');
    this.signalsInFlight++;
    // Cancelling the fleet is what sends an abort, and must not call it back.
    void CancellationScope.nonCancellable(async () => {
      await this.started;
      await getExternalWorkflowHandle(this.checked.id).signal(name);
    })
      .catch(() => undefined)
      .then(() => this.signalsInFlight--);
  }

  private async run(spec: Spec, request?: string): Promise<void> {
    const { id, taskQueue } = this.checked;
    const { target, reason } = spec;
    this.running = true;
    this.state.failed = false;
    this.hear(this.saying('Progressing', 'Starting'));
    const child = startChild<Workflows['rollout']>('rollout', {
      workflowId: id,
      taskQueue,
      args: [spec],
      memo: { request, target, reason },
      staticSummary: `${this.undoing ? 'undo' : 'rollout'} ${nameOf(target)}`,
      // Terminating a fleet must not leave a workload held with nothing driving it.
      parentClosePolicy: ParentClosePolicy.ABANDON,
    });
    this.started = child;
    const ending = await child
      .then((handle) => handle.result())
      .catch((error: Error) => this.endingOf(error));
    // A signal goes by workflow ID, so a late one would reach the member's next run.
    await condition(() => this.signalsInFlight === 0);
    this.running = false;
    this.state.failed = ending.phase !== 'Succeeded';
    if (this.state.failed) return this.show(ending);
    this.state.undoTo = this.undoing ? undefined : ending.previousRevision;
    this.show(this.undoing ? { ...ending, phase: 'RolledBack', message: 'Undone' } : ending);
  }

  private endingOf(error: Error): Status {
    const { cause } = error;
    const told = cause instanceof ApplicationFailure || cause instanceof CancelledFailure;
    const detail = told ? (cause.details?.[0] as Status | undefined) : undefined;
    if (detail && isBrief(detail)) return detail;
    if (cause instanceof CancelledFailure) return this.saying('RolledBack', 'It was cancelled');
    return error.name === 'WorkflowExecutionAlreadyStartedError'
      ? this.saying('Refused', 'Another workflow is running on this workload')
      : this.saying('Stalled', `Its rollout ended early: ${rootCause(error)}`);
  }

  private saying(phase: Status['phase'], message: string): Status {
    return { ...this.state.status, phase, message, notes: [], pods: [] };
  }

  private show(brief: StatusSummary): void {
    this.state.status = rowOf(this.checked, brief);
    this.onChange();
  }
}
