import { same } from '../../core/api/fingerprint.js';
import type { Kind } from '../../core/api/target.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { KubeObject, StatefulSet } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import type { PinRecords } from '../../core/pins.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';

export const POD_STATE = { apiVersion: 'stayput.dev/v1alpha1', kind: 'PersistentPodState' };

/** It has the name of its StatefulSet, which owns it. */
export type PersistentPodState = KubeObject & PinRecords;

export interface ObjectName {
  namespace?: string;
  name: string;
}

export function statePath({ namespace, name }: ObjectName): string {
  return path('persistentpodstates', namespace, name);
}

export function ownerReference(kind: Kind, { metadata: { name, uid } }: StatefulSet): object {
  return { apiVersion: adapterFor(kind).apiVersion, kind, name, uid, controller: true };
}

export function hasSameRecords(a: PinRecords, b: PinRecords): boolean {
  const content = ({ spec, status }: PinRecords): object[] => [
    spec ?? {},
    status?.pods ?? {},
    status?.unpinned ?? {},
  ];
  return same(content(a), content(b));
}

/** Reads, changes and conditionally writes a workload's state, creating it if there is none. */
export async function updateState(
  kube: Kube,
  kind: Kind,
  workload: StatefulSet,
  change: (records: PinRecords) => PinRecords,
): Promise<PersistentPodState> {
  const { namespace, name, uid, deletionTimestamp } = workload.metadata;
  for (;;) {
    const state = await kube.find<PersistentPodState>(statePath(workload.metadata));
    const { spec = {}, status } = change(state ?? {});
    // A StatefulSet that is being replaced must not become the owner, or the state is garbage
    // collected with it.
    const owned = deletionTimestamp || state?.metadata.ownerReferences?.some((o) => o.uid === uid);
    if (state && owned && hasSameRecords(state, { spec, status })) return state;
    const owner = owned ? {} : { ownerReferences: [ownerReference(kind, workload)] };
    const body = { ...POD_STATE, metadata: { ...state?.metadata, name, ...owner }, spec, status };
    const written = await (state
      ? unless([404, 409], kube.replace<PersistentPodState>(statePath(state.metadata), body))
      : unless(
          [409],
          kube.create<PersistentPodState>(path('persistentpodstates', namespace), body),
        ));
    if (written) return written;
  }
}
