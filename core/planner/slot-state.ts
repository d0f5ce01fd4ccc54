import { asNode } from '../kinds/cluster-state.js';
import type { Slot } from '../kinds/layout.js';
import { fieldThatExcludes } from '../objects/node-selection.js';
import type { Pod } from '../objects/objects.js';
import { hasReadyCondition, isDraining } from '../objects/pod.js';
import { templateKey } from '../objects/template.js';
import { hookKey } from '../progress/hook-calls.js';
import type { FallbackReason } from '../reasons/method.js';
import type { Downgrade, PodFailure, PodWait, SkipReason } from '../reasons/pod.js';
import { wasCreatedDuring, wasTerminatingBefore } from '../stored/hold.js';
import { readRecord, recordOf } from '../stored/pod-record.js';
import { downgradeBetween } from '../update/downgrade.js';
import { type Method, disrupts, recreate } from '../update/method.js';
import { resizeStateOf } from '../update/resize.js';
import type { PlannerInput } from './planner-input.js';
import { methodFor } from './slot-method.js';
import {
  type PendingAction,
  READY,
  availableAt,
  certainFailureOf,
  deadlineOf,
  isRestarting,
  updateProgressOf,
  wasUpdatedByRollout,
} from './update-progress.js';

interface SlotAvailability {
  slot: Slot;
  /** It counts against `maxUnavailable`. */
  down: boolean;
}

export interface OutdatedSlot extends SlotAvailability {
  state: 'outdated';
  method: Method;
  /** Its update has started, with a hook, a drain or a resize, so no other pod may take its place. */
  started: boolean;
  /** It is broken, or down by an earlier write, so updating it costs no availability. */
  alreadyDown: boolean;
  /** It is recreated because an update in place did not work. */
  fallback?: boolean;
}

interface UpdatingSlot extends SlotAvailability {
  state: 'updating';
  wait: PodWait;
  until?: number;
  action?: PendingAction;
  /** The wait has no deadline of its own, so the run's timeout applies. */
  blocked?: boolean;
}

/** How far one slot's update has got. */
export type SlotState =
  | OutdatedSlot
  | UpdatingSlot
  | (SlotAvailability & { state: 'updated' })
  | (SlotAvailability & { state: 'skipped'; reason: SkipReason })
  /** `external`: the new template is not the cause. */
  | (SlotAvailability & { state: 'failed'; failure: PodFailure; external?: boolean });

export function slotStateOf(input: PlannerInput, slot: Slot): SlotState {
  const slotState = classify(input, slot);
  if (input.policy.updatesPods) return slotState;
  // A release waits only for restarts under way, so that it works even if a pod never gets ready.
  const waits = slotState.state === 'updating' && slot.pod && isRestarting(input, slot.pod);
  if (waits || slotState.state === 'updated' || slotState.state === 'skipped') return slotState;
  return { slot, down: slotState.down, state: 'skipped', reason: { kind: 'releasing' } };
}

function classify(input: PlannerInput, slot: Slot): SlotState {
  const { pod } = slot;
  const nodeDown = input.cluster.nodes.get(slot.node ?? '')?.ready === false;
  const down = !pod || nodeDown || input.now < availableAt(input, pod) || isDisrupted(input, pod);
  const reason = whySkipped(input, slot);
  if (reason) return { slot, down: down && !(slot.perNode && nodeDown), state: 'skipped', reason };
  // The node gets the new template when it returns. Until then it uses the budget, as it does natively.
  if (
    slot.perNode &&
    nodeDown &&
    input.givesUpDeadNodes &&
    !(pod && isOutdated(input, slot, pod))
  ) {
    return { slot, down, state: 'skipped', reason: { kind: 'nodeNotReady' } };
  }
  if (!pod) return withoutPod(input, slot);
  const failure = damagedRecord(input, pod);
  if (failure) return { slot, down, state: 'failed', failure, external: true };
  if (isOutdated(input, slot, pod)) return withOutdatedPod(input, { slot, down }, pod);
  if (!wasUpdatedByRollout(input, pod)) return withPodUpdatedBefore(input, { slot, down }, pod);
  const progress = updateProgressOf(input, pod);
  switch (progress.kind) {
    case 'complete':
      return { slot, down, state: 'updated' };
    case 'waiting': {
      const { wait, until, action } = progress;
      return { slot, down: true, state: 'updating', wait, until, action };
    }
    case 'failed': {
      // A pod that was never scheduled has not tried the new template.
      const external = !pod.spec.nodeName && !wasCreatedDuring(input.desired.start, pod);
      return { slot, down: true, state: 'failed', failure: progress.failure, external };
    }
    case 'fallback':
      return fallBack(input, { slot, down: true }, progress.reason);
  }
}

/**
 * A pod with a damaged record may look ready while it restarts, so it fails the run. `advance` goes
 * on at that risk.
 */
function damagedRecord({ desired, policy }: PlannerInput, pod: Pod): PodFailure | undefined {
  const { damage } = readRecord(pod);
  if (!damage || desired.retriedAt > 0 || desired.rollingBack || !policy.changesTemplate) {
    return undefined;
  }
  return { kind: 'damagedRecord', damage };
}

/** Whether a write of Stayput's has taken the pod out of service, even if it still says Ready. */
function isDisrupted(input: PlannerInput, pod: Pod): boolean {
  const resize = resizeStateOf(pod);
  return (
    isDraining(pod) || isRestarting(input, pod) || (resize.kind === 'running' && resize.restarts)
  );
}

function whySkipped(input: PlannerInput, slot: Slot): SkipReason | undefined {
  const { desired, cluster, hold, target } = input;
  const { podsToReplace } = input.policy;
  if (podsToReplace) {
    const requested = Object.hasOwn(podsToReplace, slot.name) || desired.vacated.includes(slot.id);
    // Without ordinals a replacement has a new name, and is recognised by its age.
    const isReplacement =
      slot.ordinal === undefined && (!slot.pod || wasCreatedDuring(desired.start, slot.pod));
    return requested || isReplacement ? undefined : { kind: 'notRequested' };
  }
  const listed: SkipReason | undefined = input.isListedInSkip(slot)
    ? { kind: 'listedInSkip' }
    : undefined;
  const nodeReady = cluster.nodes.get(slot.node ?? '')?.ready;
  if (!desired.rollingBack) {
    // An update that an earlier run started is finished even if the pod is now to be skipped.
    const underWay = slot.labelled && slot.pod && isDisrupted(input, slot.pod);
    return underWay && nodeReady ? undefined : (slot.skipReason ?? listed);
  }
  const node = slot.perNode && input.needsWebhookToRecreate && cluster.nodes.get(slot.node ?? '');
  if (
    node &&
    target.template.spec &&
    fieldThatExcludes(asNode(slot.node ?? '', node), target.template.spec)
  ) {
    return { kind: 'nodeDoesNotFit' };
  }
  if (hold?.abandoned.includes(slot.runs ?? '') || slot.surgeReason) {
    return nodeReady === false ? listed : undefined;
  }
  if (slot.runs === target.key) return slot.pod ? undefined : listed;
  const { value, damage } = slot.pod ? readRecord(slot.pod) : {};
  return value?.resize || damage ? undefined : { kind: 'otherTemplate' };
}

function isOutdated({ policy, target }: PlannerInput, slot: Slot, pod: Pod): boolean {
  if (policy.podsToReplace) return policy.podsToReplace[slot.name] === pod.metadata.uid;
  const resizing = recordOf(pod)?.resize !== undefined;
  return slot.runs !== target.key || !slot.labelled || slot.surgeReason !== undefined || resizing;
}

function withoutPod(input: PlannerInput, slot: Slot): SlotState {
  const { desired, now, timeout } = input;
  const down = true;
  const deletedAt = Date.parse(slot.leaving?.metadata.deletionTimestamp ?? '');
  if (wasTerminatingBefore(desired.start, slot.leaving)) {
    // A pod that was terminating before the rollout is waited for, but cannot fail the rollout or
    // hold up a rollback.
    const until = deletedAt + 1000 + timeout;
    return now < until && !desired.rollingBack
      ? { slot, down, state: 'updating', wait: { kind: 'terminatingBeforeRollout' }, until }
      : { slot, down, state: 'skipped', reason: { kind: 'terminatingBeforeRollout' } };
  }
  const returnsOutdated = slot.runs !== input.target.key || slot.surgeReason !== undefined;
  if (returnsOutdated && !input.policy.podsToReplace) {
    const method: Method = { kind: 'None', reason: { kind: 'podMissing' } };
    return { slot, down, state: 'outdated', method, started: false, alreadyDown: true };
  }
  if (!deletedAt) {
    const { creationFailure } = input.layout;
    const wait: PodWait = creationFailure ? { kind: 'creation', creationFailure } : READY;
    return { slot, down, state: 'updating', wait, blocked: true };
  }
  const until = Math.max(deletedAt + 1000, input.retriedAt) + timeout;
  if (now < until) return { slot, down, state: 'updating', wait: READY, until };
  const failure: PodFailure = { kind: 'stillTerminating', node: slot.node, timeout };
  return { slot, down, state: 'failed', failure };
}

/**
 * A pod that got the new template before this rollout, as from the workload's own controller. If it
 * crashes, that says as much about the template as a crash of a pod that Stayput updated.
 */
function withPodUpdatedBefore(
  input: PlannerInput,
  { slot, down }: SlotAvailability,
  pod: Pod,
): SlotState {
  const triesNewTemplate =
    down && !input.desired.rollingBack && input.hold?.abandoned.includes(input.target.key);
  const failure = triesNewTemplate ? certainFailureOf(input, pod) : undefined;
  return failure ? { slot, down, state: 'failed', failure } : { slot, down, state: 'updated' };
}

function withOutdatedPod(input: PlannerInput, availability: SlotAvailability, pod: Pod): SlotState {
  const { slot, down } = availability;
  const resizing = recordOf(pod)?.resize?.for === input.target.key;
  const resize = resizing ? resizeStateOf(pod) : undefined;
  if (resize?.kind === 'impossible') return fallBack(input, availability, resize.reason);
  if (resize?.kind === 'running') {
    const until = deadlineOf(input, pod);
    if (input.now < until) {
      return { slot, down, state: 'updating', wait: { kind: 'resize' }, until };
    }
    return fallBack(input, availability, { kind: 'resizeTimedOut', timeout: input.timeout });
  }
  const successor = input.desired.rollingBack ? undefined : slot.successor?.pod;
  const failure = successor && certainFailureOf(input, successor);
  if (failure) return { slot, down, state: 'failed', failure: { kind: 'successor', failure } };
  const hook = input.desired.hooks[hookKey('beforeUpdate', pod.metadata.uid)];
  const handOver = input.desired.hooks[hookKey('handOver', pod.metadata.uid)];
  const failed = [handOver, hook].find((each) => typeof each === 'object')?.failed;
  if (failed !== undefined) {
    return { slot, down, state: 'failed', failure: { kind: 'hook', message: failed } };
  }
  const method = methodFor(input, slot, pod);
  if (input.desired.options.rollback === 'Never' && disrupts(method) && goesBack(input, slot)) {
    return { slot, down, state: 'failed', failure: { kind: 'goesBack' }, external: true };
  }
  const downgrade = disrupts(method) && downgradeOf(input, slot);
  if (downgrade) {
    const failure: PodFailure = { kind: 'downgrade', ...downgrade };
    return { slot, down, state: 'failed', failure, external: true };
  }
  return {
    slot,
    down,
    state: 'outdated',
    method,
    started: hook !== undefined || resize?.kind === 'done' || isDraining(pod),
    alreadyDown: isAlreadyDown(input, pod),
  };
}

/**
 * Whether the pod would move to an older template. Kubernetes renumbers a revision that is used
 * again, so only its age shows which came first.
 */
function goesBack({ adapter, cluster, hold, target }: PlannerInput, { runs = '' }: Slot): boolean {
  if (hold?.abandoned.includes(runs) && templateKey(hold.good) === target.key) return true;
  const revisions = adapter.revisions(cluster);
  const [to, from] = [target.key, runs].map((key) => revisions.find((each) => each.key === key));
  if (!to || !from) return false;
  // Ages are in whole seconds.
  return (Date.parse(to.createdAt) - Date.parse(from.createdAt) || to.number - from.number) < 0;
}

/** A rollout may go back until every pod serves on its template. Only then does etcd change its format. */
function downgradeOf(input: PlannerInput, { runs = '' }: Slot): Downgrade | undefined {
  const { hold, templates, target, desired, layout } = input;
  const { noDowngradeBelow } = desired.options;
  if (!noDowngradeBelow) return undefined;
  const haveAllMoved = layout.slots.every(
    (each) => each.runs === runs && each.pod && hasReadyCondition(each.pod),
  );
  const from = hold?.abandoned.includes(runs) && !haveAllMoved ? hold.good : templates.get(runs);
  return downgradeBetween(from, target.template, noDowngradeBelow);
}

export function isAlreadyDown(input: PlannerInput, pod: Pod): boolean {
  return !hasReadyCondition(pod) || isDisrupted(input, pod);
}

function fallBack(
  input: PlannerInput,
  { slot, down }: SlotAvailability,
  reason: FallbackReason,
): SlotState {
  const ban = input.recreationBan;
  if (ban) {
    return { slot, down, state: 'failed', failure: { kind: 'recreationBanned', reason, ban } };
  }
  return {
    slot,
    down,
    state: 'outdated',
    method: recreate(reason),
    started: true,
    alreadyDown: slot.pod !== undefined && isAlreadyDown(input, slot.pod),
    fallback: true,
  };
}
