import { fingerprint } from '../api/fingerprint.js';
import { listOf } from '../api/text.js';
import type { ApiRequest } from '../kinds/adapter.js';
import { activeHold } from '../kinds/index.js';
import type { Workload } from '../kube/objects.js';
import { templateKey } from '../kube/template.js';
import type { DesiredState } from '../progress/desired-state.js';
import type { Decision, WorkloadAction } from '../progress/reconcile-result.js';
import { type Hold, NO_WRITER } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import type { ClusterState } from './cluster-state.js';
import { takeTurn } from './group.js';
import { handBack } from './hand-back.js';
import { type PlannerOutput, planPods, withDeadline } from './plan-pods.js';
import { PlannerInput } from './planner-input.js';
import { tamperingOf } from './tampering.js';

/**
 * What to do next for a workload: a write to pods or to the workload, a wait, or an end. It depends
 * on nothing but its arguments, so every worker comes to the same answer. `run` is the ID of the
 * Temporal run that asks, since only one run may write.
 */
export function plan(cluster: ClusterState, desired: DesiredState, run: string): PlannerOutput {
  const hold = activeHold(desired.target.kind, cluster.workload);
  const pods = planPods(new PlannerInput(cluster, desired, hold));
  if (desired.unconfirmed.length > 0) {
    return fence(pods, `Void any late write to ${listOf(desired.unconfirmed)}`);
  }
  if (!pods.input.policy.usesHold) return proceed(pods, pods.decision);
  if (!hold && wasHandedBack(pods)) return afterHandBack(pods);

  const tampering = tamperingOf(pods.input);
  if (!hold || tampering) {
    const failed = { kind: 'failed', why: 'the hold is gone', foreign: true } as const;
    return { ...pods, tampering, describesPods: false, next: gatesToOpen(pods) ?? failed };
  }
  // A workflow that was reset to before its abort has to learn of the rollback first.
  if (Boolean(hold.rollingBack) !== desired.rollingBack) {
    const why = 'the workflow was reset, and the hold now goes the other way';
    return { ...pods, describesPods: false, next: { kind: 'failed', why, foreign: true } };
  }
  const staysHeld = hold.writer === NO_WRITER && desired.mode === 'end';
  if (staysHeld && pods.decision.kind === 'reached') return proceed(pods, pods.decision);
  if (hold.writer !== run) return fence(pods, 'Take over from the run before');
  return proceed(pods, whileHeld(pods, hold));
}

/** Changes with anything that a write to the workload depends on, but not with its status. */
export function preconditionOf({ metadata }: Workload): string {
  const { uid, generation, annotations = {} } = metadata;
  return fingerprint([uid, generation, annotations[KEYS.hold], annotations[KEYS.handled]]);
}

function whileHeld(pods: PlannerOutput, hold: Hold): ApiRequest | Decision {
  const { desired, adapter, now } = pods.input;
  let step: ApiRequest | Decision | undefined = adapter.beforePods?.(pods, hold) ?? takeTurn(pods);
  if (!step && pods.decision.kind === 'reached') {
    if (desired.mode === 'end') step = handBack(pods, hold);
    else if (desired.mode !== 'move') step = adapter.park?.(pods, hold);
  }
  const { cooldown } = desired;
  if (step && isRequest(step) && cooldown && now < cooldown.until) {
    return { kind: 'wait', why: cooldown.why, blocked: true };
  }
  return step ?? pods.decision;
}

/** With the hold's annotation gone: whether the workload was handed back, or someone removed it. */
function wasHandedBack({ input, slotStates }: PlannerOutput): boolean {
  const { desired, adapter, policy, skip } = input;
  const { workload } = input.cluster;
  if (!policy.updatesPods) return true;
  if (workload.metadata.annotations?.[KEYS.hold] !== undefined) return false;
  if (desired.template !== templateKey(workload.spec.template)) return false;
  const { request } = desired;
  if (request?.strategies.every((own) => adapter.showsHold(workload, own))) return false;
  return !slotStates.some(({ state, slot }) => {
    if (!slot.pod) return false;
    if (!desired.rollingBack) return state === 'stale';
    const isSkipped = skip.has(slot.name) || skip.has(slot.node ?? '');
    return slot.runs === request?.template && slot.runs !== desired.template && !isSkipped;
  });
}

/**
 * A rollout still waits for its pods to be ready. A rollback does not, and reports no pods, since
 * only the hold said which of them it had to move.
 */
function afterHandBack(pods: PlannerOutput): PlannerOutput {
  const { decision } = pods;
  const { desired, adapter, cluster } = pods.input;
  const unready = !desired.rollingBack && (decision.kind === 'wait' || decision.kind === 'failed');
  const step = adapter.cleanUp?.(cluster) ?? (unready ? decision : { kind: 'reached' as const });
  return { ...proceed(pods, step), describesPods: !desired.rollingBack };
}

/** A stall can last for days, and a healthy pod must not stay out of its Services for that long. */
function gatesToOpen(pods: PlannerOutput): Decision | undefined {
  const actions = pods.actions.filter(({ verb }) => verb === 'openGate');
  if (pods.input.desired.mode !== 'stall' || actions.length === 0) return undefined;
  const summary = `${listOf(actions.map(({ pod }) => pod))}: join its Services`;
  return { kind: 'act', actions, summary };
}

function proceed(pods: PlannerOutput, step: ApiRequest | Decision): PlannerOutput {
  return isRequest(step)
    ? { ...pods, request: step, next: workloadAction(pods, step.name, step.summary) }
    : { ...pods, next: withDeadline(pods.input, step) };
}

function fence(pods: PlannerOutput, summary: string): PlannerOutput {
  return { ...pods, next: workloadAction(pods, 'fence', summary) };
}

function workloadAction(
  { input }: PlannerOutput,
  name: WorkloadAction['name'],
  summary: string,
): WorkloadAction {
  return { kind: 'chore', name, summary, basis: preconditionOf(input.cluster.workload) };
}

function isRequest(step: ApiRequest | Decision): step is ApiRequest {
  return 'method' in step;
}
