import {
  getExternalWorkflowHandle,
  setCurrentDetails,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import type { Phase, StatusSummary } from '../../core/api/status.js';
import { escapeMarkdown } from '../../core/api/text.js';
import { activity } from '../activities.js';
import { progressSignal } from '../signals.js';
import type { State } from './state.js';

const MEMO_EVERY_MS = 1000;

const SIGNALS: Partial<Record<Phase, string>> = {
  Progressing: '`pause`, or `abort` to roll back',
  Waiting: '`advance` to go on, or `abort` to roll back',
  Paused: '`resume` to go on, or `abort` to roll back',
  Stalled: '`advance` to try again, or `abort` to roll back',
  RollingBack: '`pause`',
};

/** Tells the memo, the Temporal UI, a parent workflow and Kubernetes Events how the rollout stands. */
export class StatusPublisher {
  private last?: { at: number; brief: StatusSummary };
  private readonly sending = new Set<Promise<unknown>>();

  constructor(private readonly state: State) {}

  /** `busy`: another change is about to follow, so this one may be left out. */
  publish(busy = false): void {
    const brief = this.state.brief();
    const { last } = this;
    if (JSON.stringify(brief) === JSON.stringify(last?.brief)) return;
    const signals = SIGNALS[brief.phase];
    const message = escapeMarkdown(brief.message);
    setCurrentDetails(`**${brief.phase}**: ${message}${signals ? `\n\nSignals: ${signals}.` : ''}`);
    const routine = last?.brief.phase === brief.phase && last.brief.step === brief.step;
    if (busy && routine && Date.now() - last.at < MEMO_EVERY_MS) return;
    this.last = { at: Date.now(), brief };
    upsertMemo({ status: brief });
    const { parent, workflowId: id } = workflowInfo();
    const aborted = this.state.course.abort !== undefined;
    if (parent)
      this.send(
        getExternalWorkflowHandle(parent.workflowId).signal(progressSignal, {
          id,
          status: brief,
          aborted,
        }),
      );
  }

  announce(reason: string, message: string, warning = false): void {
    const options = { retry: { maximumAttempts: 2 }, startToCloseTimeout: '10s' } as const;
    const event = { reason, message, warning };
    this.send(
      activity(`Event ${reason}: ${message}`, options).recordEvent(this.state.kept.target, event),
    );
  }

  async flush(): Promise<void> {
    await Promise.all(this.sending);
  }

  /** News must never hold up or fail the rollout. */
  private send(sending: Promise<unknown>): void {
    const sent: Promise<unknown> = sending
      .catch(() => undefined)
      .then(() => this.sending.delete(sent));
    this.sending.add(sent);
  }
}
