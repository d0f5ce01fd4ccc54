import { fingerprint } from '../../core/api/fingerprint.js';
import { Refusal } from '../../core/api/refusal.js';
import { releaseRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { options } from '../../core/api/spec.js';
import { type Target, commandLineName, nameOf } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import { initialDesiredState } from '../../core/change/initial-state.js';
import { writerAfter } from '../../core/hold/next-hold.js';
import { activeHold, adapterFor, pathOf } from '../../core/kinds/index.js';
import { conditionalPatch, holdAnnotation } from '../../core/kinds/object-edit.js';
import type { Workload } from '../../core/kube/objects.js';
import { planPods } from '../../core/planner/plan-pods.js';
import { preconditionOf } from '../../core/planner/plan.js';
import { PlannerInput } from '../../core/planner/planner-input.js';
import { storedHold, strategyToHandBack } from '../../core/stored/hold.js';
import { KEYS } from '../../core/stored/keys.js';
import type { Kube } from '../../kube/client.js';
import { disown } from '../../kube/field-ownership.js';
import { requireRights, writeRights } from '../../kube/rights.js';
import { currentRun } from '../reconcile/current-plan.js';
import type { Runtime } from '../runtime.js';
import { clearSnapshot } from '../volumes/replace-statefulset.js';
import { type Prepared, initialStatusOf, usesOf } from './prepared.js';
import { type Caller, newLineage, withFreshState } from './request-context.js';

export async function prepareRelease(
  runtime: Runtime,
  input: unknown,
  caller: Caller,
): Promise<Prepared> {
  const request = parse(releaseRequest, input, 'request');
  const { target, force, timeout } = request;
  await clearSnapshot(runtime, target);
  return withFreshState(runtime, target, async (cluster) => {
    const { workload } = cluster;
    const earlier = activeHold(target.kind, workload);
    const lineage = earlier?.lineage ?? (await newLineage(runtime, cluster, caller.rollout));
    const initial = initialDesiredState(cluster, {
      target,
      purpose: { kind: 'release', force },
      options: options.parse({ timeout }),
      rollout: caller.rollout,
      lineage,
    });
    const desired = { ...initial, rollingBack: earlier?.rollingBack === true };
    const plan = planPods(new PlannerInput(cluster, desired, earlier));
    const memo = { target, request: fingerprint(request), change: 'release' };
    const prepared = { ...initialStatusOf(plan), memo, notes: [] };
    if (!earlier) {
      await removeLiftedHold(runtime.kube, target, workload);
      return { ...prepared, done: `${nameOf(target)} is not held` };
    }
    const atRisk = adapterFor(target.kind).wouldReplace(
      cluster,
      plan.input.layout.slots,
      strategyToHandBack(earlier),
    );
    if (atRisk.length > 0 && !force) {
      throw new Refusal(
        `Its own strategy would replace ${listOf(atRisk.map(({ name }) => name))}. ` +
          `Finish with stayput rollout ${commandLineName(target)}, or let it with --force.`,
      );
    }
    await requireRights(runtime.kube, writeRights(target, usesOf(plan)));
    const hold = {
      ...earlier,
      rollout: caller.rollout,
      writer: writerAfter(earlier, desired, currentRun()),
      template: desired.template,
    };
    return { ...prepared, write: { basis: preconditionOf(workload), edit: {}, hold } };
  });
}

/** Removes what is left of a hold that someone has lifted by hand, or damaged. */
async function removeLiftedHold(kube: Kube, target: Target, workload: Workload): Promise<void> {
  if (workload.metadata.annotations?.[KEYS.hold] !== undefined) {
    const adapter = adapterFor(target.kind);
    const lifted = storedHold(workload);
    const strategy = lifted && adapter.userStrategy?.(workload, lifted);
    const spec = strategy && { [adapter.strategyField]: strategy };
    const patch = conditionalPatch(workload, { spec, annotations: holdAnnotation(undefined) });
    await kube.patch(pathOf(target), patch, { as: 'json' });
  }
  await disown(kube, target, { before: workload });
}
