import { upsertMemo, workflowInfo } from '@temporalio/workflow';
import type { SignalName } from '../core/api/contract.js';
import { isFields } from '../core/api/json.js';
import { type Memo, type StatusSummary, hasEnded, isOrigin } from '../core/api/status.js';
import { type Subject, isCutId, subjectIn, subjectOfId, titleOf } from '../core/api/subject.js';
import { escapeMarkdown } from '../core/api/text.js';
import {
  describeEvidence,
  describeOrigin,
  describeSender,
  describeSignal,
  describeTime,
} from '../core/progress/describe.js';

/** These may run under any ID, so only the request says what they act on. */
const UNLOCKED_TYPES = ['follow', 'plan', 'inspect', 'pin', 'unpin'];

// Temporal gives each run its own copy of a module's variables.
let requested: Subject | undefined;

/** Remembers what the request is about. If the run's ID was cut, clients read that from the memo. */
export function noteSubject(request: unknown): void {
  const { workflowType, workflowId } = workflowInfo();
  if (!isFields(request)) return;
  requested = subjectIn(
    workflowType === 'fleet' ? { fleet: request.name } : { target: request.target },
  );
  if (!requested || !isCutId(workflowId)) return;
  upsertMemo('fleet' in requested ? { ...requested } : { target: requested });
}

/** What this run acts on. Undefined if it was started under an ID that names nothing. */
export function ownSubject(): Subject | undefined {
  const { workflowType, workflowId, memo } = workflowInfo();
  if (UNLOCKED_TYPES.includes(workflowType)) return requested;
  if (isCutId(workflowId)) return subjectIn(memo);
  // A replay of a stored history has no real task queue, so that is read from the ID too.
  const ownSegments =
    workflowType === 'fleet' ? 2 : ['scale', 'disruption'].includes(workflowType) ? 4 : 3;
  const taskQueue = workflowId.split('/').slice(0, -ownSegments).join('/');
  return subjectOfId(taskQueue, workflowId);
}

/** The details repeat the run's summary, since Temporal drops that when a workflow continues as new. */
export function ownTitle(): string {
  const { workflowType, workflowId } = workflowInfo();
  const subject = ownSubject();
  if (subject && 'fleet' in subject) return titleOf(subject);
  return `${workflowType} ${subject ? titleOf(subject) : workflowId}`;
}

/** Current Details in the Temporal UI, as Markdown. */
export function detailsOf(status: StatusSummary): string {
  const { phase, message, waitsUntil, accepts = [], evidence = [], notes, signals = [] } = status;
  const { change, reason, startedBy, origin }: Memo = workflowInfo().memo ?? {};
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
      isOrigin(origin) && `Started by ${describeOrigin(origin)}`,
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

export function section(title: string, items: (string | false | undefined)[]): string {
  const list = items.flatMap((item) => (item ? `- ${escapeMarkdown(item)}` : []));
  return `**${escapeMarkdown(title)}**\n\n${list.join('\n')}`;
}
