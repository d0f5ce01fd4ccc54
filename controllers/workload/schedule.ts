import type { Action } from '../../core/managed/actions.js';

const REPEAT_AFTER_MS = 1000;
const LONGEST_REPEAT_MS = 600_000;

interface Entry {
  /** Since when every decision has called for the action. */
  since: number;
  done?: { basis?: string; at: number; repeatAfterMs: number };
}

/** Remembers one workload's actions from one decision to the next, and so tells when each is due. */
export class Schedule {
  private entries = new Map<string, Entry>();

  /** Takes a decision's actions. One that it no longer calls for is forgotten. */
  update(actions: Action[], now: number): void {
    const ids = actions.map(idOf);
    this.entries = new Map(ids.map((id) => [id, this.entries.get(id) ?? { since: now }]));
  }

  /** Infinity if the action has been done, and is not to be repeated. */
  dueAt(action: Action): number {
    const { afterMs = 0, notBefore = 0, basis } = action;
    const { since = 0, done } = this.entries.get(idOf(action)) ?? {};
    const repeatAt = done && done.basis === basis ? done.at + done.repeatAfterMs : 0;
    return Math.max(since + afterMs, notBefore, repeatAt);
  }

  /** A write shows in the informers only later, and must not be made again at each reconcile. */
  markDone(action: Action, now: number): void {
    const { basis, repeatAfterMs: first = REPEAT_AFTER_MS } = action;
    const entry = this.entries.get(idOf(action));
    if (!entry) return;
    const last = entry.done?.basis === basis ? entry.done?.repeatAfterMs : undefined;
    const repeatAfterMs = Math.max(first, Math.min((last ?? 0) * 2, LONGEST_REPEAT_MS));
    entry.done = { basis, at: now, repeatAfterMs };
  }
}

function idOf({ kind, needsTemporal = false, afterMs = 0, basis, repeatAfterMs }: Action): string {
  return [kind, needsTemporal, afterMs, repeatAfterMs === Infinity && basis].join();
}
