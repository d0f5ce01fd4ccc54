import { type ClaimsByPod, ownClaims, protectorOf, uidsOf } from '../../core/claims.js';
import type { StatefulSet } from '../../core/kube/objects.js';
import { hasSlot, slotNames } from '../../core/kube/ordinals.js';
import { suspensionOf } from '../../core/retention.js';
import type { Kube } from '../../kube/client.js';
import { listMembers } from '../../kube/statefulset-pods.js';
import { listClaims } from '../volumes/claims.js';

export interface Losses {
  doomed: ClaimsByPod;
  /** Pods that go, and whose claims are protected. */
  kept: string[];
}

/** What the workload's retention makes of the claims of the pods beyond `replicas`. */
export async function lossesAt(
  kube: Kube,
  workload: StatefulSet,
  replicas: number,
): Promise<Losses> {
  const losses: Losses = { doomed: {}, kept: [] };
  const suspension = suspensionOf(workload);
  const deletes = workload.spec.persistentVolumeClaimRetentionPolicy?.whenScaled === 'Delete';
  if (!deletes && !suspension) return losses;
  const pods = new Map((await listMembers(kube, workload)).map((pod) => [pod.metadata.name, pod]));
  const going = [...new Set([...slotNames(workload), ...pods.keys()])].filter(
    (name) => !hasSlot(workload, name, replicas),
  );
  if (going.length === 0) return losses;
  const claims = await listClaims(kube, workload.metadata.namespace);
  for (const name of going) {
    const own = ownClaims(workload, name, claims);
    if (own.length === 0) continue;
    if (protectorOf(workload, pods.get(name), own)) losses.kept.push(name);
    else losses.doomed[name] = uidsOf(own);
  }
  return losses;
}
