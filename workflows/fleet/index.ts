import {
  CancellationScope,
  CancelledFailure,
  condition,
  continueAsNew,
  patched,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { milliseconds } from '../../core/api/duration.js';
import type { FleetInput } from '../../core/api/requests.js';
import {
  type FleetStatus,
  type Phase,
  blankStatus,
  summaryOfStatus,
} from '../../core/api/status.js';
import { listOf, plainText, plural } from '../../core/api/text.js';
import { BRIEFLY, activity } from '../activities.js';
import { checked, failWith } from '../ending.js';
import { carriedOver, guarded } from '../entry.js';
import { withinGrace } from '../interrupt.js';
import { onAdvance } from '../on-advance.js';
import {
  abortSignal,
  pauseSignal,
  progressSignal,
  resumeSignal,
  statusQuery,
  supersedeSignal,
} from '../signals.js';
import { type Member, isBrief, pendingState } from './member.js';
import { planMembers } from './plan.js';
import { FleetRun, type FleetState } from './run.js';

/** Children do not follow a parent that continues as new, so it first lets them finish. */
const LONG_HISTORY = 8000;

/** Rolls out many workloads in waves, each as a child workflow on its own cluster's task queue. */
export function fleet(input: FleetInput | undefined, saved?: FleetState): Promise<FleetStatus> {
  const carried = carriedOver(saved);
  return guarded(input, () => runFleet(input, carried));
}

async function runFleet(input: unknown, carried: FleetState | undefined): Promise<FleetStatus> {
  const planning = { ...blankStatus('Progressing', 'Planning every member'), members: [] };
  setHandler(statusQuery, () => planning);
  const run = new FleetRun(carried ?? (await accept(input, planning)));
  listen(run);
  const [phase, message] = await CancellationScope.nonCancellable(() =>
    withinGrace(
      () => run.state.superseded === true,
      () => drive(run),
      (): [Phase, string] => {
        const left = listOf(run.running.map(({ checked }) => checked.id));
        return ['Superseded', `The fleet was superseded. Told to stop, and still running: ${left}`];
      },
    ),
  );
  const status = run.status([phase, message]);
  setHandler(statusQuery, () => status);
  run.publish(status);
  if (phase !== 'RolledBack') return status;
  if (run.state.cancelled) throw new CancelledFailure(message, [status]);
  return failWith(status);
}

/** Nothing is touched unless every member can be rolled out. */
async function accept(input: unknown, planning: FleetStatus): Promise<FleetState> {
  const { workflowId, taskQueue } = workflowInfo();
  upsertMemo({ status: summaryOfStatus(planning) });
  const fleet = await checked(() =>
    activity('Check the request', BRIEFLY).checkFleet(input, { workflowId, taskQueue }),
  );
  upsertMemo({ request: fleet.request, reason: plainText(fleet.reason) });
  const plans = await planMembers(fleet.members);
  const members = fleet.members.map((member) => {
    const { message = 'Not planned', refused, total } = plans.get(member.id) ?? {};
    const { status } = pendingState(member, refused ?? message, total);
    return { status: refused ? { ...status, phase: 'Refused' as const } : status };
  });
  const refusals = [...plans].flatMap(([id, { refused }]) => (refused ? `${id}: ${refused}` : []));
  if (refusals.length === 0) return { fleet, members, wave: 1, paused: false, notes: [] };
  const message = `No member was touched. ${listOf(refusals, 3, ' ')}`;
  const status = { ...blankStatus('Refused', message), members: members.map((m) => m.status) };
  return failWith(status);
}

function listen(run: FleetRun): void {
  setHandler(statusQuery, () => run.status());
  setHandler(pauseSignal, () => run.receive('pause'));
  setHandler(resumeSignal, () => run.receive('resume'));
  onAdvance(
    (payload) => run.receive('advance', payload),
    (why) => run.ignoreAdvance(why),
  );
  setHandler(abortSignal, () => run.receive('abort'));
  setHandler(supersedeSignal, () => run.receive('supersede'));
  setHandler(progressSignal, (news) => {
    const member = run.members.find(({ checked }) => checked.id === news?.id);
    if (isBrief(news?.status)) member?.hear(news.status, news.aborted);
  });
  CancellationScope.current().cancelRequested.catch(() => {
    run.state.cancelled = true;
    run.rollBack('cancelled');
  });
}

async function drive(run: FleetRun): Promise<[Phase, string]> {
  const { state } = run;
  for (;;) {
    const idle = run.running.length === 0;
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    const tired =
      historyLength > LONG_HISTORY ||
      (continueAsNewSuggested && patched('fleet-continues-when-suggested'));
    if (state.superseded && idle) return ['Superseded', 'The fleet was superseded'];
    if (tired && idle)
      await continueAsNew<typeof fleet>(undefined, { ...state, savedBy: workflowInfo().runId });
    if (state.fleet.onFailure === 'Rollback' && !state.rollback && run.troubled.length > 0) {
      run.rollBack(run.trouble);
    }
    const due = state.rollback ? toUndo(run) : toRoll(run);
    if (due.length === 0 && idle) {
      if (state.rollback) return rolledBack(run);
      if (state.wave === state.fleet.waves.length)
        return ['Succeeded', `${plural(run.members.length, 'member')} updated`];
      if (passGate(state)) continue;
    }
    if (!tired) startSome(run, due);
    run.publish();
    const seen = run.changes;
    const changed = (): boolean => run.changes !== seen;
    const until = state.gate?.until;
    await (until ? condition(changed, Math.max(1, until - Date.now())) : condition(changed));
  }
}

function toRoll({ members, state }: FleetRun): Member[] {
  return members.filter(
    ({ checked, phase }) => checked.wave === state.wave && phase !== 'Succeeded',
  );
}

/** The latest wave first, and only once every member that was aborted has come back. */
function toUndo({ members, running }: FleetRun): Member[] {
  const left = members.filter(({ state }) => state.undoTo !== undefined);
  const wave = Math.max(...[...left, ...running].map(({ checked }) => checked.wave));
  return left.filter(({ checked }) => checked.wave === wave);
}

function startSome(run: FleetRun, due: Member[]): void {
  const { fleet, paused, superseded, rollback } = run.state;
  if (paused || superseded || run.troubled.length > 0) return;
  for (const member of due.filter(({ running }) => !running)) {
    if (run.running.length >= (fleet.waves[member.checked.wave - 1]?.maxConcurrent ?? 1)) return;
    if (rollback) member.undo();
    else member.roll();
  }
}

/** Moves on to the next wave, unless the one that is done asks to wait. */
function passGate(state: FleetState): boolean {
  const then = state.fleet.waves[state.wave - 1]?.then;
  if (then) state.gate ??= then === 'pause' ? {} : { until: Date.now() + milliseconds(then) };
  if (state.gate && Date.now() < (state.gate.until ?? Infinity)) return false;
  state.gate = undefined;
  state.wave++;
  return true;
}

/** A member whose template the fleet did not change has no revision to return to. */
function rolledBack({ members, state }: FleetRun): [Phase, string] {
  const left = members.filter(
    ({ phase, state: { status } }) =>
      status.held || (phase === 'Succeeded' && status.inPlace + status.recreated > 0),
  );
  const rest =
    left.length > 0 ? `. Not undone: ${listOf(left.map(({ checked }) => checked.id))}` : '';
  return ['RolledBack', `Rolled back (${state.rollback})${rest}`];
}
