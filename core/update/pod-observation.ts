import type { Pod } from '../objects/objects.js';
import {
  conditionOf,
  hasReadyCondition,
  isListedAsDraining,
  reportsGeneration,
  statusOf,
  statusesOf,
} from '../objects/pod.js';
import { recordOf } from '../stored/pod-record.js';
import { type Tries, triesOf } from './container-retries.js';

/**
 * What one worker has learned from watching a pod, by its own clock. A worker that starts without
 * it only waits longer.
 */
export interface PodObservation {
  ready: boolean;
  /** The IDs of its containers. */
  ids: string;
  /** Those of the running containers that are drained. */
  drained: string[];
  /** When `ready` last changed, or a ready pod's `ids` did. */
  since: number;
  /** By patched container: the first status that showed that the kubelet had seen the patch. */
  acknowledgements: Record<string, { generation: number; id?: string; at: number; since: number }>;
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
  const unchanged = before?.ready === ready && (!ready || before.ids === ids);
  const since = unchanged ? before.since : before ? now : estimateSince(pod, now);
  const acknowledgements: PodObservation['acknowledgements'] = {};
  for (const [name, { generation, at, id: replaced }] of Object.entries(
    recordOf(pod)?.containers ?? {},
  )) {
    const known = before?.acknowledgements[name];
    if (known?.generation === generation && known.at === at) acknowledgements[name] = known;
    else if (reportsGeneration(pod) && (pod.status?.observedGeneration ?? 0) >= generation) {
      // A kubelet reports a dead container before it starts another of the same spec. So if a drained
      // one ran until now, the status that acknowledged the patch showed it, and was denied.
      const wasDenied = replaced !== undefined && before?.drained.includes(replaced);
      const id = wasDenied ? replaced : statusOf(pod, name)?.containerID;
      acknowledgements[name] = { generation, at, id, since: now };
    }
  }
  const drained = statusesOf(pod).flatMap(({ state, containerID: id = '' }) =>
    state?.running && isListedAsDraining(pod, id) ? id : [],
  );
  return { ready, ids, drained, since, acknowledgements, tries: triesOf(before?.tries, pod, now) };
}

function estimateSince(pod: Pod, now: number): number {
  // The node's clock may be wrong, so it must not shorten `minReady` for a pod that is being
  // updated.
  if (recordOf(pod)?.open) return now;
  // Without a probe, Ready does not change when a container is replaced.
  const starts = hasReadyCondition(pod)
    ? statusesOf(pod).map(({ state }) => state?.running?.startedAt)
    : [];
  const times = [conditionOf(pod, 'Ready')?.lastTransitionTime, pod.metadata.creationTimestamp];
  const latest = Math.max(...[...times, ...starts].map((time) => Date.parse(time ?? '') || 0));
  // Timestamps are cut to the second.
  return Math.min(now, latest + 1000);
}
