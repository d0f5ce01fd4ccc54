import type { Cluster } from '../../harness/cluster.js';

export function addPolicy(cluster: Cluster, rollout: object, selector: object = {}, name = 'all') {
  const policy = { apiVersion: 'stayput.dev/v1alpha1', kind: 'RolloutPolicy', metadata: { name } };
  return cluster.create('rolloutpolicies', { ...policy, spec: { selector, rollout } });
}
