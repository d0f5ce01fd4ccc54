import { KEYS } from '../../core/api/keys.js';
import { Refusal } from '../../core/api/refusal.js';
import { pathOf } from '../../core/kinds/index.js';
import type { Claim, Pod, StatefulSet, Workload } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { purposePolicyOf } from '../../core/progress/purpose.js';
import {
  type ClaimsByPod,
  type Consent,
  ownClaims,
  protectorOf,
  requireConfirmed,
  uidsOf,
} from '../../core/volumes/claims.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { evictPod } from '../../kube/pod-writes.js';
import { requireRights } from '../../kube/rights.js';

/** A namespace's claims, by name. */
export async function listClaims(kube: Kube, namespace?: string): Promise<Map<string, Claim>> {
  const claims = await kube.list<Claim>(path('persistentvolumeclaims', namespace));
  return new Map(claims.map((claim) => [claim.metadata.name, claim]));
}

/** Deletes by UID, so that a retry never deletes a new claim of the same name. */
export async function deleteClaims(
  kube: Kube,
  namespace: string,
  claims: Record<string, string>,
): Promise<void> {
  for (const [name, uid] of Object.entries(claims)) {
    const at = path('persistentvolumeclaims', namespace, name);
    await unless([404, 409], kube.delete(at, { preconditions: { uid } }));
  }
}

/**
 * The claims that are deleted if these pods get fresh volumes. Refuses unless the user has
 * confirmed them all.
 */
export async function claimsToDrop(
  kube: Kube,
  workload: Workload,
  pods: Pod[],
  consentAmong: (claims: Map<string, Claim>) => Consent,
): Promise<ClaimsByPod> {
  const set = workload as StatefulSet;
  const { namespace, name } = set.metadata;
  if (!set.spec.volumeClaimTemplates?.length) {
    throw new Refusal(
      `${name} has no volumeClaimTemplates, so nothing would make fresh volumes for its pods.`,
    );
  }
  const resource = 'persistentvolumeclaims';
  await requireRights(
    kube,
    ['get', 'list', 'delete'].map((verb) => ({ verb, resource, namespace })),
  );
  const claims = await listClaims(kube, namespace);
  const toDelete: ClaimsByPod = {};
  for (const pod of pods) {
    const own = ownClaims(set, pod.metadata.name, claims);
    refuseIfKept(set, pod, own);
    toDelete[pod.metadata.name] = uidsOf(own);
  }
  requireConfirmed(toDelete, consentAmong(claims));
  return toDelete;
}

/**
 * Deletes the claims of a pod that is to get fresh ones. False if the pod has changed or gone. It
 * is called before the eviction: Kubernetes keeps a deleted claim until its pod has gone, whereas
 * after the eviction the next pod may already have mounted the old claim.
 */
export async function dropClaims(
  kube: Kube,
  { purpose, target }: DesiredState,
  pod: Pod,
): Promise<boolean> {
  const { name } = pod.metadata;
  const { claimsToDelete } = purposePolicyOf(purpose);
  if (!Object.hasOwn(claimsToDelete, name)) return true;
  const uids = claimsToDelete[name] ?? {};
  const [workload, ...claims] = await Promise.all([
    kube.get<StatefulSet>(pathOf(target)),
    ...Object.keys(uids).map((claim) =>
      kube.find<Claim>(path('persistentvolumeclaims', target.namespace, claim)),
    ),
  ]);
  const remaining = claims
    .filter((claim) => claim !== undefined)
    .filter(({ metadata }) => metadata.uid === uids[metadata.name] && !metadata.deletionTimestamp);
  if (remaining.length === 0) return true;
  refuseIfKept(workload, pod, remaining);
  // A deletion cannot be undone, so first learn whether the eviction would be allowed.
  if (!(await evictPod(kube, pod, true))) return false;
  await deleteClaims(kube, target.namespace, uidsOf(remaining));
  return true;
}

function refuseIfKept(workload: StatefulSet, pod: Pod, claims: Claim[]): void {
  const protector = protectorOf(workload, pod, claims);
  if (!protector) return;
  throw new Refusal(
    `${pod.metadata.name} keeps its claims, because ${protector} has the label ${KEYS.keepVolumes}=true. Remove the label to give it fresh volumes.`,
  );
}
