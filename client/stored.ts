import { isFields } from '../core/api/json.js';
import {
  type Memo,
  PHASES,
  type Status,
  type StatusSummary,
  blankStatus,
  isOrigin,
} from '../core/api/status.js';

// Memos and results are validated, because any program may run a workflow under one of Stayput's
// IDs. The checks are written by hand: loading zod would double the time of `stayput status`.

const COUNTS = ['step', 'steps', 'total', 'updated', 'inPlace', 'recreated'] as const;
const STRINGS = [
  'request',
  'template',
  'fallback',
  'settings',
  'wanted',
  'change',
  'reason',
  'trigger',
  'heldBy',
  'repair',
  'startedBy',
] as const;

/** The memo, without any field that has the wrong type. */
export function readMemo(memo: Record<string, unknown> = {}): Memo {
  const strings = STRINGS.filter((key) => isString(memo[key])).map((key) => [key, memo[key]]);
  const status = readSummary(memo.status);
  const { pods, members, origin, previousRevision, attempt, historyLength } = memo;
  return {
    ...Object.fromEntries(strings),
    ...(status && { status }),
    ...(isListOf(pods, isPod) && { pods }),
    ...(isListOf(members, isMember) && { members }),
    ...(isOrigin(origin) && { origin }),
    ...(typeof previousRevision === 'number' && { previousRevision }),
    ...(typeof attempt === 'number' && { attempt }),
    ...(typeof historyLength === 'number' && { historyLength }),
  } as Memo;
}

/** A workflow's result, if it is a valid status. */
export function readStatus(value: unknown): Status | undefined {
  const summary = readSummary(value);
  if (!summary || !isFields(value)) return undefined;
  const { pods = [], members = [], unconfirmedClaims = [] } = value;
  const isValid =
    isListOf(pods, isPod) && isListOf(members, isMember) && isListOf(unconfirmedClaims, isString);
  return isValid ? ({ ...value, ...summary, pods } as Status) : undefined;
}

function readSummary(value: unknown): StatusSummary | undefined {
  if (!isFields(value) || !isString(value.message)) return undefined;
  const phase = PHASES.find((each) => each === value.phase);
  if (!phase) return undefined;
  const summary: StatusSummary & { pods?: unknown } = blankStatus(phase, value.message);
  delete summary.pods;
  for (const key of COUNTS) {
    const count = value[key];
    if (typeof count === 'number' && Number.isSafeInteger(count) && count > 0) summary[key] = count;
  }
  const notes = Array.isArray(value.notes) ? value.notes.filter(isString) : [];
  const { accepts, waitsUntil, signals, evidence, optionsFrom } = value;
  const optional = {
    accepts: isListOf(accepts, isString) ? accepts : undefined,
    waitsUntil: isString(waitsUntil) ? waitsUntil : undefined,
    signals: isListOf(signals, hasStrings('name', 'time')) ? signals : undefined,
    evidence: isListOf(evidence, isEvidence) ? evidence : undefined,
    optionsFrom:
      isFields(optionsFrom) && Object.values(optionsFrom).every(isString) ? optionsFrom : undefined,
  } as Partial<StatusSummary>;
  return { ...summary, held: value.held === true, notes, ...optional };
}

const isPod = hasStrings('name', 'node', 'state', 'method', 'why');
const isMember = hasStrings('id', 'phase', 'message');

function isEvidence(value: unknown): boolean {
  if (!isFields(value)) return false;
  const { pod, events, log = [] } = value;
  return isString(pod) && isListOf(events, isString) && isListOf(log, isString);
}

function isString(value: unknown): value is string {
  return typeof value === 'string';
}

function hasStrings(...keys: string[]): (value: unknown) => boolean {
  return (value) => isFields(value) && keys.every((key) => isString(value[key]));
}

function isListOf(value: unknown, isItem: (item: unknown) => boolean): boolean {
  return Array.isArray(value) && value.every(isItem);
}
