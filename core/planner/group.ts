import { readManaged } from '../api/managed.js';
import type { ApiRequest } from '../holders/api-request.js';
import { isFullyReady } from '../holders/index.js';
import { path } from '../objects/paths.js';
import type { GroupWait } from '../reasons/wait.js';
import { NO_WRITER, storedHold } from '../stored/hold.js';
import type { PlannerOutput } from './plan-pods.js';
import type { PlannerInput } from './planner-input.js';

export function leaseName(group: string): string {
  return `stayput-group-${group}`;
}

/**
 * The group's Lease names the one rollout that may update pods, while that rollout holds its
 * workload.
 */
export function groupWaitOf({ cluster, desired, policy }: PlannerInput): GroupWait | undefined {
  const { group } = policy;
  if (!group || !cluster.neighbours) return undefined;
  const others = cluster.neighbours.filter(
    (other) =>
      other.workload.metadata.uid !== cluster.workload.metadata.uid &&
      readManaged(other)?.options?.group === group,
  );
  const holder = cluster.lease?.spec?.holderIdentity;
  const rollingOut = others.find((other) => {
    const hold = storedHold(other);
    return hold !== undefined && hold.rollout === holder && hold.writer !== NO_WRITER;
  });
  if (rollingOut) {
    return { kind: 'groupRollout', group, workload: rollingOut.workload.metadata.name };
  }
  const unready = others.find((other) => !isFullyReady(other.kind, other));
  if (unready) return { kind: 'groupNotReady', group, workload: unready.workload.metadata.name };
  return holder === desired.rollout ? undefined : { kind: 'groupLease' };
}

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
