import type { StayOptions } from '../api/contract.js';
import { adapterFor } from '../kinds/index.js';
import { type PlannerOutput, methodsOf } from '../planner/plan-pods.js';
import { neededOptionsOf } from '../preview/hints.js';
import { addedTo, lackOf } from '../preview/stay-options.js';
import { type RolloutRequest, draftRollout } from './propose.js';

/**
 * The options that this request lacks to keep its pods. They are tried on the planner, and
 * undefined means that none would help.
 */
export function optionsToStayInPlace(
  request: RolloutRequest,
  plan: PlannerOutput,
): StayOptions | undefined {
  const { spec, cluster, resolved } = request;
  const recreatedIn = (each: PlannerOutput): number =>
    methodsOf(each).filter(({ kind }) => kind === 'Recreate').length;
  if (recreatedIn(plan) === 0) return {};
  const { options } = neededOptionsOf(plan.input, plan.slotStates);
  const surges = adapterFor(spec.target.kind).surgesByDefault?.({
    ...cluster,
    workload: resolved.workload,
  });
  return [options, ...(surges ? [{ ...options, maxUnavailable: 1 }] : [])]
    .map((each) => lackOf(each, spec))
    .find((lacking) => {
      const helped = draftRollout({ ...request, spec: { ...spec, ...addedTo(spec, lacking) } });
      return recreatedIn(helped.plan) < recreatedIn(plan);
    });
}
