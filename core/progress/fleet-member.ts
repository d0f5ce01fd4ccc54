import type { SignalName } from '../api/contract.js';
import {
  type MemberStatus,
  PHASES,
  type Status,
  type StatusSummary,
  blankStatus,
} from '../api/status.js';
import { plainText, shorten } from '../api/text.js';

/** What a fleet remembers of one of its workloads. */
export interface SavedMember {
  status: MemberStatus;
  /** It has succeeded, and this revision would undo that. */
  undoTo?: number;
  /** Its last rollout ended badly, and nobody has asked for another yet. */
  failed?: boolean;
  /** Its rollout, if that was open when the fleet was reset. */
  open?: OpenRollout;
}

export interface OpenRollout {
  runId: string;
  /** The signals that the fleet had sent to it, and that Temporal had not delivered. */
  undelivered: { name: SignalName; payload?: unknown }[];
}

/** How a member's rollout has ended: with a status, or else for a cause in words. */
export interface RolloutEnding {
  status?: unknown;
  cause?: string;
}

/** Any client can send the signal `progress` or run a workflow under a member's ID. */
export function isStatusSummary(value: unknown): value is StatusSummary {
  const { phase, message, held, ...rest } = (value ?? {}) as Partial<StatusSummary>;
  const counts = [rest.step, rest.steps, rest.total, rest.updated, rest.inPlace, rest.recreated];
  return (
    PHASES.some((each) => each === phase) &&
    typeof message === 'string' &&
    typeof held === 'boolean' &&
    counts.every(Number.isSafeInteger)
  );
}

export function pendingMember(
  place: Pick<MemberStatus, 'id' | 'wave'>,
  message: string,
  total = 0,
): SavedMember {
  const status = memberStatusOf(place, { ...blankStatus('Progressing', message), total });
  return { status: { ...status, phase: 'Pending' } };
}

/** A member that has a revision to return to is started again only to be undone. */
export function withStatus(member: SavedMember, summary: StatusSummary): SavedMember {
  const isUndoing = member.undoTo !== undefined && summary.phase === 'Progressing';
  const shown = isUndoing ? { ...summary, phase: 'RollingBack' as const } : summary;
  return { ...member, status: memberStatusOf(member.status, shown) };
}

export function afterStart(member: SavedMember): SavedMember {
  return { ...withStatus(member, saying(member, 'Progressing', 'Starting')), failed: false };
}

export function afterEnding(member: SavedMember, { status, cause }: RolloutEnding): SavedMember {
  const { undoTo } = member;
  const ending = isStatusSummary(status)
    ? status
    : saying(member, 'Stalled', `Its rollout ended early${cause ? `: ${cause}` : ''}`);
  const ended = memberStatusOf(member.status, ending);
  if (ending.phase !== 'Succeeded') return { status: ended, undoTo, failed: true };
  if (undoTo !== undefined) return { status: { ...ended, phase: 'RolledBack', message: 'Undone' } };
  return { status: ended, undoTo: (ending as Status).previousRevision };
}

/** The member's last counts, under another phase and message. */
export function saying(
  member: SavedMember,
  phase: Status['phase'],
  message: string,
): StatusSummary {
  return { ...member.status, phase, message, notes: [] };
}

function memberStatusOf(
  { id, wave }: Pick<MemberStatus, 'id' | 'wave'>,
  summary: StatusSummary,
): MemberStatus {
  const { phase, step, steps, total, updated, inPlace, recreated, held } = summary;
  const message = plainText(shorten(summary.message, 400));
  return { id, wave, phase, message, step, steps, total, updated, inPlace, recreated, held };
}
