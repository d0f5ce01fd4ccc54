import { cancellationSignal } from '@temporalio/activity';
import { listOf } from '../../core/api/text.js';
import { activeHold, holderAdapterOf } from '../../core/holders/index.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { adapterFor } from '../../core/kinds/index.js';
import { isMember } from '../../core/kinds/statefulset.js';
import type { StatefulSet } from '../../core/objects/objects.js';
import { hasSlot, ordinalIn } from '../../core/objects/ordinals.js';
import { hasReadyCondition } from '../../core/objects/pod.js';
import { templateKey } from '../../core/objects/template.js';
import { type BatchProgress, type Scaling, batchProgressOf } from '../../core/planner/scaling.js';
import { omissionNote, podStatusesOf } from '../../core/progress/status-delta.js';
import { findGuardRole } from '../../kube/attachments.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { NoSuchWorkload } from '../../kube/workloads.js';
import type { Runtime } from '../runtime.js';

export interface Batch {
  replicas: number;
  /** The workload's resourceVersion after `replicas` was written. */
  version: string;
  deadline: number;
  /** The `waitingFor` that the workflow got from the last call. */
  heard?: string;
  /** A change of `waitingFor` alone is not reported sooner than this, to keep the history short. */
  quietMs: number;
}

export interface Progress extends Pick<BatchProgress, 'pods' | 'updated' | 'failure'> {
  /** Empty when the batch is done. */
  waitingFor: string;
  /** How many pods are waited for. */
  left: number;
  overdue: boolean;
  /** A note for the status, if `pods` had to be cut short. */
  omitted?: string[];
}

/** No watch event says that a pod has been ready for minReadySeconds, so this is polled. */
const POLL_MS = 250;

/**
 * Waits until a batch is done, has failed or is overdue, or until what it waits for has changed.
 */
export function awaitBatch(runtime: Runtime, scaling: Scaling, batch: Batch): Promise<Progress> {
  return runtime.informers.use(scaling.target, async (informer) => {
    const signal = cancellationSignal();
    const reportAt = Date.now() + batch.quietMs;
    // The guard may keep the controller from writing the status, so the informer must know whether
    // the workload is guarded before progress is read.
    const guard = await findGuardRole(runtime.kube, scaling.target);
    await informer.catchUp({ workload: batch.version, guard: guard?.metadata.resourceVersion });
    for (;;) {
      signal.throwIfAborted();
      if (!informer.live) await informer.refresh();
      const cluster = informer.cluster();
      // The object is missing for a moment while a rollout replaces it.
      if (!cluster && Date.now() >= batch.deadline) throw new NoSuchWorkload(scaling.target);
      const progress = cluster && progressOf(informer, cluster, scaling, batch);
      if (progress) {
        const { waitingFor, failure, overdue } = progress;
        const hasChanged = Date.now() >= reportAt && waitingFor !== batch.heard;
        if (!waitingFor || failure || overdue || hasChanged) return progress;
      }
      await informer.changed(POLL_MS, signal);
    }
  });
}

function progressOf(
  informer: WorkloadInformer,
  cluster: ClusterState,
  scaling: Scaling,
  batch: Batch,
): Progress {
  const { kind, name } = scaling.target;
  const workload = cluster.workload as StatefulSet;
  const { replicas = 1, minReadySeconds = 0, template } = workload.spec;
  const adapter = adapterFor(kind);
  const aim = { key: templateKey(template), hold: activeHold(kind, cluster), vacated: [] };
  const { slots, departing, controllerLag, surges } = holderAdapterOf(kind, cluster).layout(
    cluster,
    aim,
  );
  const surplus = adapter.stableNames
    ? cluster.pods.filter((pod) => isMember(pod, workload) && !hasSlot(workload, pod.metadata.name))
    : departing.filter(() => scaling.to < scaling.from);
  const { pods, updated, awaited, failure } = batchProgressOf(scaling, {
    slots,
    surplus,
    restartsOf: (pod) => ({ ...informer.observationOf(pod), now: Date.now() }),
    isUp(pod) {
      const { ready, since } = informer.observationOf(pod);
      return ready && Date.now() >= since + minReadySeconds * 1000;
    },
  });
  // Until the status stops counting a removed pod, the controller may still mark that pod's claims
  // for deletion, so the batch is not done.
  const statusIsCurrent = !adapter.stableNames || (workload.status?.replicas ?? 0) <= replicas;
  // A rollout's surge keeps pods beyond the replicas for as long as it lasts.
  const excess =
    !surges && slots.length > replicas && slots.every(({ pod }) => pod && hasReadyCondition(pod));
  const behind = controllerLag !== undefined || !statusIsCurrent || excess;
  const listed = podStatusesOf(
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
      listOf(awaited, 3, '; ') || (behind ? `the ${kind} controller has not caught up` : ''),
    failure: replicas === batch.replicas ? failure : `someone else set replicas to ${replicas}`,
    overdue: Date.now() >= batch.deadline,
  };
}
