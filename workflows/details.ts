import { upsertMemo, workflowInfo } from '@temporalio/workflow';
import type { SignalName } from '../core/api/contract.js';
import { isFields } from '../core/api/json.js';
import { type Memo, type StatusSummary, hasEnded } from '../core/api/status.js';
import { type Subject, isCutId, subjectIn, subjectOfId, titleOf } from '../core/api/subject.js';
import { escapeMarkdown } from '../core/api/text.js';
import {
  describeEvidence,
  describeSender,
  describeSignal,
  describeTime,
} from '../core/progress/describe.js';

/** An ID that was cut does not say what the run acts on, so the memo must, whoever started the run. */
export function noteSubject(request: unknown): void {
  const { workflowType, workflowId } = workflowInfo();
  if (!isCutId(workflowId) || !isFields(request)) return;
  const subject = subjectIn(
    workflowType === 'fleet' ? { fleet: request.name } : { target: request.target },
  );
  if (subject) upsertMemo('fleet' in subject ? { ...subject } : { target: subject });
}

/** What this run acts on. Undefined if it was started under an ID that names nothing. */
export function ownSubject(): Subject | undefined {
  const { workflowType, workflowId, memo } = workflowInfo();
  if (isCutId(workflowId)) return subjectIn(memo);
  // A replay of a stored history has no real task queue, so that is read from the ID too.
  const ownSegments = workflowType === 'fleet' ? 2 : workflowType === 'scale' ? 4 : 3;
  const taskQueue = workflowId.split('/').slice(0, -ownSegments).join('/');
  return subjectOfId(taskQueue, workflowId);
}

/** The run's summary once more, since Temporal drops that when a workflow continues as new. */
function ownTitle(): string {
  const { workflowType, workflowId } = workflowInfo();
  const subject = ownSubject();
  if (subject && 'fleet' in subject) return titleOf(subject);
  return `${workflowType} ${subject ? titleOf(subject) : workflowId}`;
}

/** Current Details in the Temporal UI, as Markdown. */
export function detailsOf(status: StatusSummary): string {
  const { phase, message, waitsUntil, accepts = [], evidence = [], notes, signals = [] } = status;
  const { change, reason, startedBy }: Memo = workflowInfo().memo ?? {};
  const offers = accepts.map((name) => `\`${name}\` ${effectOf(name, status)}`);
  const whileOpen = [
    `**${phase}**: ${escapeMarkdown(message)}`,
    waitsUntil && `It goes on by itself at ${describeTime(waitsUntil)}.`,
    offers.length > 0 && `Signals that count now: ${offers.join(', ')}.`,
    // A workflow never learns that it was terminated, and so cannot take this back.
    !hasEnded(phase) &&
      'This holds only while the run is Running. If it was terminated, the workload may still be held: see `stayput status`.',
  ];
  const lasting = [
    section(ownTitle(), [
      change && `Change: ${change}`,
      reason && `Reason: ${reason}`,
      startedBy && `Started by ${describeSender({ by: startedBy, verified: false })}`,
    ]),
    evidence.length > 0 && section('Evidence', evidence.flatMap(describeEvidence)),
    signals.length > 0 &&
      section(
        'Signals received',
        signals.map((record) => `${describeTime(record.time)}: ${describeSignal(record)}`),
      ),
    notes.length > 0 && section('Warnings and notes', notes),
  ];
  return [...whileOpen, ...lasting].filter(Boolean).join('\n\n');
}

function effectOf(name: SignalName, { phase }: StatusSummary): string {
  if (name === 'advance' && phase === 'Stalled') return 'to try again';
  if (name === 'pause') return 'to start no more pods';
  if (name !== 'abort') return 'to go on';
  return ['rollout', 'fleet'].includes(workflowInfo().workflowType) ? 'to roll back' : 'to stop';
}

function section(title: string, items: (string | undefined)[]): string {
  const list = items.flatMap((item) => (item ? `- ${escapeMarkdown(item)}` : []));
  return `**${escapeMarkdown(title)}**\n\n${list.join('\n')}`;
}
