import { milliseconds } from '../api/duration.js';
import { fingerprint } from '../api/fingerprint.js';
import type { Progress } from '../api/progress.js';
import type { HookStage } from '../api/status.js';
import { preconditionOf } from '../holders/precondition.js';
import { fencingTokenOf } from '../objects/pod.js';
import type { DesiredState } from '../progress/desired-state.js';
import { BEFORE_ROLLOUT_KEY, hookKey } from '../progress/hook-calls.js';
import type {
  Decision,
  PodAction,
  ReconcileResult,
  UpNext,
  WorkloadAction,
} from '../progress/reconcile-result.js';
import { type SlotStatus, type StatusDigest, deltaOf } from '../progress/status-delta.js';
import { type FailureReason, describeFailure } from '../reasons/failure.js';
import { describeMethodReason } from '../reasons/method.js';
import { type WaitReason, describeWait } from '../reasons/wait.js';
import { describeWorkloadWrite } from '../reasons/workload-write.js';
import { recordOf } from '../stored/pod-record.js';
import { describePodWrites } from './action-summary.js';
import type { PodWrite } from './decision.js';
import { memberOf } from './members.js';
import type { PlannerOutput } from './plan-pods.js';
import { slotStatusOf } from './pod-status.js';
import { hasRecovered, mayPass } from './recovery.js';
import { newsOf, upNextOf } from './up-next.js';

const OPEN_ENDED: WaitReason['kind'][] = [
  'window',
  'paused',
  'groupRollout',
  'predecessor',
  'otherOperator',
];

/** What the workflow is told of a plan. `known` stands for the pod statuses that it has already. */
export function resultOf(plan: PlannerOutput, known: StatusDigest): ReconcileResult {
  const { desired, hold, layout, now } = plan.input;
  const next = nextOf(plan);
  return {
    next,
    report: plan.describesPods ? deltaOf(statusesOf(plan), known) : undefined,
    total: layout.size,
    held: hold !== undefined,
    laterProgress: laterProgressOf(plan),
    recovered: hasRecovered(plan) || undefined,
    versions: desired.versions,
    blockedSince: blockedSince(desired, next, now),
    spentHooks: finishedHooks(plan),
  };
}

/** The hold is ahead of a workflow that someone has reset to the middle of its history. */
export function laterProgressOf({ input: { hold, desired } }: PlannerOutput): Progress | undefined {
  const stored = hold?.rollout === desired.rollout ? hold.progress : undefined;
  return stored && stored.revision > (desired.progress?.revision ?? 0) ? stored : undefined;
}

/** The plan's decision as the workflow gets it, with reasons turned into text. */
export function nextOf({ next, input }: PlannerOutput): ReconcileResult['next'] {
  switch (next.kind) {
    case 'writePods': {
      const actions = next.writes.map(podActionOf);
      return { kind: 'writePods', actions, summary: describePodWrites(next.writes) };
    }
    case 'writeWorkload':
      return {
        kind: 'writeWorkload',
        name: next.name,
        id: fingerprint(next.write),
        summary: describeWorkloadWrite(next.write),
        basis: preconditionOf(input.cluster),
      };
    case 'wait': {
      const { reason, blocked, until, external } = next;
      const opensAt = reason.kind === 'window' ? reason.opening.at : undefined;
      const why = describeWait(reason);
      const needsAdvance =
        (reason.kind === 'members' && reason.wait.kind === 'approval') || undefined;
      const openEnded =
        needsAdvance ?? ((!blocked && OPEN_ENDED.includes(reason.kind)) || undefined);
      return {
        kind: 'wait',
        why,
        blocked,
        until,
        external,
        opensAt,
        needsAdvance,
        openEnded,
      };
    }
    case 'failed':
      return failedDecision(next.reason, next.external);
    case 'hooks':
    case 'reached':
      return next;
  }
}

export function upNextResultOf(plan: PlannerOutput): UpNext | undefined {
  const writes = upNextOf(plan);
  if (writes.length === 0) return undefined;
  return {
    actions: writes.map(podActionOf),
    summary: describePodWrites(writes),
    news: newsOf(plan),
  };
}

/** Whether the plan still asks for the very write that the workflow was given earlier. */
export function isStillPlanned(plan: PlannerOutput, { name, basis, id }: WorkloadAction): boolean {
  const next = nextOf(plan);
  return (
    next.kind === 'writeWorkload' && next.basis === basis && next.name === name && next.id === id
  );
}

export function failedDecision(reason: FailureReason, external?: boolean): Decision {
  return {
    kind: 'failed',
    why: describeFailure(reason),
    external,
    mayPass: mayPass(reason) || undefined,
  };
}

export function podActionOf({ verb, followedBy, slot, pod, outdated }: PodWrite): PodAction {
  const { uid } = pod.metadata;
  const action = { verb, slot: slot.id, pod: slot.name, uid, stamp: fencingTokenOf(pod) };
  if (!outdated) return action;
  const { kind, reason } = outdated.method;
  return {
    ...action,
    followedBy,
    method: kind,
    why: describeMethodReason(reason),
    unresponsiveNode: reason.kind === 'patchIgnored' ? slot.node : undefined,
  };
}

/** The result when Kubernetes gave `error`, or with none, when the workload is gone. */
export function resultWithoutCluster(
  desired: DesiredState,
  now: number,
  error?: string,
): ReconcileResult {
  const { versions } = desired;
  if (error === undefined) return { next: { kind: 'workloadDeleted' }, versions, spentHooks: [] };
  const since = desired.blockedSince ?? now;
  const next = waitForApiServer(desired, now - since, error);
  return { next, versions, blockedSince: since, spentHooks: [] };
}

function waitForApiServer(
  { options, mode }: DesiredState,
  waited: number,
  message: string,
): Decision {
  const wait: WaitReason = { kind: 'apiServer', message };
  const timeout = milliseconds(options.timeout);
  return waited >= timeout && (mode === 'move' || mode === 'end')
    ? failedDecision({ kind: 'timedOut', timeout, wait }, true)
    : { kind: 'wait', why: describeWait(wait), blocked: true };
}

export function statusesOf({ input, slotStates }: PlannerOutput): SlotStatus[] {
  return slotStates.map((slotState) => slotStatusOf(input, slotState));
}

/** Since when the run has made no progress. */
export function blockedSince(
  desired: DesiredState,
  next: ReconcileResult['next'],
  now: number,
): number | undefined {
  if (next.kind === 'wait') return next.blocked ? (desired.blockedSince ?? now) : undefined;
  // A write that is refused again and again is no progress. The time is cleared when one succeeds.
  return next.kind === 'writePods' || next.kind === 'writeWorkload'
    ? desired.blockedSince
    : undefined;
}

/** The keys of hooks whose pod is gone or has finished its update. */
function finishedHooks({ input, slotStates }: PlannerOutput): string[] {
  const keys = Object.keys(input.desired.hooks);
  if (keys.length === 0) return [];
  const needed = new Set(
    slotStates.flatMap(({ state, slot: { pod } }) => {
      if (!pod || (state === 'updated' && recordOf(pod)?.settled)) return [];
      const stages: HookStage[] = ['beforeUpdate', 'afterReady'];
      // If the pod is elected again before it goes down, it has to hand over again.
      const hasHandedOver =
        memberOf(input, pod)?.role === 'Follower' &&
        input.desired.hooks[hookKey('handOver', pod.metadata.uid)] === 'passed';
      if (!hasHandedOver) stages.push('handOver');
      return stages.map((stage) => hookKey(stage, pod.metadata.uid));
    }),
  );
  return keys.filter((key) => !needed.has(key) && key !== BEFORE_ROLLOUT_KEY);
}
