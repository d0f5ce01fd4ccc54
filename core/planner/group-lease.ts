import type { ApiRequest } from '../holders/api-request.js';
import { path } from '../objects/paths.js';
import { leaseName } from './group.js';
import type { PlannerOutput } from './plan-pods.js';

/** The write that takes the group's Lease, once nothing else keeps the next pod waiting. */
export function acquireGroupLease({ input, batch }: PlannerOutput): ApiRequest | undefined {
  const { cluster, desired, policy } = input;
  if (!policy.group || batch.obstacle?.kind !== 'groupLease') return undefined;
  const name = leaseName(policy.group);
  const { lease } = cluster;
  return {
    name: 'takeTurn',
    write: { kind: 'acquireGroupLease', group: policy.group },
    method: lease ? 'PATCH' : 'POST',
    path: path('leases', desired.target.namespace, lease && name),
    body: {
      metadata: { name, resourceVersion: lease?.metadata.resourceVersion },
      spec: { holderIdentity: desired.rollout },
    },
  };
}
