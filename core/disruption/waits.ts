/* What evictions and scale-ins wait for, in the words that drains, objects and notifications share. */
import type { ClusterState } from '../kinds/cluster-state.js';
import { isMember } from '../kinds/statefulset.js';
import type { Pod, StatefulSet } from '../objects/objects.js';
import { hasSlot } from '../objects/ordinals.js';
import { isLeaving } from '../objects/pod.js';
import { markOf } from '../stored/disruption-mark.js';

export interface DisruptionWait {
  of: 'eviction' | 'scaleIn';
  pod: string;
  since: number;
  message: string;
}

export function liveMembersOf({ workload, pods }: ClusterState): Pod[] {
  return pods.filter((pod) => isMember(pod, workload as StatefulSet) && !isLeaving(pod));
}

/** With no replicas left the system is stopped, and its members stay what they are. */
export function isScaledAway({ workload }: ClusterState, { metadata }: Pod): boolean {
  const set = workload as StatefulSet;
  return set.spec.replicas !== 0 && !hasSlot(set, metadata.name);
}

export function waitsOf(cluster: ClusterState): DisruptionWait[] {
  return liveMembersOf(cluster).flatMap((each) => {
    const { name: pod } = each.metadata;
    const { eviction, scaleIn } = markOf(each);
    const waits: DisruptionWait[] = [];
    if (eviction?.why) {
      const message = `The eviction of ${pod} waits for ${eviction.why}`;
      waits.push({ of: 'eviction', pod, since: eviction.since, message });
    }
    if (scaleIn && isScaledAway(cluster, each)) {
      const message = `The scale-in of ${pod} waits for ${scaleIn.why}`;
      waits.push({ of: 'scaleIn', pod, since: scaleIn.since, message });
    }
    return waits;
  });
}
