import { setTimeout as sleep } from 'node:timers/promises';
import { same } from '../../core/api/fingerprint.js';
import { Refusal } from '../../core/api/refusal.js';
import { type Target, commandLineName, nameOf } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import type { ObjectReplacement } from '../../core/change/proposal.js';
import {
  type ImmutableFields,
  differences,
  immutableChangesOf,
} from '../../core/immutable-fields.js';
import { activeHold, pathOf } from '../../core/kinds/index.js';
import { REVISION_LABEL, hasObserved } from '../../core/kinds/revisions.js';
import type { StatefulSet, Workload } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import { describeImmutableFields } from '../../core/progress/describe-immutable-fields.js';
import type { Kube } from '../../kube/client.js';
import { Unreachable, hasCode, isRejection, unless } from '../../kube/errors.js';
import { NoSuchWorkload } from '../../kube/informers/workload-informers.js';
import { newFencingToken, preconditionsOf } from '../../kube/pod-writes.js';
import { requireRights } from '../../kube/rights.js';
import { listMembers } from '../../kube/statefulset-pods.js';
import { statePath, updateState } from '../pins/state.js';
import type { Runtime } from '../runtime.js';
import { growClaims } from './growth.js';
import { newSigningKey } from './signature.js';
import {
  type StoredSnapshot,
  UnprovenSnapshot,
  dropSnapshot,
  findSnapshot,
  storeSnapshot,
  successorOf,
} from './snapshot.js';

type Strategy = StatefulSet['spec']['updateStrategy'];

const POLL_MS = 100;
/** For each wait on a controller. The activity is then tried again. */
const PATIENCE_MS = 30_000;

/** Undefined if `wanted` only spells the live fields another way. Writes nothing. */
export async function planObjectReplacement(
  kube: Kube,
  live: Workload,
  wanted: Record<string, unknown>,
): Promise<ObjectReplacement | undefined> {
  const workload = live as StatefulSet;
  const shape = immutableChangesOf(workload, wanted);
  if (!shape) return undefined;
  const { namespace } = workload.metadata;
  const claimVerbs = Object.keys(shape.sizes).length > 0 ? ['list', 'patch'] : [];
  await requireRights(kube, [
    ...(['statefulsets', 'controllerrevisions'] as const).flatMap((resource) =>
      ['get', 'create', 'delete'].map((verb) => ({ verb, resource, namespace })),
    ),
    ...claimVerbs.map((verb) => ({ verb, resource: 'persistentvolumeclaims' as const, namespace })),
  ]);
  await requireReplaceable(kube, workload, shape);
  const what = describeImmutableFields(shape);
  return {
    summary: `Replace the StatefulSet object around its running pods, for ${what}`,
    diff: differences(workload, shape),
    warnings: [
      `For ${what}, the StatefulSet object is replaced around its running pods. That restarts none of them, and a rollback does not undo it.`,
      ...(await growClaims(kube, workload, shape, true)),
    ],
    shape,
    signingKey: newSigningKey(),
  };
}

async function requireReplaceable(
  kube: Kube,
  workload: StatefulSet,
  shape: ImmutableFields,
): Promise<void> {
  const { namespace = '', name, finalizers = [] } = workload.metadata;
  const fields = listOf(differences(workload, shape).map((difference) => difference.path));
  const refuse = (why: string): never => {
    throw new Refusal(`Changing ${fields} means replacing the StatefulSet object, but ${why}`);
  };
  if (finalizers.length > 0) refuse(`its finalizer ${listOf(finalizers)} would hold that up.`);

  // A new object takes its template for the current revision, and knows no other.
  const hold = activeHold('StatefulSet', workload);
  const own = (hold?.strategy ?? workload.spec.updateStrategy) as Strategy;
  if (own?.type !== 'OnDelete' && (!hold || own?.rollingUpdate?.partition)) {
    const behind = (await listMembers(kube, workload))
      .filter((pod) => pod.metadata.labels?.[REVISION_LABEL] !== workload.status?.updateRevision)
      .map((pod) => pod.metadata.name);
    const target = commandLineName({ kind: 'StatefulSet', namespace, name });
    if (behind.length > 0) {
      refuse(
        `the new one would lose track of the earlier revision of ${listOf(behind)}. First bring every pod up to date, with no partition: stayput rollout ${target}`,
      );
    }
  }
  try {
    // Only an object that admission has passed gets as far as the conflict over its name.
    await create(kube, workload, shape, 'All');
  } catch (error) {
    if (!isRejection(error)) throw error;
    refuse(`the API server would refuse the new one: ${error.message}`);
  }
}

/** Safe to run again from any point, and beside an attempt that was given up for dead. */
export async function replaceObject(
  { kube }: Runtime,
  target: Target,
  { shape, signingKey }: ObjectReplacement,
): Promise<void> {
  for (;;) {
    const snapshot = await findSnapshot(kube, target);
    const live = await kube.find<StatefulSet>(pathOf(target));
    if (snapshot && live && isCurrent(snapshot, live, shape)) {
      // Lands only on the version in the snapshot, so the snapshot lacks nothing.
      const options = { propagationPolicy: 'Orphan', preconditions: preconditionsOf(live) };
      await unless([404, 409], kube.delete(pathOf(target), options));
    } else if (snapshot || !live) {
      if (!(await recover(kube, target)) && !snapshot) throw new NoSuchWorkload(target);
    } else if (differences(live, shape).length > 0) {
      await requireReplaceable(kube, live, shape);
      await storeSnapshot(kube, target, { workload: live, shape }, signingKey);
    } else return;
  }
}

function isCurrent({ data }: StoredSnapshot, live: StatefulSet, shape: ImmutableFields): boolean {
  const version = data.workload.metadata.resourceVersion;
  return version === live.metadata.resourceVersion && same(data.shape, shape);
}

/** Finishes a replacement that was cut short. True if that brought the workload back. */
export async function restoreSnapshot(runtime: Runtime, target: Target): Promise<boolean> {
  return target.kind === 'StatefulSet' && recover(runtime.kube, target);
}

/** The same, for a run that ended while the workload was there: before its delete, or after. */
export async function clearSnapshot(runtime: Runtime, target: Target): Promise<void> {
  const { kube } = runtime;
  if (target.kind !== 'StatefulSet') return;
  // Someone else's object is in the way only of a rollout that needs a snapshot itself.
  const snapshot = await findSnapshot(kube, target).catch((error: unknown) =>
    hasCode(error, 403) || error instanceof UnprovenSnapshot ? undefined : Promise.reject(error),
  );
  if (!snapshot) return;
  if (await kube.find(pathOf(target))) await recover(kube, target);
}

async function recover(kube: Kube, target: Target): Promise<boolean> {
  const snapshot = await findSnapshot(kube, target);
  if (!snapshot) return false;
  const { workload: old, shape } = snapshot.data;
  const found = await until(kube, target, 'deleted', (set) => !set?.metadata.deletionTimestamp);
  if (found?.metadata.uid === old.metadata.uid) {
    // A delete that is still on its way must not land once its snapshot has gone.
    if (await outdate(kube, target, found, old)) await dropSnapshot(kube, snapshot);
    else return recover(kube, target);
    return false;
  }
  if (!found) {
    await create(kube, old, shape).catch((error: unknown) => {
      // Better the old shape than no workload.
      if (isRejection(error)) return create(kube, old, { sizes: {} });
      throw error;
    });
  }
  await conclude(kube, target, snapshot);
  return !found;
}

/** Moves the workload past the snapshot's version. False if it changed meanwhile. */
async function outdate(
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

async function conclude(kube: Kube, target: Target, snapshot: StoredSnapshot): Promise<void> {
  const { workload: old, shape } = snapshot.data;
  const live = await until(kube, target, 'taken up', (set) => !set || hasObserved(set));
  if (!live) throw new Error(`${nameOf(target)} was deleted again while it was being replaced.`);
  const { managedFields = [] } = old.metadata;
  const isLost = ({ manager }: { manager?: string }): boolean =>
    !live.metadata.managedFields?.some((entry) => entry.manager === manager);
  if (
    live.metadata.generation === 1 &&
    same(live.spec.template, old.spec.template) &&
    managedFields.some(isLost)
  ) {
    // Else every field would now be ours, and Helm's next server-side apply a conflict.
    await kube.patch(pathOf(target), { metadata: { managedFields } });
  }
  if (differences(live, shape).length === 0) await growClaims(kube, live, shape);
  if (await unless([403], kube.find(statePath(target)))) {
    await updateState(kube, live, (sheet) => sheet);
  }
  await dropSnapshot(kube, snapshot);
}

function create(
  kube: Kube,
  old: StatefulSet,
  shape: ImmutableFields,
  dryRun?: 'All',
): Promise<unknown> {
  const at = path('statefulsets', old.metadata.namespace);
  return unless([409], kube.create(at, successorOf(old, shape), { query: { dryRun } }));
}

async function until(
  kube: Kube,
  target: Target,
  what: string,
  holds: (workload: StatefulSet | undefined) => boolean,
): Promise<StatefulSet | undefined> {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await sleep(POLL_MS)) {
    const workload = await kube.find<StatefulSet>(pathOf(target));
    if (holds(workload)) return workload;
  }
  throw new Unreachable(`${nameOf(target)} has not been ${what} by Kubernetes' controllers yet.`);
}
