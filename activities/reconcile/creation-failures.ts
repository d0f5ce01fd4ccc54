import { shorten } from '../../core/api/text.js';
import { path } from '../../core/objects/paths.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';

/** A pod is normally missing for less than this between its deletion and its creation. */
const FIRST_READ_MS = 1000;
const MAX_INTERVAL_MS = 60_000;

interface Absence {
  since: number;
  nextRead: number;
  reason?: string;
}

interface Event {
  involvedObject: { uid?: string };
  message?: string;
  lastTimestamp?: string;
}

const absences = new WeakMap<WorkloadInformer, Absence>();

export function creationFailureOf(informer: WorkloadInformer): string | undefined {
  return absences.get(informer)?.reason;
}

export function nextEventsReadAt(informer: WorkloadInformer): number {
  return absences.get(informer)?.nextRead ?? Infinity;
}

/**
 * A StatefulSet or DaemonSet tells only in Events why it cannot create a pod. They are read at
 * growing intervals while a pod is missing. True if that brought a new reason.
 */
export async function lookUpCreationFailure(
  kube: Kube,
  informer: WorkloadInformer,
  { input: { cluster, layout, now } }: PlannerOutput,
): Promise<boolean> {
  const isMissing = layout.slots.some(({ pod, leaving }) => !pod && !leaving);
  const absence = absences.get(informer) ?? { since: now, nextRead: now + FIRST_READ_MS };
  if (isMissing) absences.set(informer, absence);
  else absences.delete(informer);
  if (!isMissing || now < absence.nextRead) return false;

  absence.nextRead = now + Math.min(now - absence.since, MAX_INTERVAL_MS);
  const { namespace, uid } = cluster.workload.metadata;
  const fieldSelector = 'reason=FailedCreate';
  const events = await unless(
    [403],
    kube.listShared<Event>(path('events', namespace), { fieldSelector }),
  );
  const created = cluster.pods.map(({ metadata }) => metadata.creationTimestamp).sort();
  const latest = (events ?? [])
    .filter(({ involvedObject }) => involvedObject.uid === uid)
    .filter(({ lastTimestamp = '' }) => lastTimestamp >= (created.at(-1) ?? ''))
    .sort((a, b) => (a.lastTimestamp ?? '').localeCompare(b.lastTimestamp ?? ''))
    .at(-1);
  const before = absence.reason;
  absence.reason = latest?.message && shorten(latest.message, 400);
  return absence.reason !== before;
}
