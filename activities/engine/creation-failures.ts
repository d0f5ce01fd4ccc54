import { shorten } from '../../core/words.js';
import type { Tracker } from '../cluster/tracker.js';
import type { Scene } from '../kinds/adapter.js';
import type { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { path } from '../kube/paths.js';

/** A pod is normally missing for less than this between its deletion and its creation. */
const FIRST_LOOK_MS = 1000;
const LONGEST_GAP_MS = 60_000;

interface Absence {
  since: number;
  nextLook: number;
  reason?: string;
}

interface Event {
  message?: string;
  lastTimestamp?: string;
}

const absences = new WeakMap<Tracker, Absence>();

export function creationFailureOf(tracker: Tracker): string | undefined {
  return absences.get(tracker)?.reason;
}

export function nextLookAtEvents(tracker: Tracker): number {
  return absences.get(tracker)?.nextLook ?? Infinity;
}

/**
 * A StatefulSet or DaemonSet tells only in Events why it cannot create a pod. They are read ever
 * less often while a pod is missing. True if that brought a new reason.
 */
export async function lookUpCreationFailure(
  kube: Kube,
  tracker: Tracker,
  { snapshot, context: { world, now } }: Scene,
): Promise<boolean> {
  const isMissing = world.slots.some(({ pod, leaving }) => !pod && !leaving);
  const absence = absences.get(tracker) ?? { since: now, nextLook: now + FIRST_LOOK_MS };
  if (isMissing) absences.set(tracker, absence);
  else absences.delete(tracker);
  if (!isMissing || now < absence.nextLook) return false;

  absence.nextLook = now + Math.min(now - absence.since, LONGEST_GAP_MS);
  const { namespace, uid } = snapshot.workload.metadata;
  const fieldSelector = `involvedObject.uid=${uid},reason=FailedCreate`;
  const events = await unless(
    [403],
    kube.list<Event>(path('events', namespace), { fieldSelector }),
  );
  const created = snapshot.pods.map(({ metadata }) => metadata.creationTimestamp).sort();
  const latest = (events ?? [])
    .filter(({ lastTimestamp = '' }) => lastTimestamp >= (created.at(-1) ?? ''))
    .sort((a, b) => (a.lastTimestamp ?? '').localeCompare(b.lastTimestamp ?? ''))
    .at(-1);
  const before = absence.reason;
  absence.reason = latest?.message && shorten(latest.message, 400);
  return absence.reason !== before;
}
