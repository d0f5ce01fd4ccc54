import type {
  DaemonSet,
  KubeObject,
  Pod,
  StatefulSet,
  Workload,
} from '../../core/objects/objects.js';

/** False if the workload should have more pods, which a watch that lags may not have delivered. */
export function hasAllPods(workload: Workload, pods: Pod[]): boolean {
  const { spec, status } = workload as StatefulSet;
  const onNodes = (workload as DaemonSet).status?.desiredNumberScheduled;
  return pods.length >= Math.max(spec.replicas ?? 0, status?.replicas ?? 0, onNodes ?? 0);
}

/** False if a pod was made from a revision that is not among them. Its name ends in its hash. */
export function hasAllRevisions(revisions: KubeObject[], pods: Pod[]): boolean {
  const hashes = pods.map(
    ({ metadata: { labels = {} } }) =>
      labels['pod-template-hash'] ?? labels['controller-revision-hash'] ?? '',
  );
  return (
    revisions.length > 0 &&
    hashes.every((hash) => revisions.some(({ metadata }) => metadata.name.endsWith(hash)))
  );
}
