import { listOf } from '../api/text.js';
import type { Claim, StatefulSet } from '../objects/objects.js';
import { hasSlot, ordinalIn } from '../objects/ordinals.js';
import { quantity } from '../objects/resources.js';

/** A claim whose volume is smaller than its template now asks for. */
export interface SmallClaim {
  claim: Claim;
  size: string;
  /** False for a claim that a scale-in has left. Its file system grows only once a pod mounts it. */
  hasPod: boolean;
}

/** Why some volumes do not have their new size yet. */
export interface Growth {
  /** Follows "waiting for". */
  why: string;
  /** Someone has to act first. */
  isStuck: boolean;
}

export function smallClaimsOf(
  workload: StatefulSet,
  sizes: Record<string, string>,
  claims: Claim[],
): SmallClaim[] {
  return Object.entries(sizes).flatMap(([template, size]) =>
    claims.flatMap((claim) => {
      const { metadata, status } = claim;
      const isOwn = ordinalIn(metadata.name, `${template}-${workload.metadata.name}`) !== undefined;
      const hasGrown = quantity(status?.capacity?.storage) >= quantity(size);
      if (!isOwn || hasGrown || metadata.deletionTimestamp) return [];
      return [{ claim, size, hasPod: hasSlot(workload, metadata.name.slice(template.length + 1)) }];
    }),
  );
}

/** Kubernetes lets only a bound claim grow. */
export function needsRequest({ claim: { spec, status }, size }: SmallClaim): boolean {
  return status?.phase === 'Bound' && quantity(spec.resources?.requests?.storage) < quantity(size);
}

/** Undefined once every pod's volumes have grown. `refused` is the API server's word on a request. */
export function growthOf(small: SmallClaim[], refused: string | undefined): Growth | undefined {
  const awaited = small.filter(({ hasPod }) => hasPod);
  if (awaited.length === 0) return undefined;
  const stuck = awaited.find(({ claim }) =>
    claim.status?.allocatedResourceStatuses?.storage?.endsWith('Infeasible'),
  );
  const names = listOf(awaited.map(({ claim }) => claim.metadata.name));
  const cause = refused ?? causeOf((stuck ?? awaited[0])?.claim);
  return {
    why: `${names} to grow${cause ? `: ${cause}` : ''}`,
    isStuck: refused !== undefined || stuck !== undefined,
  };
}

/** The latest thing that its storage driver or kubelet has said. */
function causeOf(claim: Claim | undefined): string | undefined {
  if (claim?.status?.phase !== 'Bound') return 'no volume is bound yet';
  return claim.status.conditions?.findLast(({ type, message }) => /Resiz/.test(type) && message)
    ?.message;
}
