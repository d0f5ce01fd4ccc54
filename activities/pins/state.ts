import type { Kind } from '../../core/api/target.js';
import { adapterFor } from '../../core/kinds/index.js';
import { type PinRecords, hasSameRecords } from '../../core/nodes/pins.js';
import type { KubeObject, StatefulSet } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';

export const POD_STATE = { apiVersion: 'stayput.dev/v1alpha1', kind: 'PersistentPodState' };

/** A StatefulSet's pins. The object has the StatefulSet's name, and is owned by it. */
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

type Change = (records: PinRecords) => PinRecords;

/** Reads, changes and conditionally writes a workload's state, creating it if there is none. */
export async function updateState(
  kube: Kube,
  kind: Kind,
  workload: StatefulSet,
  change: Change,
): Promise<PersistentPodState> {
  for (;;) {
    const state = await kube.find<PersistentPodState>(statePath(workload.metadata));
    const written = await writeState(kube, kind, workload, state, change);
    if (written) return written;
  }
}

/** Like `updateState`, but does not create a state that is missing. */
export async function updateStateIfAny(
  kube: Kube,
  kind: Kind,
  workload: StatefulSet,
  change: Change,
): Promise<PersistentPodState | undefined> {
  for (;;) {
    const state = await kube.find<PersistentPodState>(statePath(workload.metadata));
    const written = state && (await writeState(kube, kind, workload, state, change));
    if (written || !state) return written;
  }
}

/** Undefined if the state has changed since it was read. */
async function writeState(
  kube: Kube,
  kind: Kind,
  workload: StatefulSet,
  state: PersistentPodState | undefined,
  change: Change,
): Promise<PersistentPodState | undefined> {
  const { namespace, name, uid, deletionTimestamp } = workload.metadata;
  const { spec = {}, status } = change(state ?? {});
  // A StatefulSet that is being replaced must not become the owner, or the state is garbage
  // collected with it.
  const owned = deletionTimestamp || state?.metadata.ownerReferences?.some((o) => o.uid === uid);
  if (state && owned && hasSameRecords(state, { spec, status })) return state;
  const owner = owned ? {} : { ownerReferences: [ownerReference(kind, workload)] };
  const body = { ...POD_STATE, metadata: { ...state?.metadata, name, ...owner }, spec, status };
  return state
    ? unless([404, 409], kube.replace<PersistentPodState>(statePath(state.metadata), body))
    : unless([409], kube.create<PersistentPodState>(path('persistentpodstates', namespace), body));
}
