import { setTimeout as sleep } from 'node:timers/promises';
import { same } from '../../core/api/fingerprint.js';
import { type Target, nameOf } from '../../core/api/target.js';
import type { ObjectReplacement } from '../../core/change/proposal.js';
import { adapterFor, pathOf } from '../../core/kinds/index.js';
import { hasObserved } from '../../core/kinds/revisions.js';
import type { StatefulSet } from '../../core/objects/objects.js';
import { type ImmutableFields, differences } from '../../core/volumes/immutable-fields.js';
import type { Kube } from '../../kube/client.js';
import { Unreachable, hasCode, isRejection, unless } from '../../kube/errors.js';
import { newFencingToken, preconditionsOf } from '../../kube/pod-writes.js';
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

const POLL_MS = 100;
/** How long one wait for a controller may take. Temporal then retries the activity. */
const CONTROLLER_TIMEOUT_MS = 30_000;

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
      // Conditional on the version in the snapshot, so no later change to the workload is lost.
      const options = { propagationPolicy: 'Orphan', preconditions: preconditionsOf(live) };
      await unless([404, 409], kube.delete(pathOf(target), options));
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
  const version = data.workload.metadata.resourceVersion;
  return version === live.metadata.resourceVersion && same(data.shape, changes);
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
  const { workload: old, shape: changes } = snapshot.data;
  const found = await waitUntil(kube, target, 'deleted', (set) => !set?.metadata.deletionTimestamp);
  if (found?.metadata.uid === old.metadata.uid) {
    // A delete that is still in flight must not succeed once the snapshot is gone.
    const fenced = await fenceDelete(kube, target, found, old);
    return fenced ? dropSnapshot(kube, snapshot) : recover(kube, target);
  }
  if (!found) {
    await createSuccessor(kube, target.kind, old, changes).catch((error: unknown) => {
      // If the new values are rejected, the workload must at least come back with the old ones.
      if (isRejection(error)) return createSuccessor(kube, target.kind, old, { sizes: {} });
      throw error;
    });
  }
  await finishReplacement(kube, target, snapshot);
}

/**
 * Changes the workload's resourceVersion, so that an earlier attempt's conditional delete fails if
 * it arrives late. False on a conflict.
 */
async function fenceDelete(
  kube: Kube,
  target: Target,
  live: StatefulSet,
  old: StatefulSet,
): Promise<boolean> {
  const { resourceVersion } = live.metadata;
  if (resourceVersion !== old.metadata.resourceVersion) return true;
  const metadata = { resourceVersion, annotations: newFencingToken() };
  return (await unless([404, 409], kube.patch(pathOf(target), { metadata }))) !== undefined;
}

async function finishReplacement(
  kube: Kube,
  target: Target,
  snapshot: StoredSnapshot,
): Promise<void> {
  const { workload: old, shape: changes } = snapshot.data;
  const live = await waitUntil(kube, target, 'taken up', (set) => !set || hasObserved(set));
  if (!live) throw new Error(`${nameOf(target)} was deleted again while it was being replaced.`);
  const { managedFields = [] } = old.metadata;
  const isLost = ({ manager }: { manager?: string }): boolean =>
    !live.metadata.managedFields?.some((entry) => entry.manager === manager);
  if (
    live.metadata.generation === 1 &&
    same(live.spec.template, old.spec.template) &&
    managedFields.some(isLost)
  ) {
    // Otherwise Stayput would own every field, and Helm's next server-side apply would conflict.
    await kube.patch(pathOf(target), { metadata: { managedFields } });
  }
  if (differences(live, changes).length === 0) await growClaims(kube, live, changes);
  if (await unless([403], kube.find(statePath(target)))) {
    // This makes the new object the owner of the PersistentPodState.
    await updateState(kube, target.kind, live, (records) => records);
  }
  await dropSnapshot(kube, snapshot);
}

async function waitUntil(
  kube: Kube,
  target: Target,
  what: string,
  condition: (workload: StatefulSet | undefined) => boolean,
): Promise<StatefulSet | undefined> {
  for (const end = Date.now() + CONTROLLER_TIMEOUT_MS; Date.now() < end; await sleep(POLL_MS)) {
    const workload = await kube.find<StatefulSet>(pathOf(target));
    if (condition(workload)) return workload;
  }
  throw new Unreachable(`${nameOf(target)} has not been ${what} by Kubernetes' controllers yet.`);
}
