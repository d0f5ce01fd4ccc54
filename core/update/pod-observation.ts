import type { Pod } from '../kube/objects.js';
import {
  conditionOf,
  hasReadyCondition,
  reportsGeneration,
  statusOf,
  statusesOf,
} from '../kube/pod.js';
import { recordOf } from '../stored/pod-record.js';
import { type Tries, triesOf } from './container-retries.js';

/** What watching a pod has taught one worker, by its own clock. Losing it only costs time. */
export interface PodObservation {
  ready: boolean;
  /** The IDs of its containers. */
  ids: string;
  /** When `ready` last changed, or a ready pod's `ids` did. */
  since: number;
  /** Per replaced container: the first status in which the node had seen the patch. */
  witnesses: Record<string, { generation: number; id?: string; at: number; since: number }>;
  tries: Record<string, Tries>;
}

export function observePod(
  before: PodObservation | undefined,
  pod: Pod,
  now: number,
): PodObservation {
  const ready = hasReadyCondition(pod);
  const ids = statusesOf(pod)
    .map(({ containerID }) => containerID)
    .join();
  const steady = before?.ready === ready && (!ready || before.ids === ids);
  const since = steady ? before.since : before ? now : sinceAtFirstSight(pod, now);
  const witnesses: PodObservation['witnesses'] = {};
  for (const [name, { generation, at }] of Object.entries(recordOf(pod)?.containers ?? {})) {
    const known = before?.witnesses[name];
    if (known?.generation === generation && known.at === at) witnesses[name] = known;
    else if (reportsGeneration(pod) && (pod.status?.observedGeneration ?? 0) >= generation) {
      witnesses[name] = { generation, at, id: statusOf(pod, name)?.containerID, since: now };
    }
  }
  return { ready, ids, since, witnesses, tries: triesOf(before?.tries, pod, now) };
}

function sinceAtFirstSight(pod: Pod, now: number): number {
  // A node's clock is not trusted for a pod that is still being judged.
  if (recordOf(pod)?.open) return now;
  // Without a probe, Ready does not move when a container is replaced.
  const starts = hasReadyCondition(pod)
    ? statusesOf(pod).map(({ state }) => state?.running?.startedAt)
    : [];
  const times = [conditionOf(pod, 'Ready')?.lastTransitionTime, pod.metadata.creationTimestamp];
  const latest = Math.max(...[...times, ...starts].map((time) => Date.parse(time ?? '') || 0));
  // Timestamps are cut to the second.
  return Math.min(now, latest + 1000);
}
