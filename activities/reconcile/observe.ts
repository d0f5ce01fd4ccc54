import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo, cancellationSignal } from '@temporalio/activity';
import { formatDuration, milliseconds } from '../../core/api/duration.js';
import { nameOf } from '../../core/api/target.js';
import type { Scene } from '../../core/kinds/adapter.js';
import type { Pod } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import { type View, viewOf } from '../../core/planner/plan.js';
import { slotStatusOf } from '../../core/planner/pod-status.js';
import {
  type Decision,
  type DesiredState,
  type ReconcileResult,
  hookKey,
} from '../../core/progress/desired-state.js';
import {
  type SlotStatus,
  type StatusDigest,
  deltaOf,
  digestOfStatuses,
} from '../../core/progress/status-delta.js';
import { recordOf } from '../../core/stored/pod-record.js';
import { patchKey } from '../../core/update/update-progress.js';
import { KubeError, Unreachable } from '../../kube/errors.js';
import { disown } from '../../kube/field-ownership.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { NoSuchWorkload } from '../../kube/informers/workload-informers.js';
import type { Runtime } from '../runtime.js';
import { lookUpCreationFailure, nextLookAtEvents } from './creation-failures.js';
import { describeTampering } from './tampering.js';

/** A change that calls for nothing is reported only after this long, so that several go as one. */
const QUIET_MS = 1000;
const LONGEST_WAIT_MS = 6 * 3_600_000;

export function currentRun(): string {
  return activityInfo().workflowExecution?.runId ?? '';
}

/** What the workflow last heard, for a wait that ends only when there is something new. */
export interface LastResult {
  kind: Decision['kind'];
  why?: string;
}

/** Waits on the watches until there is something to do or to tell. */
export async function observe(
  runtime: Runtime,
  desired: DesiredState,
  known: StatusDigest,
  heard?: LastResult,
): Promise<ReconcileResult> {
  try {
    return await runtime.informers.use(desired.target, (informer) =>
      watch(runtime, informer, { ...desired }, known, heard),
    );
  } catch (error) {
    if (!(
      error instanceof Unreachable ||
      error instanceof KubeError ||
      error instanceof NoSuchWorkload
    ))
      throw error;
    const outlook = blind(desired, error);
    // With nothing new to say, let Temporal try again, which adds nothing to the history.
    const repeats =
      outlook.next.kind === 'wait'
        ? outlook.next.why === heard?.why
        : desired.mode === 'stall' && heard;
    if (repeats) throw error;
    return outlook;
  }
}

async function watch(
  runtime: Runtime,
  informer: WorkloadInformer,
  desired: DesiredState,
  known: StatusDigest,
  heard?: LastResult,
): Promise<ReconcileResult> {
  const signal = cancellationSignal();
  const end = Date.now() + LONGEST_WAIT_MS;
  let tellAt = heard ? end : 0;
  await informer.catchUp(desired.versions);
  for (;;) {
    const view = await livePlan(informer, desired);
    const changed = new AbortController();
    const woken = informer.changed(end - Date.now(), AbortSignal.any([signal, changed.signal]));
    const { next, scene } = view;
    if (scene && (await lookUpEvents(runtime, informer, scene))) continue;
    if (scene && (await lookUpCreationFailure(runtime.kube, informer, scene))) continue;
    desired.blockedSince = blockedSince(desired, view);
    const stalled = desired.mode === 'stall' && next.kind === 'failed';
    const idle =
      next.kind === 'wait' || stalled || (next.kind === 'reached' && heard?.kind === 'reached');
    const turned =
      view.hold !== undefined && Boolean(view.hold.rollingBack) !== desired.rollingBack;
    if (idle && tellAt === end && hasNews(view, known, heard)) tellAt = Date.now() + QUIET_MS;
    if (!idle || Date.now() >= tellAt || (turned && desired.purpose.kind === 'rollout')) {
      changed.abort();
      return resultOf(runtime, informer, desired, known, view);
    }
    const cost = scene ? Date.now() - scene.context.now : 0;
    const due = Math.min(
      tellAt,
      scene ? nextLookAtEvents(informer) : end,
      scene?.podPlan.until ?? end,
      (next.kind === 'wait' && next.until) || end,
    );
    const timer = setTimeout(() => changed.abort(), due - Date.now());
    await woken;
    clearTimeout(timer);
    signal.throwIfAborted();
    // With thousands of pods, deciding on every event would leave no time to read the next.
    if (cost > 2) await sleep(Math.min(cost * 3, 250));
  }
}

/** A view from watches that are all connected. A break that heals at once is not worth telling. */
export async function livePlan(informer: WorkloadInformer, desired: DesiredState): Promise<View> {
  const patience = Date.now() + 2000;
  for (;;) {
    const view = informer.live ? viewOf(informer, desired, currentRun()) : undefined;
    // Taking the view may itself have started a watch.
    if (view && informer.live) return view;
    if (informer.error && Date.now() > patience) throw informer.error;
    await informer.changed(1000, cancellationSignal());
    cancellationSignal().throwIfAborted();
  }
}

function rowsOf({ context, podPlan }: Scene): SlotStatus[] {
  return podPlan.slotStates.map((slotState) => slotStatusOf(context, slotState));
}

function hasNews({ next, scene, mute }: View, known: StatusDigest, heard?: LastResult): boolean {
  if (next.kind !== heard?.kind || (next.kind === 'wait' && next.why !== heard.why)) return true;
  return scene !== undefined && !mute && digestOfStatuses(rowsOf(scene)) !== known.all;
}

function blockedSince(desired: DesiredState, { next }: View): number | undefined {
  if (next.kind === 'wait') return next.blocked ? (desired.blockedSince ?? Date.now()) : undefined;
  // A write that keeps being turned down is no progress, so the workflow clears this when one lands.
  return next.kind === 'act' || next.kind === 'chore' ? desired.blockedSince : undefined;
}

export async function resultOf(
  runtime: Runtime,
  informer: WorkloadInformer,
  desired: DesiredState,
  known: StatusDigest,
  view: View,
): Promise<ReconcileResult> {
  const { scene, hold, tampering } = view;
  let { next } = view;
  if (tampering && next.kind === 'failed') {
    next = { ...next, why: await describeTampering(runtime.kube, desired.target, tampering) };
  }
  // A worker may have died between a write to the workload and giving up its fields.
  if (next.kind === 'reached' && desired.mode !== 'move')
    await disown(runtime.kube, desired.target);
  if (scene) meterDowntime(runtime, informer, scene);
  return {
    next,
    report: scene && !view.mute ? deltaOf(rowsOf(scene), known) : undefined,
    total: scene?.context.world.size,
    held: hold !== undefined,
    rollingBack: hold?.rollout === desired.rollout && hold.rollingBack === true,
    versions: { ...desired.versions, ...informer.versions },
    blockedSince: blockedSince(desired, view),
    spentHooks: scene ? spentHooks(scene) : [],
  };
}

/** The outlook when the cluster cannot be seen. */
function blind(desired: DesiredState, error: Error): ReconcileResult {
  const since = desired.blockedSince ?? Date.now();
  const timeout = milliseconds(desired.options.timeout);
  const why = `Kubernetes to answer (${error.message})`;
  let next: Decision = { kind: 'wait', why, blocked: true };
  if (error instanceof NoSuchWorkload) {
    next = { kind: 'failed', why: `${nameOf(desired.target)} has been deleted`, foreign: true };
  } else if (Date.now() >= since + timeout && (desired.mode === 'move' || desired.mode === 'end')) {
    next = { kind: 'failed', why: `waited ${formatDuration(timeout)} for ${why}`, foreign: true };
  }
  return {
    next,
    rollingBack: false,
    versions: desired.versions,
    blockedSince: since,
    spentHooks: [],
  };
}

function spentHooks({ context, podPlan }: Scene): string[] {
  const keys = Object.keys(context.desired.hooks);
  if (keys.length === 0) return [];
  const live = new Set(
    podPlan.slotStates.flatMap(({ state, slot: { pod } }) => {
      if (!pod || (state === 'done' && recordOf(pod)?.settled)) return [];
      return [hookKey('beforeUpdate', pod.metadata.uid), hookKey('afterReady', pod.metadata.uid)];
    }),
  );
  return keys.filter((key) => !live.has(key));
}

function meterDowntime(
  { meters }: Runtime,
  { downSince, target }: WorkloadInformer,
  { podPlan, context }: Scene,
): void {
  for (const { state, slot, down } of podPlan.slotStates) {
    const since = downSince.get(slot.id);
    if (state === 'moving' && down && since === undefined) downSince.set(slot.id, context.now);
    if (state !== 'done' || since === undefined) continue;
    meters.wasDown(target, (context.now - since) / 1000);
    downSince.delete(slot.id);
  }
}

/** On a node that reports no generation, only Events tell a slow pull from no action at all. */
async function lookUpEvents(
  { kube }: Runtime,
  informer: WorkloadInformer,
  { podPlan }: Scene,
): Promise<boolean> {
  const overdue = podPlan.slotStates.flatMap((s) =>
    s.state === 'moving' && s.needs === 'events' ? (s.slot.pod ?? []) : [],
  );
  for (const pod of overdue) informer.acted.set(patchKey(pod), await hasActed(kube, pod));
  return overdue.length > 0;
}

async function hasActed(kube: Runtime['kube'], pod: Pod): Promise<boolean> {
  const fieldSelector = `involvedObject.uid=${pod.metadata.uid}`;
  type Event = { reason?: string; lastTimestamp?: string; eventTime?: string };
  const events = await kube.list<Event>(path('events', pod.metadata.namespace), { fieldSelector });
  const patchedAt = Math.max(...Object.values(recordOf(pod)?.containers ?? {}).map(({ at }) => at));
  return events.some(
    ({ reason = '', lastTimestamp, eventTime }) =>
      ['Killing', 'Pulling'].includes(reason) &&
      Date.parse(lastTimestamp ?? eventTime ?? '') + 1000 > patchedAt,
  );
}
