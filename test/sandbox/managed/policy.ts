import type { RolloutPolicy } from '../../../core/objects/objects.js';
import type { Cluster } from '../../harness/cluster.js';

export function addPolicy(
  cluster: Cluster,
  rollout: object,
  selector: object = {},
  name = 'all',
  priority?: number,
) {
  const policy = { apiVersion: 'stayput.dev/v1alpha1', kind: 'RolloutPolicy', metadata: { name } };
  return cluster.create('rolloutpolicies', { ...policy, spec: { selector, priority, rollout } });
}

/** Waits until the policy's condition Valid has that reason and it selects so many workloads. */
export async function policyShows(
  cluster: Cluster,
  name: string,
  reason: string,
  selected: number,
) {
  const policies = await cluster.watch<RolloutPolicy>('rolloutpolicies');
  return cluster.until(() => {
    const { status } = policies.values().find(({ metadata }) => metadata.name === name) ?? {};
    return status?.conditions[0].reason === reason && status.selected === selected && status;
  });
}
