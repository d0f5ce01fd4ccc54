import { fingerprint } from '../../core/api/fingerprint.js';
import { releaseRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { options } from '../../core/api/spec.js';
import { nameOf } from '../../core/api/target.js';
import { guardRules, rulesPatch } from '../../core/guard/objects.js';
import { guardPath } from '../../core/guard/role.js';
import { liftedHoldRemoval, releaseWrite } from '../../core/hold/release.js';
import { activeHold } from '../../core/holders/index.js';
import { pathOf } from '../../core/kinds/index.js';
import { conditionalPatch } from '../../core/kinds/object-edit.js';
import { initialDesiredState } from '../../core/planner/initial-state.js';
import { planPods } from '../../core/planner/plan-pods.js';
import { PlannerInput } from '../../core/planner/planner-input.js';
import { holdTextOf } from '../../core/stored/read-hold.js';
import { disown } from '../../kube/field-ownership.js';
import { requireRights, writeRights } from '../../kube/rights.js';
import { currentRun } from '../reconcile/current-plan.js';
import type { Runtime } from '../runtime.js';
import { restoreSnapshot } from '../volumes/replace-statefulset.js';
import { type Prepared, initialStatusOf, usesOf } from './prepared.js';
import {
  type Caller,
  newStart,
  refuseAnothers,
  refuseLiftedGuard,
  withFreshState,
} from './request-context.js';
import { moveAnothersHoldToSpec } from './take-over.js';

export async function prepareRelease(
  runtime: Runtime,
  input: unknown,
  caller: Caller,
): Promise<Prepared> {
  const request = parse(releaseRequest, input, 'request');
  const { target, force, timeout } = request;
  await restoreSnapshot(runtime, target);
  return withFreshState(runtime, target, async (cluster) => {
    refuseLiftedGuard(cluster, { ...caller, byWorker: undefined });
    refuseAnothers(runtime, cluster, target, request.takeOver && !caller.holdsAgain);
    const { workload } = cluster;
    const earlier = activeHold(target.kind, cluster);
    const start = earlier?.start ?? (await newStart(runtime, cluster, caller.rollout));
    const initial = initialDesiredState(cluster, {
      target,
      purpose: { kind: 'release', force },
      options: options.parse({ timeout }),
      rollout: caller.rollout,
      start,
    });
    const desired = { ...initial, rollingBack: earlier?.rollingBack === true };
    const plan = planPods(new PlannerInput(cluster, desired, earlier));
    const memo = { target, request: fingerprint(request), change: 'release' };
    const prepared = { ...initialStatusOf(plan), memo, notes: [] };
    if (!earlier) {
      const { guard } = cluster;
      // The Role loses a hold that is damaged, and with `force` the guard is lifted too.
      if (guard && (force || holdTextOf(cluster) !== undefined)) {
        const rules = force ? [] : guardRules(target, runtime.policy.guardName);
        await runtime.kube.patch(guardPath(target), rulesPatch(guard, rules), { as: 'json' });
      }
      const removal = liftedHoldRemoval(plan);
      const patch = removal && conditionalPatch(workload, removal);
      if (patch) await runtime.kube.patch(pathOf(target), patch, { as: 'json' });
      await disown(runtime.kube, target, { before: workload });
      return { ...prepared, done: `${nameOf(target)} is not held` };
    }
    const write = releaseWrite(
      plan,
      { ...earlier, installation: runtime.policy.guardName },
      currentRun(),
    );
    if (await moveAnothersHoldToSpec(runtime, target, cluster)) {
      return prepareRelease(runtime, input, caller);
    }
    await requireRights(runtime.kube, writeRights(target, usesOf(plan)));
    return { ...prepared, write };
  });
}
