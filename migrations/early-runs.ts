/* The early releases are 0.1.0 and 0.2.0. Their runs recorded a status, and no `Progress`. */
import type { StatusSummary } from '../core/api/status.js';
import {
  type ActivityCall,
  type RunEvent,
  type RunHistory,
  eventsOf,
  isByWorker,
} from '../core/progress/run-history.js';

/** A signal that had an effect. */
export interface CountedSignal {
  name: string;
  payload: { id?: unknown; to?: unknown };
  /** Its place in the events. */
  position: number;
  /** The status before it. */
  before?: StatusSummary;
}

/** An activity's ID was a plain number. */
export function isScheduledByEarlyRelease({ id }: ActivityCall): boolean {
  return /^\d+$/.test(id);
}

/** Whether a worker of an early release ran it, and wrote a status. */
export function isRecordedByEarlyRelease({ events, reset }: RunHistory): boolean {
  // Such a worker knows nothing of the run that a later one has reset, so it began at the first step.
  if (reset && isByWorker(reset)) return false;
  const hasPlainIds = eventsOf(events, 'activity').every(isScheduledByEarlyRelease);
  return hasPlainIds && eventsOf(events, 'memo').some(({ memo }) => memo.status);
}

/**
 * The signals that counted, oldest first. Release 0.1.0 kept no list of them, but both releases
 * added a note such as "advance ignored: pods are moving" for each one that did not.
 */
export function countedSignals(events: RunEvent[], notesAtStart: string[] = []): CountedSignal[] {
  const counted: CountedSignal[] = [];
  const ids = new Set<unknown>();
  let before: StatusSummary | undefined;
  for (const [position, event] of events.entries()) {
    const signal = signalIn(event);
    if (signal && !ids.has(signal.payload.id)) counted.push({ ...signal, position, before });
    if (signal?.payload.id !== undefined) ids.add(signal.payload.id);
    if (event.kind !== 'memo' || !event.memo.status) continue;
    for (const note of addedTo(before?.notes ?? notesAtStart, event.memo.status.notes)) {
      const ignored = counted.findLastIndex(({ name }) => note.startsWith(`${name} ignored`));
      if (ignored >= 0) counted.splice(ignored, 1);
    }
    before = event.memo.status;
  }
  return counted;
}

function signalIn(event: RunEvent): Pick<CountedSignal, 'name' | 'payload'> | undefined {
  const isFromRolloutObject = event.kind === 'activity' && event.type === 'readObjectSignal';
  const isMessage = event.kind === 'signal' || event.kind === 'update';
  const signal = (isFromRolloutObject ? event.result : isMessage && event) as
    { name: string; payload?: object | null } | false | undefined;
  return signal ? { name: signal.name, payload: signal.payload ?? {} } : undefined;
}

function addedTo(earlier: string[], notes: string[]): string[] {
  const added = [...notes];
  for (const note of earlier) {
    if (added.includes(note)) added.splice(added.indexOf(note), 1);
  }
  return added;
}

/** What the activity `replaceStatefulSet` was called until 0.2.0. */
export const EARLY_REPLACE_STATEFULSET = 'reshape';
