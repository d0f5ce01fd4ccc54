import pLimit from 'p-limit';
import { latestRun } from '../client/runs.js';
import { lockId, nameOf } from '../core/api/target.js';
import { isSettled } from '../core/guard/next-step.js';
import type { Pod } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { conditionOf, hasGate, isDraining, isLeaving } from '../core/objects/pod.js';
import { selectorQuery } from '../core/objects/selector.js';
import { KEYS } from '../core/stored/keys.js';
import { awaitsRestart, wasClosedBy } from '../core/update/readiness-gate.js';
import { trimPod } from '../kube/informers/trim.js';
import { openGate } from '../kube/pod-writes.js';
import { Watch } from '../kube/watch.js';
import { ReconcileLoops, sleepUnlessAborted } from './reconcile-loops.js';
import { type ClusterContext, type ControllerContext, temporalOf } from './start-workflow.js';
import { type WorkloadWatches, isGated } from './workloads.js';

const CONCURRENT_WRITES = 16;
const RETRY_MS = 2000;

/**
 * Opens the gate of new pods, and of pods that a run left closed when it ended. A gate that someone
 * else has closed is theirs to open. Only the second needs Temporal, and so waits until `connected`.
 */
export function openGates(
  context: ClusterContext & { workloads: WorkloadWatches },
  connected: Promise<ControllerContext>,
): { stop(): void } {
  const { workloads, log } = context;
  const { kube } = context.runtime;
  const loops = new ReconcileLoops(log);
  const watched = new Map<string, { labelSelector: string; pods: Watch<Pod> }>();
  const limit = pLimit(CONCURRENT_WRITES);
  let stopped = false;

  // The write is conditional. After a conflict, the watch delivers the pod's next version.
  const open = async (pods: Watch<Pod>, pod: Pod): Promise<void> => {
    if (stopped || pods.items.get(pod.metadata.uid) !== pod) return;
    try {
      await openGate(kube, pod);
    } catch (error) {
      const { namespace, name } = pod.metadata;
      log.warn(`Cannot open the gate of pod ${namespace}/${name}: ${(error as Error).message}`);
      setTimeout(() => void limit(open, pods, pod), RETRY_MS).unref();
    }
  };

  workloads.subscribe((target, workload) => {
    const key = nameOf(target);
    const id = lockId(context.taskQueue, target);
    // Until a guarded workload's rollout has begun, no hold tells that its old template has the gate.
    const hadGate =
      watched.has(key) && workload && workload.guard && !isSettled(target.kind, workload);
    const wanted = workload && (isGated(workload) || hadGate) && !stopped;
    const labelSelector = wanted ? selectorQuery(workload.spec.selector) : undefined;
    if (watched.get(key)?.labelSelector === labelSelector) return;
    watched.get(key)?.pods.stop();
    watched.get(key)?.pods.items.clear();
    watched.delete(key);
    if (labelSelector === undefined) return;
    const pods: Watch<Pod> = new Watch<Pod>(kube, path('pods', target.namespace), {
      query: { labelSelector },
      trim: trimToGate,
      onChange: (pod, before) => {
        if (pod && isGateUnset(pod)) void limit(open, pods, pod);
        if (pod && wasClosedBy(pod, id) && !(before && wasClosedBy(before, id))) {
          loops.changed(id, async (changed) => openAfterRun(await connected, id, pods, changed));
        }
      },
    });
    pods.ready.catch((error: Error) => {
      if (watched.get(key)?.pods !== pods || stopped) return;
      log.warn(`Cannot watch the pods of ${key}: ${error.message}`);
    });
    watched.set(key, { labelSelector, pods });
  });

  return {
    stop(): void {
      stopped = true;
      loops.stop();
      for (const { pods } of watched.values()) pods.stop();
    },
  };
}

/** Waits until no run is open on the workload, then opens each gate whose pod has restarted. */
async function openAfterRun(
  context: ControllerContext,
  id: string,
  pods: Watch<Pod>,
  changed: AbortSignal,
): Promise<boolean> {
  // The run itself opens most gates within this time, which saves asking Temporal.
  await sleepUnlessAborted(RETRY_MS, changed);
  const closed = pods.values().filter((pod) => wasClosedBy(pod, id));
  if (changed.aborted || closed.length === 0) return false;
  if ((await latestRun(temporalOf(context), id))?.state === 'Running') return true;
  for (const pod of closed) {
    if (!awaitsRestart(pod, Date.now())) await openGate(context.runtime.kube, pod);
  }
  return true;
}

function isGateUnset(pod: Pod): boolean {
  return hasGate(pod.spec) && !conditionOf(pod, KEYS.gate) && !isLeaving(pod);
}

function trimToGate(pod: Pod): Pod {
  const { metadata, spec, status } = pod;
  const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp } = metadata;
  if (isDraining(pod)) return trimPod(pod);
  const conditions = status?.conditions?.filter(({ type }) => type === KEYS.gate);
  return {
    metadata: { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp },
    spec: { containers: [], readinessGates: spec.readinessGates },
    status: { phase: status?.phase, conditions },
  };
}
