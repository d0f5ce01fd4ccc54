import pLimit from 'p-limit';
import type { ApiRequest } from '../../core/kinds/adapter.js';
import { adapterFor, pathOf } from '../../core/kinds/index.js';
import { conditionalPatch, holdAnnotation } from '../../core/kinds/object-edit.js';
import type { Pod, Workload } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import type { View } from '../../core/planner/plan.js';
import type {
  DesiredState,
  ReconcileResult,
  WorkloadAction,
} from '../../core/progress/desired-state.js';
import type { StatusDigest } from '../../core/progress/status-delta.js';
import { NO_WRITER } from '../../core/stored/hold.js';
import { KEYS } from '../../core/stored/keys.js';
import { recordOf } from '../../core/stored/pod-record.js';
import type { Kube } from '../../kube/client.js';
import { isRejection, unless } from '../../kube/errors.js';
import { writeAndDisown } from '../../kube/field-ownership.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { newFencingToken } from '../../kube/pod-writes.js';
import type { Runtime } from '../runtime.js';
import { currentRun, livePlan, resultOf } from './observe.js';
import { Reservations } from './reservations.js';

/** Makes one write to the workload, if the cluster, listed afresh, still calls for that very one. */
export function applyWorkloadAction(
  runtime: Runtime,
  desired: DesiredState,
  chore: WorkloadAction,
  known: StatusDigest,
): Promise<ReconcileResult> {
  return runtime.informers.use(desired.target, async (informer) => {
    // Scaling a ReplicaSet comes with every wave, and takes no pod down.
    const routine = chore.name === 'balance' || chore.name === 'unpark';
    await (routine ? informer.catchUp(desired.versions) : informer.refresh());
    const view = await livePlan(informer, desired);
    const { next, request } = view;
    const due =
      next.kind === 'chore' && next.basis === chore.basis && next.summary === chore.summary;
    let after = desired;
    let failed: string | undefined;
    try {
      if (due && request && (await perform(runtime.kube, informer, request)))
        after = { ...desired, blockedSince: undefined };
      if (due && !request) after = await fence(runtime.kube, informer, desired, view);
    } catch (error) {
      if (!isRejection(error)) throw error;
      failed = `the API server refused this: ${chore.summary}: ${error.message}`;
    }
    const outlook = await resultOf(
      runtime,
      informer,
      after,
      known,
      await livePlan(informer, after),
    );
    const confirmed = desired.unconfirmed.length > after.unconfirmed.length;
    return { ...outlook, confirmed, ...(failed && { next: { kind: 'failed', why: failed } }) };
  });
}

async function perform(
  kube: Kube,
  informer: WorkloadInformer,
  request: ApiRequest,
): Promise<boolean> {
  const as = Array.isArray(request.body) ? 'json' : 'merge';
  const write = (): Promise<Workload | undefined> =>
    unless([404, 409], kube.request<Workload>(request.method, request.path, request.body, { as }));
  const isWorkload = request.path === pathOf(informer.target);
  const answer = await (isWorkload ? writeAndDisown(kube, informer.target, write) : write());
  const version = answer?.metadata.resourceVersion;
  if (request.name === 'takeTurn') await informer.refreshExtras();
  else if (!version) await informer.refresh();
  else await informer.catchUp(isWorkload ? { workload: version } : { revisions: version });
  return answer !== undefined;
}

/**
 * Touches whatever an abandoned attempt could still write. It may be frozen rather than dead, and
 * each of its writes is conditional on a stamp or a version that this changes.
 */
async function fence(
  kube: Kube,
  informer: WorkloadInformer,
  desired: DesiredState,
  { scene, hold }: View,
): Promise<DesiredState> {
  if (!scene) return desired;
  const { namespace, kind } = desired.target;
  const listed = new Set(desired.unconfirmed);
  const orderly = hold?.writer === NO_WRITER || hold?.writer === desired.previousRun;
  const suspects = listed.size > 0 || !orderly ? scene.cluster.pods : [];
  const pods = suspects.filter(({ metadata }) => listed.size === 0 || listed.has(metadata.name));
  const sets =
    adapterFor(kind).revisionResource === 'replicasets' && pods.length > 0
      ? scene.cluster.revisions
      : [];
  const limit = pLimit(25);
  const touch = <T>(at: string): Promise<T | undefined> =>
    limit(() => unless([404], kube.patch<T>(at, { metadata: { annotations: newFencingToken() } })));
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
  await new Reservations(kube, informer.budgets.values()).release(unpatched);
  if (listed.size === 0 && hold) {
    const annotations = holdAnnotation({ ...hold, writer: currentRun() });
    const workload = informer.cluster()?.workload ?? scene.cluster.workload;
    const unchanged =
      workload.metadata.annotations?.[KEYS.hold] ===
      scene.cluster.workload.metadata.annotations?.[KEYS.hold];
    if (unchanged)
      await unless(
        [409],
        kube.patch(pathOf(desired.target), conditionalPatch(workload, { annotations }), {
          as: 'json',
        }),
      );
  }
  await informer.refresh();
  return { ...desired, unconfirmed: [] };
}
