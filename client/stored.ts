import { isFields } from '../core/api/json.js';
import {
  type Memo,
  PHASES,
  type Status,
  type StatusSummary,
  blankStatus,
} from '../core/api/status.js';

// Whoever starts a workflow writes its memo, and any program may run under one of Stayput's IDs.
// These checks use no schema, since loading the library would double the time of a status.

const COUNTS = ['step', 'steps', 'total', 'updated', 'inPlace', 'recreated'] as const;
const TEXTS = ['request', 'template', 'fallback', 'change', 'reason', 'trigger'] as const;

/** The memo without the fields that are not what they should be. */
export function readMemo(memo: Record<string, unknown> = {}): Memo {
  const texts = TEXTS.filter((key) => isText(memo[key])).map((key) => [key, memo[key]]);
  const status = readBrief(memo.status);
  return { ...Object.fromEntries(texts), ...(status && { status }) } as Memo;
}

/** A workflow's result or answer, if it is a status. */
export function readStatus(value: unknown): Status | undefined {
  const brief = readBrief(value);
  if (!brief || !isFields(value)) return undefined;
  const { pods = [], members = [], unconfirmedClaims = [] } = value;
  const isWhole =
    isListOf(pods, hasTexts('name', 'state', 'method')) &&
    isListOf(members, hasTexts('id', 'phase', 'message')) &&
    isListOf(unconfirmedClaims, isText);
  return isWhole ? ({ ...value, ...brief, pods } as Status) : undefined;
}

function readBrief(value: unknown): StatusSummary | undefined {
  if (!isFields(value) || !isText(value.message)) return undefined;
  const phase = PHASES.find((each) => each === value.phase);
  if (!phase) return undefined;
  const brief: StatusSummary & { pods?: unknown } = blankStatus(phase, value.message);
  delete brief.pods;
  for (const key of COUNTS) {
    const count = value[key];
    if (typeof count === 'number' && Number.isSafeInteger(count) && count > 0) brief[key] = count;
  }
  const notes = Array.isArray(value.notes) ? value.notes.filter(isText) : [];
  return { ...brief, held: value.held === true, notes };
}

function isText(value: unknown): value is string {
  return typeof value === 'string';
}

function hasTexts(...keys: string[]): (value: unknown) => boolean {
  return (value) => isFields(value) && keys.every((key) => isText(value[key]));
}

function isListOf(value: unknown, isItem: (item: unknown) => boolean): boolean {
  return Array.isArray(value) && value.every(isItem);
}
