import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationSignal } from '@temporalio/activity';
import pLimit from 'p-limit';
import { formatDuration } from '../../core/api/duration.js';
import { listOf } from '../../core/api/text.js';
import type { Pod, Workload } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import {
  type PullOrder,
  isPullPod,
  nodesToPullOn,
  pullPod,
  pullStateOf,
} from '../../core/pre-pull.js';
import type { Kube } from '../../kube/client.js';
import { hasCode, isRejection, unless } from '../../kube/errors.js';
import { NoSuchWorkload } from '../../kube/informers/workload-informers.js';
import type { Runtime } from '../runtime.js';
import { removePullPod } from './clean-up.js';

/** Kind to the registry, and to a namespace's quota of pods. */
const NODES_AT_ONCE = 10;
const LONGEST_POLL_MS = 2000;

/** Pulls images on the nodes of a workload's pods, and says why that failed. */
export async function pullImages(runtime: Runtime, order: PullOrder): Promise<string | undefined> {
  const { target, skip } = order;
  return runtime.informers.use(target, async (informer) => {
    const cluster = informer.cluster();
    if (!cluster) throw new NoSuchWorkload(target);
    const { workload, pods, nodes } = cluster;
    const cancelled = cancellationSignal();
    let failure: string | undefined;
    let broken = false;
    const pull = async (node: string): Promise<void> => {
      const wanted = (): boolean =>
        !failure && !broken && !cancelled.aborted && nodes.get(node)?.ready === true;
      try {
        const why = await pullOn(runtime.kube, order, workload, node, wanted);
        failure ??= why && `node ${node} ${why}`;
      } catch (error) {
        broken = true;
        throw error;
      }
    };
    const limit = pLimit(NODES_AT_ONCE);
    // Every node's turn ends before this does, so that no pod is made after the cleanup.
    const turns = nodesToPullOn(pods, nodes, skip).map((node) => limit(pull, node));
    await Promise.allSettled(turns);
    cancelled.throwIfAborted();
    if (!failure) await Promise.all(turns);
    return failure;
  });
}

async function pullOn(
  kube: Kube,
  order: PullOrder,
  workload: Workload,
  node: string,
  wanted: () => boolean,
): Promise<string | undefined> {
  const until = Date.now() + order.timeoutMs;
  const { namespace } = order.target;
  const address = path('pods', namespace, pullPod(order, workload, node).metadata.name);
  const create = (sized: boolean): Promise<Pod | undefined> =>
    unless([409], kube.create(path('pods', namespace), pullPod(order, workload, node, sized)));
  let pod: Pod | undefined;
  try {
    for (let pause = 50; wanted(); pause = Math.min(pause * 1.5, LONGEST_POLL_MS)) {
      pod =
        (await kube.find<Pod>(address)) ??
        (await create(false).catch((error: unknown) =>
          hasCode(error, 403) ? create(true) : Promise.reject(error),
        ));
      if (pod && !isPullPod(pod)) return `has another pod named ${pod.metadata.name}`;
      const state = pod && !pod.metadata.deletionTimestamp ? pullStateOf(pod) : 'pulling';
      if (state !== 'pulling') return state === 'pulled' ? undefined : state.failed;
      if (Date.now() >= until) {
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
