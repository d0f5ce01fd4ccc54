import type { Kind } from '../api/target.js';
import { listOf } from '../api/text.js';
import { ownPods } from '../guard/marks.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { adapterFor } from '../kinds/index.js';
import type { KubeObject } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import { readManaged } from '../options/managed.js';

/**
 * A workload that is created around older pods, as by a restore, updates them itself until it is
 * guarded. This names the pods that skipped its steps in that way.
 */
export function lateGuardNotes(kind: Kind, cluster: ClusterState): string[] {
  const { workload, guard } = cluster;
  const steps = readManaged(cluster)?.options?.steps ?? [];
  if (!guard || workload.metadata.generation !== 1 || steps.length === 0) return [];
  const createdAt = ({ metadata }: KubeObject): string => metadata.creationTimestamp;
  const hasAdopted = adapterFor(kind)
    .revisions(cluster)
    .some((each) => each.key !== templateKey(workload.spec.template));
  const early = ownPods(cluster)
    .filter((pod) => createdAt(workload) <= createdAt(pod) && createdAt(pod) <= createdAt(guard))
    .map(({ metadata }) => metadata.name);
  return hasAdopted && early.length > 0
    ? [`Kubernetes started ${listOf(early)} before it was guarded, with none of its steps.`]
    : [];
}
