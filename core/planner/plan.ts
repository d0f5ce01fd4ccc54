import type { ApiRequest } from '../holders/api-request.js';
import type { Prerequisite } from '../holders/holder-adapter.js';
import { activeHold, guardAdapterFor, showsHold } from '../holders/index.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { templateKey } from '../objects/template.js';
import type { DesiredState } from '../progress/desired-state.js';
import type { FailureReason, Tampering } from '../reasons/failure.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';
import { type Hold, NO_WRITER, isLastingGuard } from '../stored/hold.js';
import { holdTextOf } from '../stored/read-hold.js';
import type { PlannerDecision } from './decision.js';
import { acquireGroupLease } from './group-lease.js';
import { afterHandBack, handBack } from './hand-back.js';
import { heldPlanOf } from './held-plan.js';
import { type PlannerOutput, planPods } from './plan-pods.js';
import { PlannerInput } from './planner-input.js';
import { tamperingOf, whyNotHeld } from './tampering.js';

type Step = ApiRequest | PlannerDecision;

/**
 * What to do next for a workload: a write to pods or to the workload, a wait, or an end. It depends
 * on nothing but its arguments, so every worker comes to the same answer. `run` is the ID of the
 * Temporal run that asks, since only one run may write.
 */
export function plan(cluster: ClusterState, desired: DesiredState, run: string): PlannerOutput {
  const { kind } = desired.target;
  const hold = activeHold(kind, cluster);
  const pods = planPods(new PlannerInput(cluster, desired, hold));
  if (desired.unconfirmed.length > 0) {
    return fence(pods, { kind: 'fencePods', pods: desired.unconfirmed });
  }
  if (!pods.input.policy.usesHold) return proceed(pods, pods.decision);
  if (!hold) {
    if (wasHandedBack(pods)) return finish(pods);
    return tampered(pods, whyNotHeld(cluster, desired));
  }
  const tampering = tamperingOf(cluster.workload, hold, desired.rollout);
  if (tampering) return tampered(pods, tampering);
  if (cluster.guard && guardAdapterFor(kind).controllerHasTakenOver?.(cluster, hold)) {
    return tampered(pods, { kind: 'guardLifted' });
  }
  // A workflow that was reset to before its abort does not know that the hold is rolling back.
  if (Boolean(hold.rollingBack) !== desired.rollingBack) {
    return { ...pods, describesPods: false, next: externalFailure({ kind: 'workflowReset' }) };
  }
  const staysHeld = hold.writer === NO_WRITER && desired.mode === 'end';
  if (staysHeld && pods.decision.kind === 'reached') return proceed(pods, pods.decision);
  if (hold.writer !== run) return fence(pods, { kind: 'takeOver' });
  return proceed(pods, whileHeld(pods, hold));
}

function whileHeld(pods: PlannerOutput, hold: Hold): Step {
  const { desired, holder, cooldown } = pods.input;
  const held = heldPlanOf(pods, hold);
  let step = asStep(holder.beforePods?.(held)) ?? acquireGroupLease(pods);
  if (!step && pods.decision.kind === 'reached') {
    if (desired.mode === 'end') step = asStep(handBack(pods.input, held));
    else if (desired.mode !== 'move') step = holder.park?.(held);
  }
  if (step && isRequest(step) && cooldown) {
    return { kind: 'wait', reason: cooldown.reason, blocked: true };
  }
  return step ?? pods.decision;
}

function asStep(needed: Prerequisite | undefined): Step | undefined {
  return needed && 'wait' in needed ? { kind: 'wait', reason: needed.wait, blocked: true } : needed;
}

/** For a workload with no hold: whether this run handed it back, or someone else removed the hold. */
function wasHandedBack({ input, slotStates }: PlannerOutput): boolean {
  const { cluster, desired, policy } = input;
  const { workload, guard } = cluster;
  if (!policy.updatesPods) return true;
  if (holdTextOf(cluster) !== undefined || (isLastingGuard(desired.holder) && !guard)) return false;
  if (desired.template !== templateKey(workload.spec.template)) return false;
  const { request } = desired;
  if (request?.strategies.every((own) => showsHold(desired.target.kind, cluster, own))) {
    return false;
  }
  return !slotStates.some(({ state, slot }) => {
    if (!slot.pod) return false;
    if (!desired.rollingBack) return state === 'outdated';
    const runsAborted = slot.runs === request?.template && slot.runs !== desired.template;
    return runsAborted && !input.isListedInSkip(slot);
  });
}

/**
 * A rollout still waits for its pods to be ready. A rollback does not, and reports no pods, since
 * only the hold said which of them it had to update.
 */
function finish(pods: PlannerOutput): PlannerOutput {
  const { decision } = pods;
  const { desired } = pods.input;
  const unready = !desired.rollingBack && (decision.kind === 'wait' || decision.kind === 'failed');
  const step: Step =
    asStep(afterHandBack(pods.input)) ?? (unready ? decision : { kind: 'reached' });
  return { ...proceed(pods, step), describesPods: !desired.rollingBack };
}

function tampered(pods: PlannerOutput, tampering: Tampering): PlannerOutput {
  const { target, mode } = pods.input.desired;
  // A stall can last for days, and a healthy pod must not stay out of its Services for that long.
  const writes = mode === 'stall' ? pods.podWrites.filter(({ verb }) => verb === 'openGate') : [];
  const next: PlannerDecision =
    writes.length > 0
      ? { kind: 'writePods', writes }
      : externalFailure({ kind: 'tampering', target, tampering });
  // After a lifted hold the controller moves pods to the same template, and the status follows.
  const { template, rollingBack } = pods.input.desired;
  const describesPods = !rollingBack && pods.input.target.key === template;
  return { ...pods, describesPods, next };
}

function externalFailure(reason: FailureReason): PlannerDecision {
  return { kind: 'failed', reason, external: true };
}

function proceed(pods: PlannerOutput, step: Step): PlannerOutput {
  if (!isRequest(step)) return { ...pods, next: withDeadline(pods.input, step) };
  const { name, write } = step;
  return { ...pods, request: step, next: { kind: 'writeWorkload', name, write } };
}

/** A wait with no deadline of its own fails once it has lasted for the run's timeout. */
function withDeadline(input: PlannerInput, decision: PlannerDecision): PlannerDecision {
  const { desired, now, timeout } = input;
  if (decision.kind !== 'wait' || !decision.blocked || desired.mode === 'stall') return decision;
  const until = (desired.blockedSince ?? now) + timeout;
  if (now < until) return { ...decision, until };
  const { reason: wait, external } = decision;
  return { kind: 'failed', reason: { kind: 'timedOut', timeout, wait }, external };
}

function fence(pods: PlannerOutput, write: WorkloadWrite): PlannerOutput {
  return { ...pods, next: { kind: 'writeWorkload', name: 'fence', write } };
}

function isRequest(step: Step): step is ApiRequest {
  return 'method' in step;
}
