import type { Options } from '../api/spec.js';
import type { Target } from '../api/target.js';
import { listOf } from '../api/text.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { initialDesiredState } from '../planner/initial-state.js';
import { type PlannerOutput, planPods } from '../planner/plan-pods.js';
import { PlannerInput } from '../planner/planner-input.js';
import { outdatedOf, refusalOf } from '../preview/planned-steps.js';
import type { Hold } from '../stored/hold.js';

/** What it takes to keep a workload on the last good template while it has the rejected one. */
export interface Repair {
  plan: PlannerOutput;
  /** What has happened since the rollback. */
  cause: string;
  /** Changes when there is something else to repair. */
  subject: string[];
  /** Why it cannot be done. */
  refusal?: string;
}

/** Undefined if every pod is as the rollback left it. `rollout` is the ID of the run that asks. */
export function repairOf(
  cluster: ClusterState,
  { target, options, rollout }: { target: Target; options: Options; rollout: string },
  hold: Hold,
): Repair | undefined {
  const request = { target, options, rollout, start: hold.start };
  const initial = initialDesiredState(cluster, { ...request, purpose: { kind: 'rollout' } });
  const plan = planPods(new PlannerInput(cluster, { ...initial, rollingBack: true }, hold));
  const { input, slotStates } = plan;
  const pods = outdatedOf(slotStates).flatMap(({ slot }) => slot.pod?.metadata ?? []);
  if (pods.length === 0) return undefined;
  return {
    plan,
    cause: `${listOf(pods.map(({ name }) => name))} came back on the template that was rolled back`,
    subject: pods.map(({ uid }) => uid).sort(),
    refusal: refusalOf(input, slotStates),
  };
}
