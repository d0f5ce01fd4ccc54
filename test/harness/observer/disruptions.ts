import { isDeepStrictEqual } from 'node:util';
import type { Entry } from '../../../sandbox/index.js';
import type { Evidence, Sample } from './evidence.js';

export const isRemoval = ({ type }: Entry) => type === 'deleting' || type === 'gone';

export const isRestart = ({ type, restarts = [] }: Entry) =>
  type === 'patched' && restarts.length > 0;

/** A name that stays when the pod is recreated: its own, or its node's in a DaemonSet. */
export function slotOf({ kind }: Evidence, { pod, node }: Entry): string {
  return kind === 'DaemonSet' ? (node ?? pod) : pod;
}

/** The workload as it was when that write was made. */
export function sampleAt({ samples }: Evidence, { resourceVersion }: Entry): Sample | undefined {
  return (
    samples.findLast((sample) => Number(sample.resourceVersion) < Number(resourceVersion)) ??
    samples[0]
  );
}

/** Everything since the mark is Stayput's doing, but for the test's deletions and scaling. */
export function isBlamed(evidence: Evidence, entry: Entry): boolean {
  if (entry.sequence <= evidence.since) return false;
  if (!isRemoval(entry)) return true;
  const sample = sampleAt(evidence, entry);
  const ordinal = Number(entry.pod.split('-').at(-1));
  const scaledAway =
    evidence.kind === 'StatefulSet' && sample && ordinal >= sample.firstOrdinal + sample.replicas;
  return !scaledAway && !evidence.excused.has(entry.uid);
}

/** The blamed entries that pass a test, which is also shown the pod's earlier entries. */
function select(evidence: Evidence, test: (entry: Entry, earlier: Entry[]) => boolean): Entry[] {
  const histories = new Map<string, Entry[]>();
  return evidence.entries.filter((entry) => {
    const earlier = histories.get(entry.uid) ?? [];
    const passes = isBlamed(evidence, entry) && !earlier.some(isRemoval) && test(entry, earlier);
    histories.set(entry.uid, earlier);
    earlier.push(entry);
    return passes;
  });
}

function slots(evidence: Evidence, entries: Entry[]): string[] {
  return [...new Set(entries.map((entry) => slotOf(evidence, entry)))];
}

/** Removing a pod that has never run disrupts nothing. */
export function disruptingWrites(evidence: Evidence): Entry[] {
  return select(
    evidence,
    (entry, earlier) =>
      isRestart(entry) || (isRemoval(entry) && earlier.some(({ type }) => type === 'started')),
  );
}

export function disruptions(evidence: Evidence): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const write of disruptingWrites(evidence)) {
    const slot = slotOf(evidence, write);
    counts[slot] = (counts[slot] ?? 0) + 1;
  }
  return counts;
}

export function restarted(evidence: Evidence): string[] {
  const replacesImage = (entry: Entry, earlier: Entry[]) => {
    const last = earlier.findLast(
      ({ type, container }) => type === 'started' && container === entry.container,
    );
    return (
      entry.type === 'started' && (last ? last.image !== entry.image : earlier.some(isRestart))
    );
  };
  const entries = select(
    evidence,
    (entry, earlier) =>
      isRemoval(entry) || entry.type === 'stopping' || replacesImage(entry, earlier),
  );
  return slots(evidence, entries);
}

/** The pod's earlier labels, with the mark by which Stayput says that it has not been updated. */
function labelsAfterMark({ labels }: Entry, earlier: Entry[]): Entry['labels'] {
  const mark = { 'controller-revision-hash': 'outdated' };
  const isMarked = labels?.['controller-revision-hash'] === mark['controller-revision-hash'];
  return isMarked ? { ...earlier.at(-1)?.labels, ...mark } : earlier.at(-1)?.labels;
}

export function updated(evidence: Evidence): string[] {
  const relabels = (entry: Entry, earlier: Entry[]) =>
    entry.type === 'patched' && !isDeepStrictEqual(entry.labels, labelsAfterMark(entry, earlier));
  const entries = select(
    evidence,
    (entry, earlier) => isRemoval(entry) || isRestart(entry) || relabels(entry, earlier),
  );
  return slots(evidence, entries);
}
