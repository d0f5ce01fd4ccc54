import type { Claim } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { quantity } from '../../core/objects/resources.js';
import type { ApiWriter } from './api-writer.js';
import type { Faults } from './faults.js';

export const DISK_DRIVER = 'sandbox.stayput.dev';

const volumeOf = ({ metadata }: Claim): string => `pvc-${metadata.uid}`;

/** Simulates a storage driver for every class: provisions, expands and deletes volumes. */
export async function serveClaim(
  api: ApiWriter,
  claim: Claim | undefined,
  before: Claim | undefined,
  faults: Faults,
): Promise<void> {
  if (!claim) {
    if (before) {
      await api.send('DELETE', path('persistentvolumes', undefined, volumeOf(before)), {});
    }
    return;
  }
  if (claim.metadata.deletionTimestamp) return;
  if (!before && !claim.spec.volumeName) return provision(api, claim);
  const storage = claim.spec.resources?.requests?.storage;
  if (
    claim.status?.phase !== 'Bound' ||
    quantity(storage) <= quantity(claim.status.capacity?.storage)
  ) {
    return;
  }
  const { namespace, name, uid } = claim.metadata;
  await faults.waitAt('grow', storage ?? '', name);
  const capacity = { storage };
  await api.send('PATCH', path('persistentvolumes', undefined, claim.spec.volumeName), {
    spec: { capacity },
  });
  await api.send('PATCH', path('persistentvolumeclaims', namespace, name, 'status'), {
    metadata: { uid },
    status: { capacity },
  });
}

function provision(api: ApiWriter, claim: Claim): Promise<void> {
  const { namespace, name, uid, annotations } = claim.metadata;
  const { accessModes, volumeMode, resources, storageClassName } = claim.spec;
  return api.send('POST', path('persistentvolumes'), {
    metadata: {
      name: volumeOf(claim),
      annotations: { 'pv.kubernetes.io/provisioned-by': DISK_DRIVER },
    },
    spec: {
      accessModes,
      volumeMode,
      capacity: { storage: resources?.requests?.storage },
      storageClassName:
        annotations?.['volume.beta.kubernetes.io/storage-class'] ?? storageClassName,
      persistentVolumeReclaimPolicy: 'Delete',
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid },
      csi: { driver: DISK_DRIVER, volumeHandle: uid },
    },
  });
}
