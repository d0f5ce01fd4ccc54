import { CancellationScope } from '@temporalio/workflow';
import type { WorkloadEvent } from '../../activities/events/record-event.js';
import type { Notification } from '../../core/api/notification.js';
import type { Evidence, Memo, StatusSummary } from '../../core/api/status.js';
import type { Purpose } from '../../core/progress/purpose.js';
import { activity } from '../activities.js';
import { ownSubject } from '../details.js';
import { causeOf } from '../ending.js';
import { Notifier } from '../notifier.js';
import { tellParent } from '../parent.js';
import { recordStatus, showStatus } from '../reporting.js';
import { awaitsHandOver, windowOpensAt } from './phase.js';
import type { RunStatus } from './status.js';
import type { StepTracker } from './step-tracker.js';
import type { WorkloadState } from './workload-state.js';

/** While one write follows another, the memo is brought up to date only this often. */
const MEMO_EVERY_MS = 5000;
const PODS_OF_EVIDENCE = 2;
/** Keeps a flood of signals below Temporal's limit on pending activities. */
const MOST_SENDING = 100;
const TWO_TRIES = { retry: { maximumAttempts: 2 }, startToCloseTimeout: '10s' } as const;

/** Reports a run's status to its memo, a parent workflow, Kubernetes Events and a webhook. */
export class Publisher {
  /** Goes into the memo with the next status, since each write of the memo costs Temporal one. */
  pendingMemo?: Memo;
  /** Identifies the wait or the stall of the latest notification. */
  private notified?: string;
  private stalls = 0;
  private last?: { at: number; text: string; status: StatusSummary };
  private readonly sending = new Set<Promise<unknown>>();
  private readonly notifier = new Notifier();

  constructor(
    private readonly steps: StepTracker,
    private readonly workload: WorkloadState,
    private readonly status: RunStatus,
    private readonly run: { type: Purpose['kind']; startedAt: string },
  ) {}

  publish(): void {
    const { progress, isAborted } = this.steps;
    const summary = this.status.summary();
    const pods = this.workload.pods.podsForMemo(this.status.countsDown);
    const text = JSON.stringify([summary, pods, progress.revision]);
    if (text === this.last?.text && !this.pendingMemo) return;
    this.last = { at: Date.now(), text, status: summary };
    const { previousRevision } = this.status.remarks;
    const more = { ...this.pendingMemo, checkpoint: progress };
    recordStatus({ ...summary, pods, previousRevision }, more);
    this.pendingMemo = undefined;
    this.send(() => tellParent(summary, isAborted));
    if (summary.phase === 'Waiting' || summary.phase === 'Stalled') {
      if (this.notified !== this.waitKey()) this.notify(summary.phase);
      this.markNotified();
    }
  }

  /** For a status that another is about to follow. It skips the memo if that is nearly right. */
  publishInPassing(): void {
    const { last } = this;
    const summary = this.status.summary();
    const isRoutine = last?.status.phase === summary.phase && last.status.step === summary.step;
    if (isRoutine && Date.now() - last.at < MEMO_EVERY_MS) showStatus(summary);
    else this.publish();
  }

  notify(event: Notification['event'], message?: string): void {
    // A `release` moves no pod, so nobody needs to hear of it.
    if (this.run.type === 'release') return;
    const summary = this.status.summary();
    this.notifier.notify(event, { ...summary, message: message ?? summary.message });
  }

  /** People know of the present wait or stall already, as from the run before this one. */
  markNotified(): void {
    this.notified = this.waitKey();
  }

  /** Records a Kubernetes Event on the workload. */
  recordEvent(event: WorkloadEvent): void {
    const subject = ownSubject();
    if (!subject || !('kind' in subject) || this.sending.size >= MOST_SENDING) return;
    const { recordEvent } = activity(`Event ${event.reason}: ${event.message}`, TWO_TRIES);
    this.send(() => recordEvent(subject, event));
  }

  /** The activity `stalled` always fails, so that the stall is the red row of the history. */
  reportStall(why: string): void {
    const { status, steps, workload } = this;
    const subject = ownSubject();
    if (!subject || !('kind' in subject)) return;
    const pods = workload.pods.suspects().slice(0, PODS_OF_EVIDENCE);
    this.stalls++;
    // A run that is stalled already stays so while its new cause is looked into.
    const awaited = status.phase === 'Stalled' ? 0 : 1;
    status.pendingEvidence += awaited;
    this.send(async () => {
      const evidence = await activity(why, TWO_TRIES)
        .stalled(subject, why, pods, Date.parse(this.run.startedAt))
        .catch((error: unknown) => causeOf(error).details?.[0]);
      status.pendingEvidence -= awaited;
      const isWanted = steps.progress.stall !== undefined || steps.isAborted;
      if (isWanted && Array.isArray(evidence) && evidence.length > 0) {
        status.remarks.evidence = evidence as Evidence[];
      }
      this.publish();
    });
  }

  async flush(): Promise<void> {
    await Promise.all(this.sending);
    await this.notifier.flush();
  }

  private waitKey(): string {
    const { phase, situation } = this.status;
    const { index, advancedTo } = situation.progress;
    const waits = [windowOpensAt(situation), awaitsHandOver(situation)];
    return JSON.stringify([phase, this.stalls, index, advancedTo, waits]);
  }

  /** A report must never hold up or fail the rollout, and goes out after a cancellation too. */
  private send(report: () => Promise<unknown>): void {
    const sent: Promise<unknown> = CancellationScope.nonCancellable(report)
      .catch(() => undefined)
      .then(() => this.sending.delete(sent));
    this.sending.add(sent);
  }
}
