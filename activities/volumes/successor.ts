/* What a new StatefulSet cannot be created with, and gets from the one that it replaces. */
import { setTimeout as sleep } from 'node:timers/promises';
import { same } from '../../core/api/fingerprint.js';
import type { Target } from '../../core/api/target.js';
import { pathOf } from '../../core/kinds/index.js';
import type { StatefulSet } from '../../core/objects/objects.js';
import { FIELD_MANAGER } from '../../core/ownership/field-managers.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';

const POLL_MS = 100;
const STATUS_TRIES = 5;

/** Otherwise Stayput would own every field, and Helm's next server-side apply would conflict. */
export async function restoreOwners(kube: Kube, target: Target, old: StatefulSet): Promise<void> {
  const live = await kube.find<StatefulSet>(pathOf(target));
  const managedFields =
    old.metadata.managedFields?.filter(({ manager }) => manager !== FIELD_MANAGER) ?? [];
  const isLost = ({ manager }: { manager?: string }): boolean =>
    !live?.metadata.managedFields?.some((entry) => entry.manager === manager);
  if (
    live?.metadata.generation === 1 &&
    same(live.spec.template, old.spec.template) &&
    managedFields.some(isLost)
  ) {
    await kube.patch(pathOf(target), { metadata: { managedFields } });
  }
}

/**
 * A new StatefulSet takes its template for the current revision. With pods still behind, kubectl and
 * Argo CD could read that as a finished update.
 */
export async function restoreCurrentRevision(
  kube: Kube,
  target: Target,
  live: StatefulSet,
  currentRevision: string | undefined,
): Promise<void> {
  const isWrong = ({ status }: StatefulSet): boolean =>
    status?.currentRevision !== currentRevision &&
    (status?.updatedReplicas ?? 0) < (status?.replicas ?? 0);
  let workload: StatefulSet | undefined = live;
  // The controller may be writing a status that it had worked out before.
  for (let tries = 0; currentRevision && workload && tries < STATUS_TRIES; tries++) {
    if (isWrong(workload)) {
      await unless([403], kube.patch(`${pathOf(target)}/status`, { status: { currentRevision } }));
    } else if (tries > 0) return;
    await sleep(POLL_MS);
    workload = await kube.find<StatefulSet>(pathOf(target));
  }
}
