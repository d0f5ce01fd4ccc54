import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  ParentClosePolicy,
  condition,
  getExternalWorkflowHandle,
  rootCause,
  startChild,
} from '@temporalio/workflow';
import type { SignalName, Workflows } from '../../core/api/contract.js';
import type { CheckedMember } from '../../core/api/fleet-members.js';
import type { SpecRequest } from '../../core/api/spec.js';
import type { MemberStatus } from '../../core/api/status.js';
import { nameOf } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import {
  type RolloutEnding,
  type SavedMember,
  afterEnding,
  afterStart,
  saying,
  withStatus,
} from '../../core/progress/fleet-member.js';
import { activity } from '../activities.js';
import type { Progress } from '../signals.js';

const FAILING = ['Stalled', 'RollingBack', 'RolledBack', 'Superseded', 'Refused'];

export function describeFailures(members: Member[]): string {
  const causes = members.map(({ id, status }) => `${id}: ${status.message}`);
  return listOf(causes, 2, '; ');
}

/** One workload of a fleet, and the workflow that rolls it out. */
export class Member {
  private running = false;
  /** It has been sent `abort`, and its last report is from before that. */
  private awaitsAbort = false;
  private started: Promise<unknown> = Promise.resolve();
  private signalsInFlight = 0;
  private sequence = 0;

  constructor(
    private readonly checked: CheckedMember,
    private saved: SavedMember,
    private readonly onChange: () => void,
  ) {}

  /** The workflow ID of its rollout. */
  get id(): string {
    return this.checked.id;
  }

  get wave(): number {
    return this.checked.wave;
  }

  get status(): Readonly<MemberStatus> {
    return this.saved.status;
  }

  get phase(): MemberStatus['phase'] {
    return this.saved.status.phase;
  }

  get isRunning(): boolean {
    return this.running;
  }

  get isWaiting(): boolean {
    return this.phase === 'Waiting' || this.phase === 'Paused';
  }

  /** If such a member is running, it is being undone. */
  get canBeUndone(): boolean {
    return this.saved.undoTo !== undefined;
  }

  /** It has failed, or is in the middle of failing. */
  get isFailing(): boolean {
    if (!this.running) return this.saved.failed === true;
    return FAILING.includes(this.phase) && !(this.canBeUndone && this.phase === 'RollingBack');
  }

  /** Its rollout has failed, and `advance` has asked for another that has yet to start. */
  get awaitsRetry(): boolean {
    return !this.running && this.saved.failed === false;
  }

  /** Of a failing member: its own rollback has stalled, or it has ended and is yet to be undone. */
  get blocksRollback(): boolean {
    return this.running ? this.phase === 'Stalled' && !this.awaitsAbort : this.canBeUndone;
  }

  save(): SavedMember {
    return this.saved;
  }

  rollOut(): void {
    this.start('rollout', this.checked.spec, this.checked.request);
  }

  undo(): void {
    const { spec } = this.checked;
    this.start('undo', {
      ...spec,
      change: { revision: this.saved.undoTo },
      strategy: spec.strategy === 'InPlaceOnly' ? 'InPlaceIfPossible' : spec.strategy,
      steps: [],
      checks: [],
      windows: undefined,
      leader: spec.leader && { ...spec.leader, pauseBefore: false },
      onFailure: 'Pause',
    });
  }

  /** After a reset of the fleet: waits for the rollout that an earlier run of it has started. */
  rejoin(): void {
    const { open } = this.saved;
    if (!open) return;
    const { awaitMember } = activity(`Wait for ${nameOf(this.checked.spec.target)}`);
    this.follow(() => awaitMember(this.id, open.runId));
    for (const { name, payload } of open.undelivered) this.signal(name, payload);
  }

  /** Takes its progress. It counts as running until its rollout has closed and freed the ID. */
  reported({ status, aborted, sequence }: Progress): void {
    if (!this.running || !(sequence >= this.sequence)) return;
    this.sequence = sequence;
    if (aborted) this.awaitsAbort = false;
    this.update(withStatus(this.saved, status));
  }

  /** Goes on from a step or a stall. A member whose rollout has ended will be started again. */
  advance(signature: unknown): void {
    this.update({ ...this.saved, failed: false });
    this.signal('advance', signature);
  }

  /** A signal fails if the rollout has closed or never started, and then it is not needed. */
  signal(name: SignalName, signature: unknown = {}): void {
    if (!this.running || (this.canBeUndone && name === 'abort')) return;
    if (name === 'abort') this.awaitsAbort = true;
    this.signalsInFlight++;
    // Cancelling the fleet sends `abort`, so the same cancellation must not cancel the signal.
    void CancellationScope.nonCancellable(async () => {
      await this.started;
      await getExternalWorkflowHandle(this.id).signal(name, signature);
    })
      .catch(() => undefined)
      .then(() => this.signalsInFlight--);
  }

  private start(verb: 'rollout' | 'undo', spec: SpecRequest, request?: string): void {
    const { id: workflowId, taskQueue } = this.checked;
    const { target, reason } = spec;
    this.update(afterStart(this.saved));
    this.follow(async () => {
      const child = startChild<Workflows['rollout']>('rollout', {
        workflowId,
        taskQueue,
        args: [spec],
        memo: { request, target, reason, progress: 'named' },
        staticSummary: `${verb} ${nameOf(target)}`,
        // Terminating a fleet must not leave a workload held with nothing driving it.
        parentClosePolicy: ParentClosePolicy.ABANDON,
      });
      this.started = child;
      return { status: await (await child).result() };
    });
  }

  private follow(rollout: () => Promise<RolloutEnding>): void {
    this.running = true;
    void CancellationScope.nonCancellable(async () => {
      const ending = await rollout().catch((error: Error) => this.endingOf(error));
      // A signal goes by workflow ID, so a late one would reach the member's next rollout.
      await condition(() => this.signalsInFlight === 0);
      this.running = false;
      this.update(afterEnding(this.saved, ending));
    });
  }

  private endingOf(error: Error): RolloutEnding {
    if (error.name === 'WorkflowExecutionAlreadyStartedError') {
      return {
        status: saying(this.saved, 'Refused', 'Another workflow is running on this workload'),
      };
    }
    const { cause } = error;
    if (cause instanceof CancelledFailure) {
      return { status: cause.details[0] ?? saying(this.saved, 'RolledBack', 'It was cancelled') };
    }
    const status = cause instanceof ApplicationFailure ? cause.details?.[0] : undefined;
    return { status, cause: rootCause(error) };
  }

  private update(saved: SavedMember): void {
    this.saved = saved;
    this.onChange();
  }
}
