/* How far a rollout, `replace` or `release` of 0.1.0 or 0.2.0 had come, read from its history. */
import { DURATION } from '../core/api/duration.js';
import { fingerprint } from '../core/api/fingerprint.js';
import { type Progress, type Stall, initialProgress } from '../core/api/progress.js';
import type { StatusSummary } from '../core/api/status.js';
import { type Amount, isAmount } from '../core/api/steps.js';
import {
  type RunEvent,
  type RunHistory,
  callsOf,
  eventsOf,
  memoAfter,
  splitAtLastRecord,
} from '../core/progress/run-history.js';
import { type CountedSignal, countedSignals } from './early-runs.js';

/** The first argument of the activities that called the planner. */
interface Goal {
  options: { steps: Amount[]; rollback?: string };
  mode: 'move' | 'end' | 'rest' | 'stall';
  retriedAt: number;
  hooks: Record<string, unknown>;
  handOverApproved?: boolean;
}

/** The second argument of a run that had continued as new. */
interface Saved {
  course: {
    steps: unknown[];
    index: number;
    extra: Amount[];
    detour?: 'moving' | 'waiting';
    catchingUp?: boolean;
    paused: boolean;
    stall?: { why: string; foreign?: boolean };
    abort?: string;
    superseded: boolean;
  };
  goal?: Goal;
  hold?: { template: string };
  notes: string[];
  timerEnds?: number;
  cancelled?: boolean;
  beforeRolloutPassed?: boolean;
  handOverApproved?: boolean;
  signals?: { latest: { id?: string }[] };
}

/** What a run's history says up to its last status. */
interface LastRecord {
  status: StatusSummary;
  signals: CountedSignal[];
  goal?: Goal;
  atStart: Progress;
}

const PREPARATIONS = ['prepareRollout', 'prepareReplace', 'prepareRelease'];

/** The progress that a run began with, if the run before it continued as new. */
export function progressCarriedOver(run: RunHistory): Progress | undefined {
  const saved = savedOf(run);
  if (!saved) return undefined;
  const { index, extra, detour, catchingUp, paused, stall, abort, superseded } = saved.course;
  return {
    revision: 1,
    template: saved.hold && (run.memo.template ?? saved.hold.template),
    steps: saved.course.steps.length > 0 ? saved.goal?.options.steps : undefined,
    index,
    advancedTo: extra,
    extraStep: detour,
    catchingUp,
    timerEnds: saved.timerEnds,
    paused,
    stall: stall && { why: stall.why, external: stall.foreign },
    retriedAt: saved.goal?.retriedAt,
    abort,
    cancelled: saved.cancelled,
    superseded,
    handOverApproved: saved.handOverApproved,
    beforeRolloutPassed: saved.beforeRolloutPassed,
    signalIds: fingerprintsOf(saved.signals?.latest),
  };
}

/** The progress at the run's last status. Later signals are the new run's to handle. */
export function progressOfEarlyRun(run: RunHistory): Progress {
  const { recorded } = splitAtLastRecord(run.events);
  const memo = memoAfter(recorded, run.memo);
  const record: LastRecord = {
    status: memo.status as StatusSummary,
    signals: countedSignals(recorded, savedOf(run)?.notes),
    goal: lastGoal(recorded) ?? savedOf(run)?.goal,
    atStart: progressCarriedOver(run) ?? initialProgress(),
  };
  const { status, signals, goal, atStart } = record;
  const latestGoal = lastGoal(run.events) ?? goal;
  const index = Math.max(0, status.step - 1);
  const step = String(goal?.options.steps[index]);
  const extraStep = extraStepOf(record);
  const cancelled = atStart.cancelled || eventsOf(recorded, 'cancellation').length > 0;
  const isHeld = status.held || callsOf(run.events, 'holdWorkload').some(({ result }) => result);
  return {
    revision: 1,
    template: atStart.template ?? (isHeld ? memo.template : undefined),
    steps: status.step > 0 ? goal?.options.steps : undefined,
    index,
    advancedTo: [...atStart.advancedTo, ...signals.flatMap(partitionAskedBy)],
    extraStep,
    catchingUp: !extraStep && goal?.mode === 'move' && (step === 'pause' || DURATION.test(step)),
    timerEnds: !extraStep && DURATION.test(step) ? timerEndOf(status, recorded) : undefined,
    paused: status.phase === 'Paused',
    stall: stallOf(run.events, record),
    retriedAt: latestGoal?.retriedAt,
    abort: atStart.abort ?? abortOf(run.events, record, cancelled),
    cancelled,
    superseded: atStart.superseded || signals.some(({ name }) => name === 'supersede'),
    handOverApproved: latestGoal?.handOverApproved,
    beforeRolloutPassed: latestGoal?.hooks['beforeRollout/'] === 'passed',
    signalIds: fingerprintsOf(status.signals),
  };
}

function savedOf({ isContinued, args }: RunHistory): Saved | undefined {
  const saved = args[1] as Saved | undefined;
  return isContinued && saved?.course ? saved : undefined;
}

function fingerprintsOf(signals: { id?: string }[] = []): string[] {
  return signals.flatMap(({ id }) => (id ? fingerprint(id) : []));
}

function lastGoal(events: RunEvent[]): Goal | undefined {
  const goals = eventsOf(events, 'activity').map(({ type, args, result }) =>
    PREPARATIONS.includes(type) ? (result as { goal?: unknown } | undefined)?.goal : args[0],
  ) as (Goal | undefined)[];
  return goals.findLast((goal) => goal?.mode);
}

function partitionAskedBy({ name, payload }: CountedSignal): Amount[] {
  return name === 'advance' && isAmount(payload.to) ? [payload.to] : [];
}

/** `advance` with `to` adds a step, which lasts until a plain `advance` leads to the next. */
function extraStepOf({ status, signals, goal, atStart }: LastRecord): Progress['extraStep'] {
  const asked = signals.findLastIndex((signal) => partitionAskedBy(signal).length > 0);
  if (asked < 0 && !atStart.extraStep) return undefined;
  const leftIt = ({ name, before }: CountedSignal): boolean =>
    name === 'advance' && (before?.step ?? atStart.index + 1) < status.step;
  if (signals.slice(asked + 1).some(leftIt)) return undefined;
  return status.phase === 'Waiting' && goal?.mode === 'rest' ? 'waiting' : 'moving';
}

/** Release 0.1.0 had no `waitsUntil`, and no timer for a step with checks. That step starts again. */
function timerEndOf({ waitsUntil }: StatusSummary, events: RunEvent[]): number | undefined {
  if (waitsUntil) return Date.parse(waitsUntil);
  const timer = eventsOf(events, 'timer').at(-1);
  return timer?.isCancelled ? undefined : timer?.ends;
}

/** The Kubernetes Events of a stall and of a rollback have the cause as their message. */
function lastEvent(events: RunEvent[], reason: string): { why: string; at: number } | undefined {
  const eventIn = (event: RunEvent | undefined): { reason?: string; message?: string } =>
    event?.kind === 'activity' && event.type === 'recordEvent' ? (event.args[1] as object) : {};
  const at = events.findLastIndex((event) => eventIn(event).reason === reason);
  return at < 0 ? undefined : { why: eventIn(events[at]).message ?? '', at };
}

/** The phase was Stalled only once the pods had settled, which could be long after the failure. */
function stallOf(events: RunEvent[], { status, signals, atStart }: LastRecord): Stall | undefined {
  const failure = lastEvent(events, 'RolloutStalled');
  const since = failure?.at ?? -1;
  const isOver =
    signals.some(({ name, position }) => position > since && ['advance', 'abort'].includes(name)) ||
    (lastEvent(events, 'RollingBack')?.at ?? -1) > since;
  if (isOver && status.phase !== 'Stalled') return undefined;
  if (!failure) return atStart.stall;
  const external = eventsOf(events, 'activity').some(({ result }) => {
    const { next } = (result ?? {}) as { next?: Saved['course']['stall'] };
    return next?.foreign && next.why === failure.why;
  });
  return { why: failure.why, external };
}

function abortOf(events: RunEvent[], record: LastRecord, cancelled: boolean): string | undefined {
  const { status, signals, goal } = record;
  const rollback = lastEvent(events, 'RollingBack');
  if (rollback) return rollback.why;
  const isAsked = cancelled || signals.some(({ name }) => name === 'abort');
  // With `rollback: Never`, an abort only stalled the run.
  const counts = status.phase === 'RollingBack' || (isAsked && goal?.options.rollback !== 'Never');
  if (!counts) return undefined;
  return cancelled ? 'cancelled' : 'aborted';
}
