import { KEYS } from '../core/api/keys.js';
import type { Target } from '../core/api/target.js';
import { newPodOf } from '../core/change/admission.js';
import type { ClusterState } from '../core/kinds/cluster-state.js';
import { adapterFor } from '../core/kinds/index.js';
import type { Pod } from '../core/objects/objects.js';
import { isLeaving, showsDrainedContainer, statusesOf } from '../core/objects/pod.js';
import { needsDrain } from '../core/planner/drain.js';
import type { Installed } from '../core/stored/hold.js';
import {
  DRAIN_DENIAL,
  type DrainObstacle,
  drainingCondition,
  readinessConditions,
} from '../core/objects/drain-conditions.js';
import { Kube } from '../kube/client.js';
import { dryRunPod } from '../kube/dry-run-pod.js';
import { KubeError, hasCode, isRejection } from '../kube/errors.js';
import { podPath } from '../kube/pod-writes.js';

/* Finds out by dry runs which of Stayput's admission works for a workload. They need no right to list it. */

const DRY_RUN = { dryRun: 'All' };
const PROBE_LASTS_MS = 3_600_000;

export async function whatIsInstalled(
  kube: Kube,
  target: Target,
  cluster: ClusterState,
): Promise<Installed> {
  const needsWebhook = cluster.guard && !adapterFor(target.kind).podOwner;
  const [drainObstacle, hasWebhook] = await Promise.all([
    findDrainObstacle(kube, cluster),
    needsWebhook ? webhookAnswers(kube, target, cluster) : undefined,
  ]);
  return { drainObstacle, hasWebhook };
}

/** Sends the status that a kubelet would, to see whether it is turned down. */
async function findDrainObstacle(
  kube: Kube,
  cluster: ClusterState,
): Promise<DrainObstacle | undefined> {
  for (const pod of cluster.pods) {
    const ids = statusesOf(pod).flatMap(({ containerID }) => containerID ?? []);
    if (ids.length === 0 || isLeaving(pod) || !needsDrain(cluster, pod)) continue;
    const { now } = cluster;
    const conditions = [
      drainingCondition(ids, now, now + PROBE_LASTS_MS),
      ...readinessConditions(true, now),
    ];
    try {
      const options = { as: 'strategic', query: DRY_RUN } as const;
      const passed = await kube.patch<Pod>(
        podPath(pod, 'status'),
        { status: { conditions } },
        options,
      );
      // A pod whose containers have been replaced meanwhile shows nothing.
      if (showsDrainedContainer(passed)) return 'noPolicy';
    } catch (error) {
      if (isRejection(error)) return error.message.includes(DRAIN_DENIAL) ? undefined : 'noRight';
      if (!hasCode(error, 404)) throw error;
    }
  }
  return undefined;
}

export async function webhookAnswers(
  kube: Kube,
  target: Target,
  cluster: ClusterState,
): Promise<boolean> {
  const { metadata, spec } = newPodOf(target, cluster, cluster.workload.spec.template);
  const annotations = { ...metadata?.annotations, [KEYS.probeFor]: target.name };
  const answer = await dryRunPod(kube, target, { metadata: { ...metadata, annotations }, spec });
  return (
    !(answer instanceof KubeError) && answer.metadata.annotations?.[KEYS.answered] !== undefined
  );
}
