import { Refusal } from '../../core/api/refusal.js';
import { type Target, nameOf } from '../../core/api/target.js';
import { adapterFor } from '../../core/kinds/index.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { saysObjectIsMissing } from '../../kube/error-message.js';
import { hasCode } from '../../kube/errors.js';
import { requireRights } from '../../kube/rights.js';
import type { PersistentPodState } from './state.js';

const RIGHTS = [
  ['persistentpodstates', ['get', 'watch', 'create', 'update']],
  ['roles', ['get', 'create', 'delete']],
  ['rolebindings', ['get', 'create', 'delete']],
] as const;

/** The workload's PersistentPodState, if it has one. Refuses if the workload cannot be pinned. */
export async function readState(
  kube: Kube,
  target: Target,
): Promise<PersistentPodState | undefined> {
  const { kind, namespace, name } = target;
  if (!adapterFor(kind).stableNames) {
    throw new Refusal(
      `${nameOf(target)} cannot be pinned: only a StatefulSet's pods keep their names.`,
    );
  }
  try {
    return await kube.get<PersistentPodState>(path('persistentpodstates', namespace, name));
  } catch (error) {
    if (hasCode(error, 403)) throw new Refusal(`The worker may not use pins: ${error.message}.`);
    if (!hasCode(error, 404)) throw error;
    if (saysObjectIsMissing(error.message, name)) return undefined;
    throw new Refusal('Pins are not installed in this cluster. Set them up with: stayput install');
  }
}

export async function requirePinRights(kube: Kube, { namespace }: Target): Promise<void> {
  await requireRights(
    kube,
    RIGHTS.flatMap(([resource, verbs]) => verbs.map((verb) => ({ verb, resource, namespace }))),
  );
}
