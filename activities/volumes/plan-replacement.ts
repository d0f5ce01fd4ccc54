import { KEYS } from '../../core/api/keys.js';
import { Refusal } from '../../core/api/refusal.js';
import { type Target, commandLineName } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import type { ObjectReplacement } from '../../core/change/proposal.js';
import { wantedPolicyName } from '../../core/guard/objects.js';
import { guardOf, isTemporary } from '../../core/guard/role.js';
import { activeHold } from '../../core/holders/index.js';
import { adapterFor } from '../../core/kinds/index.js';
import { REVISION_LABEL } from '../../core/kinds/revisions.js';
import type { StatefulSet } from '../../core/objects/objects.js';
import { describeImmutableFields } from '../../core/progress/describe-immutable-fields.js';
import { type ImmutableFields, differences } from '../../core/volumes/immutable-fields.js';
import { isPolicyBound } from '../../kube/admission-policies.js';
import { findGuardRole } from '../../kube/attachments.js';
import type { Kube } from '../../kube/client.js';
import { isRejection } from '../../kube/errors.js';
import { requireRights } from '../../kube/rights.js';
import { listMembers } from '../../kube/statefulset-pods.js';
import { growClaims } from './growth.js';
import { newSigningKey } from './signature.js';
import { createSuccessor } from './snapshot.js';

type Strategy = StatefulSet['spec']['updateStrategy'];

export async function requireWantedPolicy(kube: Kube, installation: string): Promise<void> {
  const name = wantedPolicyName(installation);
  if (await isPolicyBound(kube, name)) return;
  throw new Refusal(`It needs the admission policy ${name} (see stayput install).`);
}

/** Refuses if the worker could not make these changes. Writes nothing. */
export async function planObjectReplacement(
  kube: Kube,
  target: Target,
  workload: StatefulSet,
  changes: ImmutableFields,
): Promise<ObjectReplacement> {
  const { namespace } = target;
  const claimVerbs = Object.keys(changes.sizes).length > 0 ? ['list', 'patch'] : [];
  await requireRights(kube, [
    ...([adapterFor(target.kind).resource, 'controllerrevisions'] as const).flatMap((resource) =>
      ['get', 'create', 'delete'].map((verb) => ({ verb, resource, namespace })),
    ),
    ...claimVerbs.map((verb) => ({ verb, resource: 'persistentvolumeclaims' as const, namespace })),
  ]);
  await requireReplaceable(kube, target, workload, changes);
  return {
    ...replacementOf(workload, changes, await growClaims(kube, workload, changes.sizes, true)),
    signingKey: newSigningKey(),
  };
}

/** `cannotGrow` says which claims the API server would not let grow. */
export function replacementOf(
  workload: StatefulSet,
  changes: ImmutableFields,
  cannotGrow?: string,
): Omit<ObjectReplacement, 'signingKey'> {
  const what = describeImmutableFields(changes);
  return {
    summary: `Replace the StatefulSet object around its running pods, for ${what}`,
    diff: differences(workload, changes),
    warnings: [
      `For ${what}, the StatefulSet object is replaced around its running pods. That restarts none of them, and no abort undoes it.`,
      ...(cannotGrow ? [`${cannotGrow} New claims get the new size.`] : []),
    ],
    cannotGrow,
    shape: changes,
  };
}

export async function requireReplaceable(
  kube: Kube,
  target: Target,
  workload: StatefulSet,
  changes: ImmutableFields,
): Promise<void> {
  const { kind } = target;
  const finalizers = workload.metadata.finalizers?.filter((each) => each !== KEYS.replacing) ?? [];
  const fields = listOf(differences(workload, changes).map((difference) => difference.path));
  const refuse = (why: string): never => {
    throw new Refusal(`Changing ${fields} means replacing the StatefulSet object, but ${why}`);
  };
  if (finalizers.length > 0) refuse(`its finalizer ${listOf(finalizers)} would hold that up.`);

  // For a moment a new StatefulSet takes its template for the current revision, and its controller
  // makes lost pods from that.
  const guard = guardOf(workload, await findGuardRole(kube, target));
  const hold = activeHold(kind, { workload, guard: isTemporary(guard) ? guard : undefined });
  const own = (hold?.strategy ?? workload.spec.updateStrategy) as Strategy;
  const isHeld = hold !== undefined || (guard !== undefined && !isTemporary(guard));
  if (own?.type !== 'OnDelete' && (!isHeld || own?.rollingUpdate?.partition)) {
    const behind = (await listMembers(kube, workload))
      .filter((pod) => pod.metadata.labels?.[REVISION_LABEL] !== workload.status?.updateRevision)
      .map((pod) => pod.metadata.name);
    if (behind.length > 0) {
      refuse(
        `the new one would lose track of the earlier revision of ${listOf(behind)}. First bring every pod up to date, with no partition: stayput rollout ${commandLineName(target)}`,
      );
    }
  }
  try {
    // Admission runs before the name is checked, so the 409 of this dry run means that it passed.
    await createSuccessor(kube, kind, workload, changes, 'All');
  } catch (error) {
    if (!isRejection(error)) throw error;
    refuse(`the API server would refuse the new one: ${error.message}`);
  }
}
