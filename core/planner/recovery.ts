import type { Pod } from '../objects/objects.js';
import { modeOf } from '../progress/step-state.js';
import type { FailureReason } from '../reasons/failure.js';
import type { PodFailure } from '../reasons/pod.js';
import { failingContainerOf } from '../update/evidence.js';
import { type PlannerOutput, planPods } from './plan-pods.js';
import { PlannerInput } from './planner-input.js';
import { wasUpdatedByRollout } from './update-progress.js';

/* A rolling update goes on when a late image arrives or a dependency returns. So does a stall. */

/** A container with no readiness probe is ready between two crashes. */
export const STAYS_UP_MS = 120_000;

const PASSING: PodFailure['kind'][] = [
  'cannotPull',
  'crashing',
  'notRestarted',
  'notReady',
  'stillTerminating',
  'successor',
];

/** Whether the cluster alone can show that the cause has gone. A hook or a check cannot. */
export function mayPass(reason: FailureReason): boolean {
  if (reason.kind === 'tampering') return reason.tampering.kind === 'templateChanged';
  if (reason.kind !== 'pods') return reason.kind === 'timedOut';
  return reason.failed.every(({ failure }) => PASSING.includes(failure.kind));
}

/** The pods that are updated and ready now, and have crashed since their update. */
export function podsThatCrashed({ input, slotStates }: PlannerOutput): Pod[] {
  return slotStates.flatMap(({ state, slot: { pod } }) =>
    state === 'updated' && pod && wasUpdatedByRollout(input, pod) && failingContainerOf(pod)?.exit
      ? [pod]
      : [],
  );
}

export function hasRecovered(plan: PlannerOutput): boolean {
  const { cluster, desired, hold, layout, now } = plan.input;
  const { progress } = desired;
  if (!progress?.stall?.mayPass || progress.superseded || plan.next.kind !== 'reached') {
    return false;
  }
  if (plan.slotStates.some(({ state }) => state === 'failed' || state === 'updating')) return false;
  const isOnTrial = (pod: Pod): boolean => now < cluster.observationOf(pod).since + STAYS_UP_MS;
  if (podsThatCrashed(plan).some(isOnTrial)) return false;

  const goingOn = { ...desired, mode: modeOf({ ...progress, stall: undefined }) };
  const { decision } = planPods(new PlannerInput(cluster, goingOn, hold));
  if (decision.kind !== 'wait') return decision.kind !== 'failed';
  // It is the stall that keeps a Deployment's next extra pod from being started.
  return (
    !decision.blocked || (decision.reason.kind === 'surgePod' && layout.scalesReplicaSets === true)
  );
}
