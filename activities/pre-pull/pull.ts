import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationSignal } from '@temporalio/activity';
import pLimit from 'p-limit';
import { formatDuration } from '../../core/api/duration.js';
import { listOf } from '../../core/api/text.js';
import {
  type PullOrder,
  isPullPod,
  nodesToPullOn,
  pullPod,
  pullStateOf,
} from '../../core/nodes/pre-pull.js';
import type { Pod, Workload } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { hasCode, isRejection, unless } from '../../kube/errors.js';
import { NoSuchWorkload } from '../../kube/workloads.js';
import type { Runtime } from '../runtime.js';
import { removePullPod } from './clean-up.js';

/** Limits the load on the registry, and the use of the namespace's pod quota. */
const NODES_AT_ONCE = 10;
const LONGEST_POLL_MS = 2000;

/** Pulls images on the nodes of a workload's pods, and returns why that failed, if it did. */
export async function pullImages(runtime: Runtime, order: PullOrder): Promise<string | undefined> {
  const { target, skip } = order;
  return runtime.informers.use(target, async (informer) => {
    const cluster = informer.cluster();
    if (!cluster) throw new NoSuchWorkload(target);
    const { workload, pods, nodes } = cluster;
    const cancelled = cancellationSignal();
    let failure: string | undefined;
    let hasThrown = false;
    const pull = async (node: string): Promise<void> => {
      const isStillNeeded = (): boolean =>
        !failure && !hasThrown && !cancelled.aborted && nodes.get(node)?.ready === true;
      try {
        const why = await pullOn(runtime.kube, order, workload, node, isStillNeeded);
        failure ??= why && `node ${node} ${why}`;
      } catch (error) {
        hasThrown = true;
        throw error;
      }
    };
    const limit = pLimit(NODES_AT_ONCE);
    // Waits for every node even after a failure, so that no pod is created after the cleanup.
    const pulls = nodesToPullOn(pods, nodes, skip).map((node) => limit(pull, node));
    await Promise.allSettled(pulls);
    cancelled.throwIfAborted();
    if (!failure) await Promise.all(pulls);
    return failure;
  });
}

async function pullOn(
  kube: Kube,
  order: PullOrder,
  workload: Workload,
  node: string,
  isStillNeeded: () => boolean,
): Promise<string | undefined> {
  const deadline = Date.now() + order.timeoutMs;
  const { namespace } = order.target;
  const pullPodPath = path('pods', namespace, pullPod(order, workload, node).metadata.name);
  const create = (withAppResources: boolean): Promise<Pod | undefined> =>
    unless(
      [409],
      kube.create(path('pods', namespace), pullPod(order, workload, node, withAppResources)),
    );
  let pod: Pod | undefined;
  try {
    for (let pause = 50; isStillNeeded(); pause = Math.min(pause * 1.5, LONGEST_POLL_MS)) {
      pod =
        (await kube.find<Pod>(pullPodPath)) ??
        (await create(false).catch((error: unknown) =>
          hasCode(error, 403) ? create(true) : Promise.reject(error),
        ));
      if (pod && !isPullPod(pod)) return `has another pod named ${pod.metadata.name}`;
      const state = pod && !pod.metadata.deletionTimestamp ? pullStateOf(pod) : 'pulling';
      if (state !== 'pulling') return state === 'pulled' ? undefined : state.failed;
      if (Date.now() >= deadline) {
        return `has not pulled ${listOf(order.images)} after ${formatDuration(order.timeoutMs)}`;
      }
      await sleep(pause);
    }
    return undefined;
  } catch (error) {
    if (isRejection(error)) return `cannot be given a pod that pulls: ${error.message}`;
    throw error;
  } finally {
    // A terminated workflow runs no cleanup of its own, but it does cancel this activity.
    if (pod) await removePullPod(kube, pod);
  }
}
