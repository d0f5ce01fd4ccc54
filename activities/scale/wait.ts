import { cancellationSignal } from '@temporalio/activity';
import type { StatefulSet } from '../../core/objects.js';
import { hasSlot, ordinalIn } from '../../core/ordinals.js';
import { saysReady } from '../../core/pod.js';
import { omissionNote, podsOf } from '../../core/report.js';
import { type Headcount, type Scaling, headcountOf } from '../../core/scaling.js';
import { keyOf } from '../../core/template.js';
import { some } from '../../core/words.js';
import { isMember } from '../cluster/members.js';
import type { Tracker } from '../cluster/tracker.js';
import { NoSuchWorkload } from '../cluster/trackers.js';
import type { Snapshot } from '../kinds/adapter.js';
import { adapterFor, holdOn } from '../kinds/index.js';
import type { Runtime } from '../runtime.js';

export interface Batch {
  replicas: number;
  /** The version of the workload that has them. */
  version: string;
  deadline: number;
  /** What the workflow last heard, and how long a change of it can wait to be told. */
  heard?: string;
  quietMs: number;
}

export interface Progress extends Pick<Headcount, 'pods' | 'updated' | 'failure'> {
  /** Empty when the batch is done. */
  waitingFor: string;
  /** How many pods are waited for. */
  left: number;
  overdue: boolean;
  /** A note, if `pods` is not all of them. */
  omitted?: string[];
}

/** Also how late a pod is seen to have been ready for minReadySeconds. */
const LOOK_AGAIN_MS = 250;

/** Waits until a batch is done, has failed or is overdue, or until there is news of it. */
export function awaitBatch(runtime: Runtime, scaling: Scaling, batch: Batch): Promise<Progress> {
  return runtime.trackers.use(scaling.target, async (tracker) => {
    const signal = cancellationSignal();
    const tellAt = Date.now() + batch.quietMs;
    await tracker.catchUp({ workload: batch.version });
    for (;;) {
      signal.throwIfAborted();
      if (!tracker.live) await tracker.refresh();
      const snapshot = tracker.snapshot();
      // The object is missing for a moment while a rollout replaces it.
      if (!snapshot && Date.now() >= batch.deadline) throw new NoSuchWorkload(scaling.target);
      const progress = snapshot && progressOf(tracker, snapshot, scaling, batch);
      if (progress) {
        const { waitingFor, failure, overdue } = progress;
        const news = Date.now() >= tellAt && waitingFor !== batch.heard;
        if (!waitingFor || failure || overdue || news) return progress;
      }
      await tracker.changed(LOOK_AGAIN_MS, signal);
    }
  });
}

function progressOf(
  tracker: Tracker,
  snapshot: Snapshot,
  scaling: Scaling,
  batch: Batch,
): Progress {
  const { kind, name } = scaling.target;
  const workload = snapshot.workload as StatefulSet;
  const { replicas = 1, minReadySeconds = 0, template } = workload.spec;
  const adapter = adapterFor(kind);
  const aim = { key: keyOf(template), hold: holdOn(kind, workload), vacated: [] };
  const { slots, departing, lagging } = adapter.layout(snapshot, aim);
  const surplus = adapter.stableNames
    ? snapshot.pods.filter(
        (pod) => isMember(pod, workload) && !hasSlot(workload, pod.metadata.name),
      )
    : departing.filter(() => scaling.to < scaling.from);
  const { pods, updated, awaited, failure } = headcountOf(scaling, {
    slots,
    surplus,
    watched: (pod) => ({ ...tracker.seenOf(pod), now: Date.now() }),
    isUp(pod) {
      const { ready, since } = tracker.seenOf(pod);
      return ready && Date.now() >= since + minReadySeconds * 1000;
    },
  });
  // While the controller still counts a pod that has gone, it can still condemn that pod's claims.
  const counted = !adapter.stableNames || (workload.status?.replicas ?? 0) <= replicas;
  // More pods than replicas are a rollout's surge only while one of them is on its way up.
  const excess = slots.length > replicas && slots.every(({ pod }) => pod && saysReady(pod));
  const behind = lagging !== undefined || !counted || excess;
  const listed = podsOf(
    pods.map((pod) => ({
      ...pod,
      ordinal: adapter.stableNames ? ordinalIn(pod.name, name) : undefined,
    })),
  );
  return {
    pods: listed,
    omitted: omissionNote(listed.length, pods.length),
    updated: Math.min(updated, replicas),
    left: awaited.length,
    waitingFor:
      some(awaited, 3, '; ') || (behind ? `the ${kind} controller has not caught up` : ''),
    failure: replicas === batch.replicas ? failure : `someone else set replicas to ${replicas}`,
    overdue: Date.now() >= batch.deadline,
  };
}
