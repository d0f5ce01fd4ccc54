import { readWatched } from '../api/watched.js';
import type { ApiRequest } from '../kinds/adapter.js';
import { adapterFor } from '../kinds/index.js';
import { path } from '../kube/paths.js';
import { NO_WRITER, storedHold } from '../stored/hold.js';
import type { PlannerOutput } from './plan-pods.js';
import type { PlannerInput } from './planner-input.js';

/** What other workloads of the group must do first, and whether they have deadlines of their own. */
export interface GroupWait {
  why: string;
  moving: boolean;
}

const OUR_TURN = 'its turn in the group';

export function leaseName(group: string): string {
  return `stayput-group-${group}`;
}

/** A Lease names the rollout whose turn it is, for as long as that rollout holds its workload. */
export function groupWaitOf({ cluster, desired, policy }: PlannerInput): GroupWait | undefined {
  const { group } = policy;
  if (!group || !cluster.group) return undefined;
  const others = cluster.group.workloads.filter(
    ({ workload }) =>
      workload.metadata.uid !== cluster.workload.metadata.uid &&
      readWatched(workload)?.options?.group === group,
  );
  const holder = cluster.group.lease?.spec?.holderIdentity;
  const moving = others.find(({ workload }) => {
    const hold = storedHold(workload);
    return hold !== undefined && hold.rollout === holder && hold.writer !== NO_WRITER;
  });
  if (moving) {
    const why = `the rollout of ${moving.workload.metadata.name}, of group ${group}, to end`;
    return { why, moving: true };
  }
  const unready = others.find(({ kind, workload }) => !adapterFor(kind).isFullyReady(workload));
  if (unready) {
    const why = `${unready.workload.metadata.name}, of group ${group}, to be fully ready`;
    return { why, moving: false };
  }
  return holder === desired.rollout ? undefined : { why: OUR_TURN, moving: false };
}

/** The write that takes the group's Lease, once nothing else keeps the next pod waiting. */
export function takeTurn({ input, batch }: PlannerOutput): ApiRequest | undefined {
  const { cluster, desired, policy } = input;
  if (!policy.group || batch.obstacle !== OUR_TURN) return undefined;
  const name = leaseName(policy.group);
  const lease = cluster.group?.lease;
  return {
    name: 'takeTurn',
    summary: `Take the turn in group ${policy.group}`,
    method: lease ? 'PATCH' : 'POST',
    path: path('leases', desired.target.namespace, lease && name),
    body: {
      metadata: { name, resourceVersion: lease?.metadata.resourceVersion },
      spec: { holderIdentity: desired.rollout },
    },
  };
}
