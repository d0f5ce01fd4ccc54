/* What a new StatefulSet cannot be created with, and gets from the one that it replaces. */
import { same } from '../../core/api/fingerprint.js';
import type { Target } from '../../core/api/target.js';
import { pathOf } from '../../core/kinds/index.js';
import { hasObserved } from '../../core/kinds/revisions.js';
import { isOnOldRevision } from '../../core/kinds/statefulset.js';
import type { StatefulSet } from '../../core/objects/objects.js';
import { FIELD_MANAGER } from '../../core/ownership/field-managers.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { listMembers } from '../../kube/statefulset-pods.js';
import { waitUntil } from './wait-until.js';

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
  let workload: StatefulSet | undefined = live;
  for (let tries = 0; currentRevision && workload && tries < STATUS_TRIES; tries++) {
    const isKept = tries > 0 && workload.status?.currentRevision === currentRevision;
    if (isKept || !(await hasPodsBehind(kube, workload))) return;
    // The controller may still write a status that it had worked out before. Without an
    // observedGeneration it has to write once more, which shows whether it has read this one.
    const status = { currentRevision, observedGeneration: 0 };
    if (!(await unless([403], kube.patch(`${pathOf(target)}/status`, { status })))) return;
    workload = await waitUntil(kube, target, 'taken up', (set) => !set || hasObserved(set));
  }
}

/** Goes by the pods, since the first status may count none of them. */
async function hasPodsBehind(kube: Kube, workload: StatefulSet): Promise<boolean> {
  if (!hasObserved(workload)) return false;
  const pods = await listMembers(kube, workload);
  const updated = pods.filter((pod) => !isOnOldRevision(pod, workload));
  return updated.length < Math.min(pods.length, workload.spec.replicas ?? 1);
}
