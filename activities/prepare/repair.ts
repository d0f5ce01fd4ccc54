import { initialProgress } from '../../core/api/progress.js';
import { Refusal } from '../../core/api/refusal.js';
import { type Spec, specFingerprint } from '../../core/api/spec.js';
import { repairOf } from '../../core/hold/repair.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { templateKey } from '../../core/objects/template.js';
import { rejectsTemplate } from '../../core/stored/hold.js';
import { storedHold } from '../../core/stored/read-hold.js';
import { requireRights, writeRights } from '../../kube/rights.js';
import type { Runtime } from '../runtime.js';
import { type Prepared, initialStatusOf, usesOf } from './prepared.js';
import { type Caller, refuseBadHooksAndChecks } from './request-context.js';

/** A run that goes on with an earlier rollback, since the workload still has the failed template. */
export async function prepareRepair(
  runtime: Runtime,
  cluster: ClusterState,
  spec: Spec,
  { rollout }: Caller,
): Promise<Prepared> {
  const { target, ...options } = spec;
  const hold = storedHold(cluster);
  const template = templateKey(cluster.workload.spec.template);
  const repair =
    hold?.template === template &&
    rejectsTemplate(hold) &&
    repairOf(cluster, { target, options, rollout }, hold);
  if (!repair) throw new Refusal('No pod has to be put back any more.');
  if (repair.refusal) throw new Refusal(repair.refusal);
  await refuseBadHooksAndChecks(runtime, options, target, hold.good);
  await requireRights(runtime.kube, writeRights(target, usesOf(repair.plan)));
  const status = initialStatusOf(repair.plan);
  const memo = {
    target,
    request: specFingerprint(spec),
    template,
    fallback: templateKey(hold.good),
    change: 'back to the last good template',
    heldBy: 'guard',
  };
  // As a rollout that has just been aborted, it takes the hold over with its next write.
  const desired = { ...status.desired, rollingBack: false };
  const progress = { ...initialProgress(), revision: 1, template, abort: repair.cause };
  return {
    ...status,
    desired,
    memo,
    notes: [],
    resumes: true,
    progress,
    lastHold: hold,
    held: true,
  };
}
