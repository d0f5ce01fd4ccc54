import type { Kind } from '../../core/api/target.js';
import { suspensionOf } from '../../core/hold/retention.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { StatefulSet } from '../../core/objects/objects.js';
import { hasSlot, slotNames } from '../../core/objects/ordinals.js';
import { type ClaimsByPod, ownClaims, protectorOf, uidsOf } from '../../core/volumes/claims.js';
import type { Kube } from '../../kube/client.js';
import { listMembers } from '../../kube/statefulset-pods.js';
import { listClaims } from '../volumes/claims.js';

export interface Losses {
  deleted: ClaimsByPod;
  /** Pods that are removed, but whose claims are protected. */
  kept: string[];
}

/** What the retention policy would do to claims if the workload were scaled to `replicas`. */
export async function lossesAt(
  kube: Kube,
  kind: Kind,
  workload: StatefulSet,
  replicas: number,
): Promise<Losses> {
  const losses: Losses = { deleted: {}, kept: [] };
  if (!adapterFor(kind).stableNames) return losses;
  const suspension = suspensionOf(workload);
  const deletes = workload.spec.persistentVolumeClaimRetentionPolicy?.whenScaled === 'Delete';
  if (!deletes && !suspension) return losses;
  const pods = new Map((await listMembers(kube, workload)).map((pod) => [pod.metadata.name, pod]));
  const removed = [...new Set([...slotNames(workload), ...pods.keys()])].filter(
    (name) => !hasSlot(workload, name, replicas),
  );
  if (removed.length === 0) return losses;
  const claims = await listClaims(kube, workload.metadata.namespace);
  for (const name of removed) {
    const own = ownClaims(workload, name, claims);
    if (own.length === 0) continue;
    if (protectorOf(workload, pods.get(name), own)) losses.kept.push(name);
    else losses.deleted[name] = uidsOf(own);
  }
  return losses;
}
