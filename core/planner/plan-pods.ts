import { formatDuration } from '../api/duration.js';
import { listOf } from '../api/text.js';
import type { ApiRequest } from '../kinds/adapter.js';
import type { Pod, Workload } from '../kube/objects.js';
import { fencingTokenOf } from '../kube/pod.js';
import type { HookCall, HookStage } from '../progress/hook-calls.js';
import type { Decision, PodAction, Verb, WorkloadAction } from '../progress/reconcile-result.js';
import { wasTerminatingBefore } from '../stored/hold.js';
import { availableAt, wasUpdatedByRollout } from '../update/update-progress.js';
import { describeAction, summaryOf } from './action-summary.js';
import { whyDown } from './budget.js';
import type { PlannerInput } from './planner-input.js';
import { podMaintenance } from './pod-maintenance.js';
import { type Batch, selectBatch } from './select-batch.js';
import { type SlotState, slotStateOf } from './slot-state.js';
import type { Tampering } from './tampering.js';

export interface PlannerOutput<W extends Workload = Workload> {
  input: PlannerInput<W>;
  slotStates: SlotState[];
  batch: Batch;
  /** What the pods alone call for. */
  decision: Decision;
  /** What to do: that decision, unless the workload or its hold needs something first. */
  next: Decision | WorkloadAction;
  /** Every write to a pod that may be made now, also when something else is to be done first. */
  actions: PodAction[];
  /** The write behind `next`, if that is a write to the workload. */
  request?: ApiRequest;
  tampering?: Tampering;
  /** False when `slotStates` compare the pods with another template than the run's own. */
  describesPods: boolean;
  /** When the answer may change by time alone. */
  until: number;
}

/** The part of the plan that concerns pods. */
export function planPods(input: PlannerInput): PlannerOutput {
  const slotStates = input.layout.slots.map((slot) => slotStateOf(input, slot));
  const { desired, layout, now } = input;
  const cooling = desired.cooldown && now < desired.cooldown.until ? desired.cooldown : undefined;
  const batch = selectBatch(input, slotStates);
  const failure = desired.mode === 'stall' ? undefined : failureOf(slotStates, batch);
  const pause = layout.lagging ?? cooling?.why;
  const times = [cooling?.until, ...deadlinesOf(input, slotStates, batch)];

  const described = [];
  for (const { outdated, pod, move } of failure || pause ? [] : batch.selected) {
    if (move.kind !== 'write') continue;
    const action = {
      ...actionOn(outdated, pod, move.verb),
      method: outdated.method.kind,
      why: outdated.method.why,
      deafNode: outdated.deafNode,
    };
    described.push({ action, description: describeAction(move.verb, pod, outdated.method) });
  }
  const picked = new Set<SlotState>(batch.selected.map(({ outdated }) => outdated));
  for (const slotState of cooling ? [] : slotStates) {
    const { pod } = slotState.slot;
    const maintenance =
      pod && !picked.has(slotState) ? podMaintenance(input, slotState, pod) : undefined;
    if (!pod || !maintenance) continue;
    if (maintenance.at > now) times.push(maintenance.at);
    else
      described.push({
        action: actionOn(slotState, pod, maintenance.verb),
        description: describeAction(maintenance.verb, pod),
      });
  }
  const actions = described.map(({ action }) => action);
  const calls = desired.mode === 'stall' ? [] : hookCalls(slotStates, batch);

  let decision: Decision;
  if (failure) decision = failure;
  else if (calls.length > 0) decision = { kind: 'hooks', calls };
  else if (actions.length > 0) decision = { kind: 'act', actions, summary: summaryOf(described) };
  else decision = waitOrEnd(input, slotStates, batch, pause);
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
    actions,
    describesPods: true,
    until,
  };
}

/** Gives a blocked wait its deadline. */
export function withDeadline(input: PlannerInput, decision: Decision): Decision {
  if (decision.kind !== 'wait' || !decision.blocked || input.desired.mode === 'stall')
    return decision;
  const until = (input.desired.blockedSince ?? input.now) + input.timeout;
  if (input.now < until) return { ...decision, until };
  const why = `waited ${formatDuration(input.timeout)} for ${decision.why}`;
  return { kind: 'failed', why, foreign: decision.foreign };
}

function actionOn({ slot }: SlotState, pod: Pod, verb: Verb): PodAction {
  return { verb, slot: slot.id, pod: slot.name, uid: pod.metadata.uid, stamp: fencingTokenOf(pod) };
}

function failureOf(slotStates: SlotState[], batch: Batch): Decision | undefined {
  const failed = slotStates.filter((slotState) => slotState.state === 'failed');
  if (failed.length === 0) {
    return batch.impossible === undefined ? undefined : { kind: 'failed', why: batch.impossible };
  }
  const reasons = failed.map(({ slot, why }) => `${slot.name} ${why}`);
  const foreign = failed.every((slotState) => slotState.foreign) || undefined;
  return { kind: 'failed', why: listOf(reasons, 2, '; '), foreign };
}

function deadlinesOf(
  input: PlannerInput,
  slotStates: SlotState[],
  batch: Batch,
): (number | undefined)[] {
  const down = slotStates.flatMap((s) =>
    s.down && s.slot.pod ? [availableAt(input, s.slot.pod)] : [],
  );
  return [
    ...down,
    ...slotStates.flatMap((slotState) => (slotState.state === 'moving' ? [slotState.until] : [])),
    ...batch.selected.map(({ move }) => (move.kind === 'wait' ? move.until : undefined)),
  ];
}

function hookCalls(slotStates: SlotState[], batch: Batch): HookCall[] {
  const call = (stage: HookStage, { slot: { pod, name, node = '' } }: SlotState): HookCall[] =>
    pod ? [{ stage, pod: name, uid: pod.metadata.uid, node, ip: pod.status?.podIP ?? '' }] : [];
  return [
    ...batch.selected.flatMap(({ outdated, move }) =>
      move.kind === 'hooks' ? call('beforeUpdate', outdated) : [],
    ),
    ...slotStates.flatMap((s) =>
      s.state === 'moving' && s.needs === 'afterReady' ? call('afterReady', s) : [],
    ),
  ];
}

function waitOrEnd(
  input: PlannerInput,
  slotStates: SlotState[],
  batch: Batch,
  pause?: string,
): Decision {
  const { desired, layout, peers } = input;
  if (desired.mode === 'stall') return { kind: 'reached' };
  const waits = [
    ...slotStates.flatMap((s) =>
      s.state === 'moving' ? [{ name: s.slot.name, why: s.why, idle: s.idle }] : [],
    ),
    ...batch.selected.flatMap(({ outdated, move }) =>
      move.kind === 'wait' ? [{ name: outdated.slot.name, why: move.why, idle: move.idle }] : [],
    ),
  ];
  const [first] = waits;
  if (first) {
    const names = waits.filter(({ why }) => why === first.why).map(({ name }) => name);
    const blocked = waits.every(({ idle }) => idle);
    return { kind: 'wait', why: `${listOf(names)} ${first.why}`, blocked };
  }
  const why =
    (batch.selected.length > 0 ? pause : undefined) ??
    batch.obstacle ??
    layout.lagging ??
    unfinished(input, slotStates);
  if (why === undefined) return { kind: 'reached' };
  const blocked = !(why === peers?.why && peers.moving);
  return { kind: 'wait', why, blocked, foreign: isOthersFault(input, slotStates) || undefined };
}

/** Whether pods are down or will not go, and none of them is one that this rollout updated. */
function isOthersFault(input: PlannerInput, slotStates: SlotState[]): boolean {
  const down = slotStates.filter((slotState) => slotState.down);
  const isUpdated = ({ state, slot: { pod } }: SlotState): boolean =>
    state === 'done' && pod !== undefined && wasUpdatedByRollout(input, pod);
  return down.length + input.layout.departing.length > 0 && !down.some(isUpdated);
}

/** Success is claimed only when every pod that is not skipped is ready, and no old one is left. */
function unfinished(input: PlannerInput, slotStates: SlotState[]): string | undefined {
  const { desired, layout } = input;
  if (desired.mode !== 'end' || !input.policy.updatesPods) return undefined;
  const departing = layout.departing.find((pod) => !wasTerminatingBefore(desired.lineage, pod));
  if (departing) return `${departing.metadata.name} to terminate`;
  const down = desired.rollingBack
    ? undefined
    : slotStates.find((s) => s.state === 'done' && s.down);
  return down && `${down.slot.name}, which ${whyDown(input, down)}`;
}
