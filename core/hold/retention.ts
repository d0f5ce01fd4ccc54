import * as z from 'zod';
import { KEYS } from '../api/keys.js';
import type { ObjectEdit } from '../kinds/object-edit.js';
import type { StatefulSet } from '../objects/objects.js';
import { readStored } from '../stored/stored-json.js';

/**
 * The annotation `stayput.dev/when-scaled`. While it is there, `whenScaled: Delete` is replaced by
 * Retain, since the controller would otherwise delete the protected claims of the pods in `kept`.
 */
const suspensionSchema = z.object({ whenScaled: z.literal('Delete'), kept: z.array(z.string()) });

/** A damaged annotation counts as absent. */
export function suspensionOf({
  metadata,
  spec,
}: StatefulSet): z.output<typeof suspensionSchema> | undefined {
  if (!spec.volumeClaimTemplates?.length) return undefined;
  return readStored(suspensionSchema, metadata.annotations?.[KEYS.retention]).value;
}

export function suspendDeletion(workload: StatefulSet, kept: string[]): ObjectEdit {
  const all = [...new Set([...(suspensionOf(workload)?.kept ?? []), ...kept])];
  return retentionEdit(workload, 'Retain', JSON.stringify({ whenScaled: 'Delete', kept: all }));
}

export function resumeDeletion(workload: StatefulSet): ObjectEdit {
  return retentionEdit(workload, 'Delete', null);
}

function retentionEdit(
  { spec }: StatefulSet,
  whenScaled: string,
  annotation: string | null,
): ObjectEdit {
  const policy = { ...spec.persistentVolumeClaimRetentionPolicy, whenScaled };
  return {
    spec: { persistentVolumeClaimRetentionPolicy: policy },
    annotations: { [KEYS.retention]: annotation },
  };
}
