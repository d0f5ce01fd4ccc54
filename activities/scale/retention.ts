import { type ClaimsByPod, ownClaims, protectorOf, uidsOf } from '../../core/claims.js';
import type { ObjectEdit } from '../../core/kinds/object-edit.js';
import type { StatefulSet } from '../../core/kube/objects.js';
import { hasSlot, slotNames } from '../../core/kube/ordinals.js';
import { KEYS } from '../../core/stored/keys.js';
import { readJson } from '../../core/stored/pod-record.js';
import type { Kube } from '../../kube/client.js';
import { listMembers } from '../../kube/statefulset-pods.js';
import { listClaims } from '../volumes/claims.js';

/**
 * The annotation `stayput.dev/when-scaled`. While it is there the workload's `whenScaled: Delete`
 * is set to Retain, since the controller would not spare the claims of the pods listed.
 */
interface Suspension {
  whenScaled: 'Delete';
  kept: string[];
}

export interface Losses {
  doomed: ClaimsByPod;
  /** Pods that go, and whose claims are protected. */
  kept: string[];
}

export function suspensionOf({ metadata, spec }: StatefulSet): Suspension | undefined {
  const suspension = readJson<Suspension>(metadata.annotations?.[KEYS.retention]);
  const wellFormed =
    suspension?.whenScaled === 'Delete' &&
    Array.isArray(suspension.kept) &&
    suspension.kept.every((pod) => typeof pod === 'string');
  return wellFormed && spec.volumeClaimTemplates?.length ? suspension : undefined;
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

export function suspend(workload: StatefulSet, kept: string[]): ObjectEdit {
  const all = [...new Set([...(suspensionOf(workload)?.kept ?? []), ...kept])];
  return retention(workload, 'Retain', JSON.stringify({ whenScaled: 'Delete', kept: all }));
}

export function reinstate(workload: StatefulSet): ObjectEdit {
  return retention(workload, 'Delete', null);
}

function retention({ spec }: StatefulSet, whenScaled: string, note: string | null): ObjectEdit {
  const policy = { ...spec.persistentVolumeClaimRetentionPolicy, whenScaled };
  return {
    spec: { persistentVolumeClaimRetentionPolicy: policy },
    annotations: { [KEYS.retention]: note },
  };
}
