import pLimit from 'p-limit';
import type { Chore, Goal, Outlook } from '../../core/goal.js';
import { NO_WRITER } from '../../core/hold.js';
import { KEYS } from '../../core/keys.js';
import type { Pod, Workload } from '../../core/objects.js';
import { recordOf } from '../../core/record.js';
import type { Known } from '../../core/report.js';
import type { Tracker } from '../cluster/tracker.js';
import type { Task } from '../kinds/adapter.js';
import { conditional, holdAnnotation } from '../kinds/edit.js';
import { adapterFor, pathOf } from '../kinds/index.js';
import type { Kube } from '../kube/client.js';
import { isRejection, unless } from '../kube/errors.js';
import { path } from '../kube/paths.js';
import type { Runtime } from '../runtime.js';
import { writeAndDisown } from './field-ownership.js';
import { currentRun, liveView, outlookOf } from './outlook.js';
import { newStamp } from './pod-writes.js';
import { Reservations } from './reservations.js';
import type { View } from './view.js';

/** Makes one write to the workload, if the cluster, listed afresh, still calls for that very one. */
export function doChore(
  runtime: Runtime,
  goal: Goal,
  chore: Chore,
  known: Known,
): Promise<Outlook> {
  return runtime.trackers.use(goal.target, async (tracker) => {
    // Scaling a ReplicaSet comes with every wave, and takes no pod down.
    const routine = chore.name === 'balance' || chore.name === 'unpark';
    await (routine ? tracker.catchUp(goal.versions) : tracker.refresh());
    const view = await liveView(tracker, goal);
    const { next, task } = view;
    const due =
      next.kind === 'chore' && next.basis === chore.basis && next.summary === chore.summary;
    let after = goal;
    let failed: string | undefined;
    try {
      if (due && task && (await perform(runtime.kube, tracker, task)))
        after = { ...goal, blockedSince: undefined };
      if (due && !task) after = await fence(runtime.kube, tracker, goal, view);
    } catch (error) {
      if (!isRejection(error)) throw error;
      failed = `the API server refused this: ${chore.summary}: ${error.message}`;
    }
    const outlook = await outlookOf(runtime, tracker, after, known, await liveView(tracker, after));
    const confirmed = goal.unconfirmed.length > after.unconfirmed.length;
    return { ...outlook, confirmed, ...(failed && { next: { kind: 'failed', why: failed } }) };
  });
}

async function perform(kube: Kube, tracker: Tracker, task: Task): Promise<boolean> {
  const as = Array.isArray(task.body) ? 'json' : 'merge';
  const write = (): Promise<Workload | undefined> =>
    unless([404, 409], kube.request<Workload>(task.method, task.path, task.body, { as }));
  const isWorkload = task.path === pathOf(tracker.target);
  const answer = await (isWorkload ? writeAndDisown(kube, tracker.target, write) : write());
  const version = answer?.metadata.resourceVersion;
  if (task.name === 'takeTurn') await tracker.refreshExtras();
  else if (!version) await tracker.refresh();
  else await tracker.catchUp(isWorkload ? { workload: version } : { revisions: version });
  return answer !== undefined;
}

/**
 * Touches whatever an abandoned attempt could still write. It may be frozen rather than dead, and
 * each of its writes is conditional on a stamp or a version that this changes.
 */
async function fence(
  kube: Kube,
  tracker: Tracker,
  goal: Goal,
  { scene, hold }: View,
): Promise<Goal> {
  if (!scene) return goal;
  const { namespace, kind } = goal.target;
  const listed = new Set(goal.unconfirmed);
  const orderly = hold?.writer === NO_WRITER || hold?.writer === goal.previousRun;
  const suspects = listed.size > 0 || !orderly ? scene.snapshot.pods : [];
  const pods = suspects.filter(({ metadata }) => listed.size === 0 || listed.has(metadata.name));
  const sets =
    adapterFor(kind).revisionResource === 'replicasets' && pods.length > 0
      ? scene.snapshot.revisions
      : [];
  const limit = pLimit(25);
  const touch = <T>(at: string): Promise<T | undefined> =>
    limit(() => unless([404], kube.patch<T>(at, { metadata: { annotations: newStamp() } })));
  await Promise.all(
    sets.map(({ metadata }) => touch(path('replicasets', namespace, metadata.name))),
  );
  const touched = await Promise.all(
    pods.map(({ metadata }) => touch<Pod>(path('pods', namespace, metadata.name))),
  );

  // A place in a disruption budget may have been taken for a patch that was never made.
  const unpatched = touched.filter(
    (pod): pod is Pod =>
      pod !== undefined && !pod.metadata.deletionTimestamp && !recordOf(pod)?.budgets,
  );
  await new Reservations(kube, tracker.budgets.values()).release(unpatched);
  if (listed.size === 0 && hold) {
    const annotations = holdAnnotation({ ...hold, writer: currentRun() });
    const workload = tracker.snapshot()?.workload ?? scene.snapshot.workload;
    const unchanged =
      workload.metadata.annotations?.[KEYS.hold] ===
      scene.snapshot.workload.metadata.annotations?.[KEYS.hold];
    if (unchanged)
      await unless(
        [409],
        kube.patch(pathOf(goal.target), conditional(workload, { annotations }), { as: 'json' }),
      );
  }
  await tracker.refresh();
  return { ...goal, unconfirmed: [] };
}
