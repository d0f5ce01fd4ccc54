/*
 * A finalizer keeps the deleted object there while Kubernetes orphans its pods, so that it is missing
 * only between two requests. Helm 3 fails if it looks just then.
 */
import { same } from '../../core/api/fingerprint.js';
import { KEYS } from '../../core/api/keys.js';
import { type Target, nameOf } from '../../core/api/target.js';
import type { ObjectReplacement } from '../../core/change/proposal.js';
import { hasHold } from '../../core/guard/role.js';
import { adapterFor, pathOf } from '../../core/kinds/index.js';
import { hasObserved } from '../../core/kinds/revisions.js';
import type { StatefulSet } from '../../core/objects/objects.js';
import { isControlledBy } from '../../core/objects/pod.js';
import { type ImmutableFields, differences } from '../../core/volumes/immutable-fields.js';
import { isBeingReplaced } from '../../core/volumes/wanted.js';
import { findGuardRole } from '../../kube/attachments.js';
import type { Kube } from '../../kube/client.js';
import { hasCode, isRejection, unless } from '../../kube/errors.js';
import { newFencingToken, preconditionsOf } from '../../kube/pod-writes.js';
import { listMembers } from '../../kube/statefulset-pods.js';
import { NoSuchWorkload } from '../../kube/workloads.js';
import { statePath, updateState } from '../pins/state.js';
import type { Runtime } from '../runtime.js';
import { growClaims } from './growth.js';
import { requireReplaceable } from './plan-replacement.js';
import {
  type StoredSnapshot,
  UnprovenSnapshot,
  createSuccessor,
  dropSnapshot,
  findSnapshot,
  storeSnapshot,
} from './snapshot.js';
import { restoreCurrentRevision, restoreOwners } from './successor.js';
import { waitUntil } from './wait-until.js';

/** Safe to retry from any point, even while an attempt that timed out is still running. */
export async function replaceObject(
  { kube }: Runtime,
  target: Target,
  { shape: changes, signingKey }: ObjectReplacement,
): Promise<void> {
  for (;;) {
    const snapshot = await findSnapshot(kube, target);
    const live = await kube.find<StatefulSet>(pathOf(target));
    if (snapshot && live && isCurrent(snapshot, live, changes)) {
      await deleteObject(kube, target, live);
    } else if (snapshot || !live) {
      await recover(kube, target);
      if (!snapshot && !(await exists(kube, target))) throw new NoSuchWorkload(target);
    } else if (differences(live, changes).length > 0) {
      await requireReplaceable(kube, target, live, changes);
      await storeSnapshot(kube, target, { workload: live, shape: changes }, signingKey);
    } else return;
  }
}

function isCurrent({ data }: StoredSnapshot, live: StatefulSet, changes: ImmutableFields): boolean {
  const essence = ({
    metadata: { uid, generation, labels, annotations },
  }: StatefulSet): unknown => [uid, generation, labels, annotations];
  return same(essence(data.workload), essence(live)) && same(data.shape, changes);
}

/** Both writes are conditional, so neither lands after another attempt has dropped the snapshot. */
async function deleteObject(kube: Kube, target: Target, live: StatefulSet): Promise<void> {
  const kept = isBeingReplaced(live) ? live : await setFinalizer(kube, target, live, true);
  if (!kept) return;
  const options = { propagationPolicy: 'Orphan', preconditions: preconditionsOf(kept) };
  await unless([404, 409], kube.delete(pathOf(target), options));
}

/** Undefined if the object has changed or gone. */
function setFinalizer(
  kube: Kube,
  target: Target,
  { metadata: { resourceVersion, finalizers: present = [] } }: StatefulSet,
  isSet: boolean,
  annotations?: object,
): Promise<StatefulSet | undefined> {
  const others = present.filter((each) => each !== KEYS.replacing);
  const finalizers = isSet ? [...others, KEYS.replacing] : others;
  const metadata = { resourceVersion, finalizers, annotations };
  return unless([404, 409], kube.patch<StatefulSet>(pathOf(target), { metadata }));
}

async function exists(kube: Kube, target: Target): Promise<boolean> {
  const workload = await kube.find<StatefulSet>(pathOf(target));
  return workload !== undefined && !workload.metadata.deletionTimestamp;
}

/** Finishes or undoes a replacement that was interrupted, which brings a missing StatefulSet back. */
export async function restoreSnapshot({ kube }: Runtime, target: Target): Promise<void> {
  if (adapterFor(target.kind).replaceableFields === undefined) return;
  const snapshot = await findSnapshot(kube, target).catch(async (error: unknown) => {
    // Someone else's object under the snapshot's name does no harm while the workload is there.
    const isHarmless = error instanceof UnprovenSnapshot && (await kube.find(pathOf(target)));
    if (!isHarmless && !hasCode(error, 403)) throw error;
  });
  if (snapshot) await recover(kube, target);
}

async function recover(kube: Kube, target: Target): Promise<void> {
  const snapshot = await findSnapshot(kube, target);
  if (!snapshot) return;
  const { workload: stored, shape: changes } = snapshot.data;
  const found = await waitUntil(kube, target, 'deleted', isOrphanedOrKept);
  const isDeleted = found?.metadata.deletionTimestamp !== undefined;
  if (found?.metadata.uid === stored.metadata.uid && !isDeleted) {
    // A delete that is still in flight must not succeed once the snapshot is gone.
    const fenced = await setFinalizer(kube, target, found, false, newFencingToken());
    return fenced ? dropSnapshot(kube, snapshot) : recover(kube, target);
  }
  // The deleted object has every write that was made since the snapshot.
  const old = found && isDeleted ? found : stored;
  if (isDeleted && !(await setFinalizer(kube, target, old, false))) return recover(kube, target);
  if (!found || isDeleted) {
    await createSuccessor(kube, target.kind, old, changes).catch((error: unknown) => {
      // If the new values are rejected, the workload must at least come back with the old ones.
      if (isRejection(error)) return createSuccessor(kube, target.kind, old, { sizes: {} });
      throw error;
    });
  }
  await restoreOwners(kube, target, old);
  await finishReplacement(kube, target, snapshot);
}

/** False while a deleted object still waits for something other than Stayput. */
function isOrphanedOrKept(workload: StatefulSet | undefined): boolean {
  const { deletionTimestamp, finalizers } = workload?.metadata ?? {};
  return !deletionTimestamp || same(finalizers, [KEYS.replacing]);
}

async function finishReplacement(
  kube: Kube,
  target: Target,
  snapshot: StoredSnapshot,
): Promise<void> {
  const { workload: old, shape: changes } = snapshot.data;
  const live = await waitUntil(
    kube,
    target,
    'taken up',
    (set) => !set || isTakenUp(kube, target, set),
  );
  if (!live) throw new Error(`${nameOf(target)} was deleted again while it was being replaced.`);
  await restoreCurrentRevision(kube, target, live, old.status?.currentRevision);
  if (differences(live, changes).length === 0) await growClaims(kube, live, changes.sizes);
  if (await unless([403], kube.find(statePath(target)))) {
    // This makes the new object the owner of the PersistentPodState.
    await updateState(kube, target.kind, live, (records) => records);
  }
  await dropSnapshot(kube, snapshot);
}

/** Under a hold, the guard turns down the first status if every pod is up to date. */
async function isTakenUp(kube: Kube, target: Target, workload: StatefulSet): Promise<boolean> {
  if (hasObserved(workload)) return true;
  const role = await findGuardRole(kube, target);
  if (!role || !hasHold(role)) return false;
  return (await listMembers(kube, workload)).every((pod) => isControlledBy(pod, workload));
}
