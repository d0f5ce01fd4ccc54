import type { ObjectEdit } from './kinds/object-edit.js';
import type { StatefulSet } from './kube/objects.js';
import { KEYS } from './stored/keys.js';
import { readJson } from './stored/pod-record.js';

/**
 * The annotation `stayput.dev/when-scaled`. While it is there the workload's `whenScaled: Delete`
 * is set to Retain, since the controller would not spare the claims of the pods listed.
 */
interface Suspension {
  whenScaled: 'Delete';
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
