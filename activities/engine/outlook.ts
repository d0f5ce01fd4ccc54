import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo, cancellationSignal } from '@temporalio/activity';
import { formatDuration, milliseconds } from '../../core/duration.js';
import { actedKey } from '../../core/flight.js';
import { type Decision, type Goal, type Outlook, hookKey } from '../../core/goal.js';
import type { Pod } from '../../core/objects.js';
import { recordOf } from '../../core/record.js';
import { type Known, type Row, digestOf, reportOf } from '../../core/report.js';
import { rowOf } from '../../core/rows.js';
import { nameOf } from '../../core/target.js';
import type { Tracker } from '../cluster/tracker.js';
import { NoSuchWorkload } from '../cluster/trackers.js';
import type { Scene } from '../kinds/adapter.js';
import { KubeError, Unreachable } from '../kube/errors.js';
import { path } from '../kube/paths.js';
import type { Runtime } from '../runtime.js';
import { lookUpCreationFailure, nextLookAtEvents } from './creation-failures.js';
import { disown } from './field-ownership.js';
import { describeTampering } from './tampering.js';
import { type View, viewOf } from './view.js';

/** A change that calls for nothing is reported only after this long, so that several go as one. */
const QUIET_MS = 1000;
const LONGEST_WAIT_MS = 6 * 3_600_000;

export function currentRun(): string {
  return activityInfo().workflowExecution?.runId ?? '';
}

/** What the workflow last heard, for a wait that ends only when there is something new. */
export interface Heard {
  kind: Decision['kind'];
  why?: string;
}

/** Waits on the watches until there is something to do or to tell. */
export async function observe(
  runtime: Runtime,
  goal: Goal,
  known: Known,
  heard?: Heard,
): Promise<Outlook> {
  try {
    return await runtime.trackers.use(goal.target, (tracker) =>
      watch(runtime, tracker, { ...goal }, known, heard),
    );
  } catch (error) {
    if (!(
      error instanceof Unreachable ||
      error instanceof KubeError ||
      error instanceof NoSuchWorkload
    ))
      throw error;
    const outlook = blind(goal, error);
    // With nothing new to say, let Temporal try again, which adds nothing to the history.
    const repeats =
      outlook.next.kind === 'wait'
        ? outlook.next.why === heard?.why
        : goal.mode === 'stall' && heard;
    if (repeats) throw error;
    return outlook;
  }
}

async function watch(
  runtime: Runtime,
  tracker: Tracker,
  goal: Goal,
  known: Known,
  heard?: Heard,
): Promise<Outlook> {
  const signal = cancellationSignal();
  const end = Date.now() + LONGEST_WAIT_MS;
  let tellAt = heard ? end : 0;
  await tracker.catchUp(goal.versions);
  for (;;) {
    const view = await liveView(tracker, goal);
    const changed = new AbortController();
    const woken = tracker.changed(end - Date.now(), AbortSignal.any([signal, changed.signal]));
    const { next, scene } = view;
    if (scene && (await lookUpEvents(runtime, tracker, scene))) continue;
    if (scene && (await lookUpCreationFailure(runtime.kube, tracker, scene))) continue;
    goal.blockedSince = blockedSince(goal, view);
    const stalled = goal.mode === 'stall' && next.kind === 'failed';
    const idle =
      next.kind === 'wait' || stalled || (next.kind === 'reached' && heard?.kind === 'reached');
    const turned = view.hold !== undefined && Boolean(view.hold.rollingBack) !== goal.rollingBack;
    if (idle && tellAt === end && hasNews(view, known, heard)) tellAt = Date.now() + QUIET_MS;
    if (!idle || Date.now() >= tellAt || (turned && goal.purpose.kind === 'rollout')) {
      changed.abort();
      return outlookOf(runtime, tracker, goal, known, view);
    }
    const cost = scene ? Date.now() - scene.context.now : 0;
    const due = Math.min(
      tellAt,
      scene ? nextLookAtEvents(tracker) : end,
      scene?.survey.until ?? end,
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
export async function liveView(tracker: Tracker, goal: Goal): Promise<View> {
  const patience = Date.now() + 2000;
  for (;;) {
    const view = tracker.live ? viewOf(tracker, goal, currentRun()) : undefined;
    // Taking the view may itself have started a watch.
    if (view && tracker.live) return view;
    if (tracker.error && Date.now() > patience) throw tracker.error;
    await tracker.changed(1000, cancellationSignal());
    cancellationSignal().throwIfAborted();
  }
}

function rowsOf({ context, survey }: Scene): Row[] {
  return survey.standings.map((standing) => rowOf(context, standing));
}

function hasNews({ next, scene, mute }: View, known: Known, heard?: Heard): boolean {
  if (next.kind !== heard?.kind || (next.kind === 'wait' && next.why !== heard.why)) return true;
  return scene !== undefined && !mute && digestOf(rowsOf(scene)) !== known.all;
}

function blockedSince(goal: Goal, { next }: View): number | undefined {
  if (next.kind === 'wait') return next.blocked ? (goal.blockedSince ?? Date.now()) : undefined;
  // A write that keeps being turned down is no progress, so the workflow clears this when one lands.
  return next.kind === 'act' || next.kind === 'chore' ? goal.blockedSince : undefined;
}

export async function outlookOf(
  runtime: Runtime,
  tracker: Tracker,
  goal: Goal,
  known: Known,
  view: View,
): Promise<Outlook> {
  const { scene, hold, tampering } = view;
  let { next } = view;
  if (tampering && next.kind === 'failed') {
    next = { ...next, why: await describeTampering(runtime.kube, goal.target, tampering) };
  }
  // A worker may have died between a write to the workload and giving up its fields.
  if (next.kind === 'reached' && goal.mode !== 'move') await disown(runtime.kube, goal.target);
  if (scene) meterDowntime(runtime, tracker, scene);
  return {
    next,
    report: scene && !view.mute ? reportOf(rowsOf(scene), known) : undefined,
    total: scene?.context.world.size,
    held: hold !== undefined,
    rollingBack: hold?.rollout === goal.rollout && hold.rollingBack === true,
    versions: { ...goal.versions, ...tracker.versions },
    blockedSince: blockedSince(goal, view),
    spentHooks: scene ? spentHooks(scene) : [],
  };
}

/** The outlook when the cluster cannot be seen. */
function blind(goal: Goal, error: Error): Outlook {
  const since = goal.blockedSince ?? Date.now();
  const timeout = milliseconds(goal.options.timeout);
  const why = `Kubernetes to answer (${error.message})`;
  let next: Decision = { kind: 'wait', why, blocked: true };
  if (error instanceof NoSuchWorkload) {
    next = { kind: 'failed', why: `${nameOf(goal.target)} has been deleted`, foreign: true };
  } else if (Date.now() >= since + timeout && (goal.mode === 'move' || goal.mode === 'end')) {
    next = { kind: 'failed', why: `waited ${formatDuration(timeout)} for ${why}`, foreign: true };
  }
  return { next, rollingBack: false, versions: goal.versions, blockedSince: since, spentHooks: [] };
}

function spentHooks({ context, survey }: Scene): string[] {
  const keys = Object.keys(context.goal.hooks);
  if (keys.length === 0) return [];
  const live = new Set(
    survey.standings.flatMap(({ state, slot: { pod } }) => {
      if (!pod || (state === 'done' && recordOf(pod)?.settled)) return [];
      return [hookKey('beforeUpdate', pod.metadata.uid), hookKey('afterReady', pod.metadata.uid)];
    }),
  );
  return keys.filter((key) => !live.has(key));
}

function meterDowntime(
  { meters }: Runtime,
  { flights, target }: Tracker,
  { survey, context }: Scene,
): void {
  for (const { state, slot, down } of survey.standings) {
    const since = flights.get(slot.id);
    if (state === 'moving' && down && since === undefined) flights.set(slot.id, context.now);
    if (state !== 'done' || since === undefined) continue;
    meters.wasDown(target, (context.now - since) / 1000);
    flights.delete(slot.id);
  }
}

/** On a node that reports no generation, only Events tell a slow pull from no action at all. */
async function lookUpEvents(
  { kube }: Runtime,
  tracker: Tracker,
  { survey }: Scene,
): Promise<boolean> {
  const overdue = survey.standings.flatMap((s) =>
    s.state === 'moving' && s.needs === 'events' ? (s.slot.pod ?? []) : [],
  );
  for (const pod of overdue) tracker.acted.set(actedKey(pod), await hasActed(kube, pod));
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
