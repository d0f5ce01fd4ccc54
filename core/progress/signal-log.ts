import type { IgnoredSignals, SignalName, Signature } from '../api/contract.js';
import { fingerprint } from '../api/fingerprint.js';
import { isFields } from '../api/json.js';
import type { SignalRecord } from '../api/status.js';
import { oneLine, plainText, shorten } from '../api/text.js';

const MOST_RECORDS = 30;
const MOST_IDS = 2000;
const LONGEST = { by: 300, reason: 1024, id: 128 };

export interface SavedSignals {
  latest: SignalRecord[];
  /** The fingerprint of each ID that has been used, with that of its signal where that is known. */
  ids: [id: string, signal?: string][];
  ignored?: IgnoredSignals;
}

export interface ReceivedSignal {
  name: SignalName;
  signature: Signature;
  /** The payload without its signature. */
  rest: unknown;
}

/** A payload of any shape will do, since an `abort` must never fail on its wording. */
export function readSignal(name: SignalName, payload: unknown): ReceivedSignal {
  if (!isFields(payload)) return { name, signature: {}, rest: payload };
  const rest = { ...payload };
  const signature: Signature = {};
  for (const key of ['by', 'reason', 'id'] as const) {
    const value = rest[key];
    if (typeof value !== 'string') continue;
    delete rest[key];
    signature[key] = shorten(oneLine(value), LONGEST[key]) || undefined;
  }
  return { name, signature, rest };
}

/** Who has sent which signal to a run, and whether it counted. */
export class SignalLog {
  constructor(readonly saved: SavedSignals = { latest: [], ids: [] }) {}

  /** Undefined while there is none, so that a status leaves the field out. */
  get latest(): SignalRecord[] | undefined {
    return this.saved.latest.length > 0 ? [...this.saved.latest] : undefined;
  }

  get ignored(): IgnoredSignals {
    return this.saved.ignored ?? {};
  }

  /** Takes over what is known of an earlier run: its records, and the fingerprints of its IDs. */
  restore(records: SignalRecord[], ids: string[]): void {
    const { saved } = this;
    const known = new Set(saved.ids.map(([id]) => id));
    const recorded = records.flatMap(({ id }) => (id === undefined ? [] : fingerprint(id)));
    for (const id of new Set([...ids, ...recorded])) if (!known.has(id)) saved.ids.push([id]);
    if (records.length > 0) saved.latest = [...records];
  }

  hasSeenId(signal: ReceivedSignal): boolean {
    return this.firstUseOf(signal) !== undefined;
  }

  /** The answer that this very signal got before, if its sender is only trying again. */
  answerTo(signal: ReceivedSignal): SignalRecord | undefined {
    const use = this.firstUseOf(signal);
    if (!use || (use[1] && use[1] !== fingerprint(signal))) return undefined;
    const { name, signature } = signal;
    return this.saved.latest.find((each) => each.id === signature.id && each.name === name);
  }

  add(
    signal: ReceivedSignal,
    outcome: Pick<SignalRecord, 'time' | 'why' | 'verified' | 'step'>,
  ): SignalRecord {
    const { saved } = this;
    const { name, signature } = signal;
    const record = { name, ...signature, ...outcome, counted: outcome.why === undefined };
    if (signature.id !== undefined && !this.hasSeenId(signal)) {
      saved.ids.push([fingerprint(signature.id), fingerprint(signal)]);
      saved.ids = saved.ids.slice(-MOST_IDS);
    }
    // A flood of ignored signals must not push out an approval.
    if (saved.latest.length >= MOST_RECORDS) {
      const ignored = saved.latest.findIndex(({ counted }) => !counted);
      saved.latest.splice(Math.max(0, ignored), 1);
    }
    saved.latest.push(record);
    if (outcome.why !== undefined) this.countIgnored(name, outcome.why);
    return record;
  }

  private countIgnored(name: SignalName, why: string): void {
    const total = Object.values(this.ignored).reduce((sum, { count }) => sum + count, 1);
    const soFar = total > 1 ? ` (${total} ignored so far)` : '';
    const count = (this.ignored[name]?.count ?? 0) + 1;
    const note = plainText(`${name} ignored: ${why}${soFar}`);
    this.saved.ignored = { ...this.ignored, [name]: { count, note } };
  }

  private firstUseOf({ signature: { id } }: ReceivedSignal): SavedSignals['ids'][0] | undefined {
    if (id === undefined) return undefined;
    const wanted = fingerprint(id);
    return this.saved.ids.find(([used]) => used === wanted);
  }
}
