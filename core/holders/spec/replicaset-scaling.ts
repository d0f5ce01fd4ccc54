/*
 * While a paused Deployment has pods in two or more ReplicaSets, its controller keeps their total
 * at replicas + maxSurge, and corrects any difference in the largest. Only the strategy Recreate
 * turns that off, and under it `kubectl rollout resume` would stop every pod. So Stayput scales one
 * ReplicaSet, chosen so that the controller's correction completes the move.
 */

export interface ReplicaSetSize {
  name: string;
  replicas: number;
  createdAt: string;
}

export interface Scale {
  name: string;
  replicas: number;
  /** How many pods this removes from the old ReplicaSet. */
  removes: number;
}

/** The write that moves up to `count` replicas from one ReplicaSet toward `destination`, if there is one. */
export function scaleToMove(
  sets: ReplicaSetSize[],
  destination: string,
  from: string,
  count: number,
): Scale | undefined {
  const scaled = (name: string, by: number): ReplicaSetSize[] =>
    sets.map((set) => (set.name === name ? { ...set, replicas: set.replicas + by } : set));
  const replicasOf = (name: string): number => sets.find((set) => set.name === name)?.replicas ?? 0;
  for (let removes = count; removes > 0; removes--) {
    const shrink = { name: from, replicas: replicasOf(from) - removes, removes };
    const refilled = largest(scaled(from, -removes), 'newest');
    if (refilled === destination) return shrink;
    if (largest(scaled(destination, removes), 'oldest') === from) {
      return { name: destination, replicas: replicasOf(destination) + removes, removes };
    }
    // A third ReplicaSet is refilled, and its new pods are the next to be moved.
    if (refilled !== undefined && refilled !== from) return shrink;
  }
  return undefined;
}

/** The controller adds to the newest of equally large ReplicaSets, and takes from the oldest. */
function largest(sets: ReplicaSetSize[], tie: 'oldest' | 'newest'): string | undefined {
  const age = ({ createdAt, name }: ReplicaSetSize): string => `${createdAt} ${name}`;
  const byAge = sets.filter((set) => set.replicas > 0).sort((a, b) => (age(a) < age(b) ? -1 : 1));
  if (tie === 'newest') byAge.reverse();
  return byAge.sort((a, b) => b.replicas - a.replicas)[0]?.name;
}

export interface SurgeLimits {
  size: number;
  partition: number;
  /** The Deployment's own. */
  maxSurge: number;
  /** How many pods may be down. */
  maxUnavailable: number;
}

/** The maxSurge for a step. The extra pods stay through a pause, so it is as low as will do. */
export function surgeFor({ size, partition, maxSurge, maxUnavailable }: SurgeLimits): number {
  if (maxUnavailable > 0 && partition < size) return 0;
  // A lone replica cannot be moved without a second one, since the two ReplicaSets would tie.
  return Math.max(maxUnavailable > 0 && size > 1 ? 0 : 1, Math.min(maxSurge, partition));
}

const WORTHWHILE_SPEED_UP = 4;

/** A higher maxSurge first adds pods to the old ReplicaSet, so it is raised only for a large gain. */
export function raisedSurge(present: number, limits: SurgeLimits): number {
  const wanted = surgeFor(limits);
  const podsAtOnce = (surge: number): number => surge + limits.maxUnavailable;
  return podsAtOnce(wanted) >= WORTHWHILE_SPEED_UP * podsAtOnce(present) ? wanted : present;
}
