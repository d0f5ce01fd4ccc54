import {
  planObjectReplacement,
  requireWantedPolicy,
} from '../activities/volumes/plan-replacement.js';
import { Refusal } from '../core/api/refusal.js';
import { type Target, commandLineName } from '../core/api/target.js';
import { guardOf, installationOf, isTemporary } from '../core/guard/role.js';
import { ownPartition } from '../core/kinds/statefulset.js';
import type { ObservedWorkload, StatefulSet } from '../core/objects/objects.js';
import { type RolloutObject, conditionOf } from '../core/objects/rollout-object.js';
import { templateKey } from '../core/objects/template.js';
import { readManaged } from '../core/options/managed.js';
import { describeImmutableFields } from '../core/progress/describe-immutable-fields.js';
import { handledOf } from '../core/stored/handled.js';
import { rejectsTemplate } from '../core/stored/hold.js';
import { storedHold } from '../core/stored/read-hold.js';
import type { ImmutableFields } from '../core/volumes/immutable-fields.js';
import { isBeingReplaced, putBack } from '../core/volumes/wanted.js';
import { findGuardRole, listPolicies } from '../kube/attachments.js';
import type { Kube } from '../kube/client.js';
import { rolloutPath } from '../kube/rollout-object.js';
import type { AdmissionRequest, Answer } from './review.js';

/**
 * Lets a write change a managed StatefulSet's immutable fields, if a rollout can apply them. Any
 * other write is left as it is, for Kubernetes to reject.
 */
export async function reviewStatefulSet(
  kube: Kube,
  installation: string,
  { namespace = '', dryRun, object, oldObject }: AdmissionRequest<StatefulSet>,
): Promise<Answer> {
  if (!object?.spec || !oldObject?.spec) return {};
  const [old, written] = [oldObject as StatefulSet, object as StatefulSet];
  const target = { kind: 'StatefulSet', namespace, name: old.metadata.name } as const;
  const [role, policies] = await Promise.all([
    findGuardRole(kube, target),
    listPolicies(kube, namespace),
  ]);
  const observed = { workload: written, guard: guardOf(old, role), policies };
  if (!readManaged(observed) || (role && installationOf(role) !== installation)) return {};
  try {
    const result = putBack(old, written);
    if (!result) return {};
    const { workload, changes, warnings } = result;
    if (changes) {
      await requireApplicable(kube, installation, target, old, { ...observed, workload }, changes);
      const next = `A rollout applies ${describeImmutableFields(changes)}. Follow it with: stayput wait ${commandLineName(target)}`;
      if (!dryRun) warnings.push(next);
    }
    const patch = [
      { op: 'add', path: '/metadata/annotations', value: workload.metadata.annotations },
      { op: 'add', path: '/spec', value: workload.spec },
    ];
    return { patch, warnings };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { warnings: [`Stayput cannot apply this either. ${error.message}`] };
  }
}

async function requireApplicable(
  kube: Kube,
  installation: string,
  target: Target,
  old: StatefulSet,
  observed: ObservedWorkload<StatefulSet>,
  changes: ImmutableFields,
): Promise<void> {
  const { workload } = observed;
  const why = whyNoRollout(observed, await kube.find<RolloutObject>(rolloutPath(target)));
  if (why) throw new Refusal(why);
  const isNewTemplate = templateKey(workload.spec.template) !== templateKey(old.spec.template);
  if (isNewTemplate && ownPartition(workload.spec.updateStrategy ?? {}) > 0) {
    throw new Refusal('Behind a partition, change the template in another write.');
  }
  await requireWantedPolicy(kube, installation);
  if (isBeingReplaced(old)) return;
  const { cannotGrow } = await planObjectReplacement(kube, target, workload, changes);
  if (cannotGrow) throw new Refusal(cannotGrow);
}

/** Why no worker would start a rollout after this write. */
function whyNoRollout(
  observed: ObservedWorkload,
  object: RolloutObject | undefined,
): string | undefined {
  const { workload, guard } = observed;
  const { holder, problem } = readManaged(observed) ?? {};
  const isKept =
    holder === 'guard' ? guard && !isTemporary(guard) : conditionOf(object, 'Guarded') && !guard;
  if (!isKept) return 'It is not guarded yet. See: kubectl get stay -o wide';
  const [hold, handled] = [storedHold(observed), handledOf(workload)];
  const rejected = rejectsTemplate(hold) ? hold?.template : handled?.rejected && handled.template;
  return rejected === templateKey(workload.spec.template)
    ? 'Its template was rolled back, so revert or correct that too.'
    : problem;
}
