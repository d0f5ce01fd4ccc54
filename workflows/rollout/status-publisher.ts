import {
  getExternalWorkflowHandle,
  patched,
  setCurrentDetails,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import type { StatusSummary } from '../../core/api/status.js';
import { escapeMarkdown } from '../../core/api/text.js';
import { activity } from '../activities.js';
import { progressSignal } from '../signals.js';
import type { RolloutState } from './state.js';
import { SIGNALS_BY_PHASE, type StatusFacts, type StatusTexts, summaryOf } from './status.js';

const MEMO_EVERY_MS = 1000;

/** Reports a rollout's status to its memo, the Temporal UI, a parent workflow and Kubernetes Events. */
export class StatusPublisher {
  private last?: { at: number; key: string; facts: StatusFacts };
  private readonly sending = new Set<Promise<unknown>>();

  constructor(private readonly state: RolloutState) {}

  /** `busy`: another change is about to follow, so this one may be left out of the memo. */
  publish(busy = false): void {
    const { last } = this;
    const facts = this.state.statusFacts();
    const texts = this.state.statusTexts();
    const key = patched('publish-on-typed-changes')
      ? JSON.stringify(facts)
      : keyOfFirstRelease(facts, texts);
    if (key === last?.key) return;
    const status = summaryOf(facts, texts);
    setCurrentDetails(detailsOf(status));
    const routine = last?.facts.phase === facts.phase && last.facts.step === facts.step;
    if (busy && routine && Date.now() - last.at < MEMO_EVERY_MS) return;
    this.last = { at: Date.now(), key, facts };
    upsertMemo({ status });
    const { parent, workflowId: id } = workflowInfo();
    if (!parent) return;
    const progress = { id, status, aborted: facts.aborted };
    this.send(getExternalWorkflowHandle(parent.workflowId).signal(progressSignal, progress));
  }

  /** Records a Kubernetes Event on the workload. */
  recordEvent(reason: string, message: string, warning = false): void {
    const options = { retry: { maximumAttempts: 2 }, startToCloseTimeout: '10s' } as const;
    const { recordEvent } = activity(`Event ${reason}: ${message}`, options);
    this.send(recordEvent(this.state.target, { reason, message, warning }));
  }

  async flush(): Promise<void> {
    await Promise.all(this.sending);
  }

  /** A report must never hold up or fail the rollout. */
  private send(sending: Promise<unknown>): void {
    const sent: Promise<unknown> = sending
      .catch(() => undefined)
      .then(() => this.sending.delete(sent));
    this.sending.add(sent);
  }
}

function detailsOf({ phase, message }: StatusSummary): string {
  const signals = SIGNALS_BY_PHASE[phase];
  return `**${phase}**: ${escapeMarkdown(message)}${signals ? `\n\nSignals: ${signals}.` : ''}`;
}

/**
 * Release 0.1 wrote the memo whenever the status differed as text. This lists what that text was
 * made of, so that its histories replay however a message is worded now. Do not change it.
 */
function keyOfFirstRelease(facts: StatusFacts, { notes, stall }: StatusTexts): string {
  const { phase, step, steps, total, updated, inPlace, recreated, held, situation } = facts;
  const counts = [step, steps, total, updated, inPlace, recreated];
  const pods = facts.recreatedByKubernetes;
  const message = [
    facts.countsDown,
    situation.kind,
    situation.kind === 'writing' && situation.summary,
    situation.kind === 'waitingForCluster' && situation.why,
    situation.kind === 'stalled' && [stall, situation.aborted],
  ];
  return JSON.stringify([phase, counts, held, message, notes, pods.slice(0, 3), pods.length]);
}
