import { same } from '../api/fingerprint.js';
import type { HookStage } from '../api/status.js';
import type { ApiRequest } from '../holders/api-request.js';
import type { Workload } from '../objects/objects.js';
import { type HookCall, callOn, callOnce } from '../progress/hook-calls.js';
import type { PodWait } from '../reasons/pod.js';
import type { WaitReason } from '../reasons/wait.js';
import { wasTerminatingBefore } from '../stored/hold.js';
import type { Method } from '../update/method.js';
import { whyDown } from './budget.js';
import type { PlannerDecision, PodWrite } from './decision.js';
import { ANSWERS_LAST_MS } from './members.js';
import type { PlannerInput } from './planner-input.js';
import { podMaintenance } from './pod-maintenance.js';
import { type Batch, selectBatch, writesOf } from './select-batch.js';
import { type SlotState, slotStateOf } from './slot-state.js';
import { availableAt, wasUpdatedByRollout } from './update-progress.js';

export interface PlannerOutput<W extends Workload = Workload> {
  input: PlannerInput<W>;
  slotStates: SlotState[];
  batch: Batch;
  /** What the pods alone call for. */
  decision: PlannerDecision;
  /** What to do: that decision, unless the workload or its hold needs something first. */
  next: PlannerDecision;
  /** Every write to a pod that may be made now, also when something else is to be done first. */
  podWrites: PodWrite[];
  /** The request behind `next`, if that is a write to the workload. Fencing has none. */
  request?: ApiRequest;
  /** False when `slotStates` compare the pods with another template than the run's own. */
  describesPods: boolean;
  /** When the answer may change by time alone. */
  until: number;
}

/** The part of the plan that concerns pods. */
export function planPods(input: PlannerInput): PlannerOutput {
  const { desired, layout, cooldown, now } = input;
  const slotStates = layout.slots.map((slot) => slotStateOf(input, slot));
  const batch = selectBatch(input, slotStates);
  const failure = desired.mode === 'stall' ? undefined : failureOf(slotStates, batch);
  const delay = layout.controllerLag ?? cooldown?.reason;
  const times = [cooldown?.until, ...deadlinesOf(input, slotStates, batch)];

  const podWrites = failure || delay ? [] : writesOf(input, batch);
  const selected = new Set<SlotState>(batch.selected.map(({ outdated }) => outdated));
  for (const slotState of cooldown ? [] : slotStates) {
    const { slot } = slotState;
    if (!slot.pod || selected.has(slotState)) continue;
    const maintenance = podMaintenance(input, slotState, slot.pod);
    if (!maintenance) continue;
    if (maintenance.at > now) times.push(maintenance.at);
    else podWrites.push({ verb: maintenance.verb, slot, pod: slot.pod });
  }
  const calls = desired.mode === 'stall' ? [] : hookCalls(slotStates, batch);

  let decision: PlannerDecision;
  if (failure) decision = failure;
  else if (calls.length > 0) decision = { kind: 'hooks', calls };
  else if (podWrites.length > 0) decision = { kind: 'writePods', writes: podWrites };
  else decision = waitOrEnd(input, slotStates, batch, delay);
  const until = times.reduce<number>(
    (first, at = 0) => (at > now ? Math.min(first, at) : first),
    Infinity,
  );
  return {
    input,
    slotStates,
    batch,
    decision,
    next: decision,
    podWrites,
    describesPods: true,
    until,
  };
}

/** How each outdated pod would be updated. */
export function methodsOf({ slotStates }: PlannerOutput): Method[] {
  return slotStates.flatMap((each) => (each.state === 'outdated' ? [each.method] : []));
}

function failureOf(slotStates: SlotState[], { impossible }: Batch): PlannerDecision | undefined {
  const slots = slotStates.filter((slotState) => slotState.state === 'failed');
  if (slots.length === 0) {
    return impossible && { kind: 'failed', reason: { kind: 'pods', failed: [impossible] } };
  }
  const failed = slots.map(({ slot, failure }) => ({ pod: slot.name, failure }));
  const external = slots.every((slotState) => slotState.external) || undefined;
  return { kind: 'failed', reason: { kind: 'pods', failed }, external };
}

function deadlinesOf(
  input: PlannerInput,
  slotStates: SlotState[],
  batch: Batch,
): (number | undefined)[] {
  const { answers } = input.cluster;
  return [
    ...slotStates.flatMap(({ down, slot }) => {
      const awaited = slot.successor?.pod ?? (down ? slot.pod : undefined);
      return awaited ? [availableAt(input, awaited)] : [];
    }),
    batch.obstacle?.kind === 'members' && answers ? answers.at + ANSWERS_LAST_MS : undefined,
    input.startWait?.kind === 'settling' ? input.startWait.until : undefined,
    input.startWait?.kind === 'window' ? input.startWait.opening.at : undefined,
    ...slotStates.flatMap((each) => (each.state === 'updating' ? [each.until] : [])),
    ...batch.selected.map(({ step }) => (step.kind === 'wait' ? step.until : undefined)),
  ];
}

function hookCalls(slotStates: SlotState[], batch: Batch): HookCall[] {
  const call = (stage: HookStage, { slot: { pod } }: SlotState): HookCall[] =>
    pod ? [callOn(stage, pod)] : [];
  return [
    ...batch.selected.flatMap(({ outdated, step }) => {
      if (step.kind !== 'hooks') return [];
      const { stage, successor } = step;
      if (stage === 'beforeRollout') return [callOnce(stage)];
      return call(stage, outdated).map((each) => (successor ? { ...each, successor } : each));
    }),
    ...slotStates.flatMap((each) =>
      each.state === 'updating' && each.action === 'runHooks' ? call('afterReady', each) : [],
    ),
  ];
}

function waitOrEnd(
  input: PlannerInput,
  slotStates: SlotState[],
  batch: Batch,
  delay: WaitReason | undefined,
): PlannerDecision {
  if (input.desired.mode === 'stall') return { kind: 'reached' };
  if (batch.obstacle?.kind === 'otherOperator') {
    // The operator may put its next pod off until its next sync, or a maintenance window.
    return { kind: 'wait', reason: batch.obstacle, blocked: false, external: true };
  }
  const podsWait = waitForPods(slotStates, batch);
  if (podsWait) return podsWait;
  const reason =
    (batch.selected.length > 0 ? delay : undefined) ??
    batch.obstacle ??
    input.layout.controllerLag ??
    whyUnfinished(input, slotStates);
  if (!reason) return { kind: 'reached' };
  if (reason.kind === 'predecessor') {
    const { state } = reason;
    if (state === 'missing' || state === 'rolledBack') {
      return { kind: 'failed', reason, external: true };
    }
    return { kind: 'wait', reason, blocked: state !== 'rollingOut', external: true };
  }
  if (reason.kind === 'members') {
    // A running hand-over has a deadline of its own, and a pause has none.
    const blocked = !['approval', 'handingOver', 'oneAtATime'].includes(reason.wait.kind);
    return { kind: 'wait', reason, blocked };
  }
  // Another rollout of the group has deadlines of its own, and a pause or a window has none.
  const blocked = !['groupRollout', 'paused', 'window', 'settling'].includes(reason.kind);
  return {
    kind: 'wait',
    reason,
    blocked,
    external: isCauseExternal(input, slotStates) || undefined,
  };
}

/** Names the first pod that is waited for, and all others that are waited for in the same way. */
function waitForPods(slotStates: SlotState[], batch: Batch): PlannerDecision | undefined {
  const waits: { pod: string; wait: PodWait; blocked?: boolean }[] = [];
  for (const each of slotStates) {
    if (each.state !== 'updating') continue;
    waits.push({ pod: each.slot.name, wait: each.wait, blocked: each.blocked });
  }
  for (const { outdated, step } of batch.selected) {
    if (step.kind !== 'wait') continue;
    waits.push({ pod: outdated.slot.name, wait: step.wait, blocked: step.blocked });
  }
  const first = waits[0]?.wait;
  if (!first) return undefined;
  const alike = waits.filter(({ wait }) => wait.kind === first.kind && same(wait, first));
  return {
    kind: 'wait',
    reason: { kind: 'pods', pods: alike.map(({ pod }) => pod), wait: first },
    blocked: waits.every(({ blocked }) => blocked),
  };
}

/** Whether pods are down or terminating, although this rollout has updated none of them. */
function isCauseExternal(input: PlannerInput, slotStates: SlotState[]): boolean {
  const down = slotStates.filter((slotState) => slotState.down);
  const isUpdated = ({ state, slot: { pod } }: SlotState): boolean =>
    state === 'updated' && pod !== undefined && wasUpdatedByRollout(input, pod);
  return down.length + input.layout.departing.length > 0 && !down.some(isUpdated);
}

/** A run succeeds only when every pod that is not skipped is ready, and no old one is left. */
function whyUnfinished(input: PlannerInput, slotStates: SlotState[]): WaitReason | undefined {
  const { desired, layout } = input;
  if (desired.mode !== 'end' || !input.policy.updatesPods) return undefined;
  const departing = layout.departing.find(
    (pod) =>
      !wasTerminatingBefore(desired.start, pod) &&
      input.cluster.nodes.get(pod.spec.nodeName ?? '')?.ready !== false,
  );
  if (departing) return { kind: 'podTerminating', pod: departing.metadata.name };
  if (desired.rollingBack) return undefined;
  const down = slotStates.find((each) => each.state === 'updated' && each.down);
  return down && { kind: 'podDown', pod: down.slot.name, problem: whyDown(input, down) };
}
