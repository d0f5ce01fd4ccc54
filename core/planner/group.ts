import { isFullyReady } from '../holders/index.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { readManaged } from '../options/managed.js';
import type { DesiredState } from '../progress/desired-state.js';
import { purposePolicyOf } from '../progress/purpose.js';
import type { GroupWait } from '../reasons/wait.js';
import { NO_WRITER } from '../stored/hold.js';
import { storedHold } from '../stored/read-hold.js';

export function leaseName(group: string): string {
  return `stayput-group-${group}`;
}

/**
 * The group's Lease names the one rollout that may update pods, while that rollout holds its
 * workload.
 */
export function groupWaitOf(cluster: ClusterState, desired: DesiredState): GroupWait | undefined {
  const { group } = purposePolicyOf(desired.purpose);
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
