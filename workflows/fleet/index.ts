import {
  CancellationScope,
  CancelledFailure,
  patched,
  setDefaultSignalHandler,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import type { FleetInput } from '../../core/api/requests.js';
import { type FleetStatus, blankStatus, summaryOfStatus } from '../../core/api/status.js';
import { listOf, plainText } from '../../core/api/text.js';
import { BRIEFLY, activity } from '../activities.js';
import { failWith, orRefuse } from '../ending.js';
import { carriedOver, continueWithMemo, runRequest } from '../entry.js';
import { ignoredSignalsQuery } from '../ignored-signals.js';
import { withinGrace } from '../interrupt.js';
import { readSettings, recordStatus, startReporting } from '../reporting.js';
import { type Progress, progressSignal, statusQuery } from '../signals.js';
import { Steering } from '../steering.js';
import { isStatusSummary, pendingMember } from './member.js';
import { planMembers } from './plan.js';
import { FleetState, type SavedFleet } from './state.js';
import { type Ending, FleetStatusPublisher, statusOf } from './status.js';

const EVENTS_PER_RUN = 8000;

/** Rolls out many workloads in waves, each as a child workflow on its own cluster's task queue. */
export function fleet(input: FleetInput | undefined, saved?: SavedFleet): Promise<FleetStatus> {
  const carried = carriedOver(saved);
  return runRequest(input, () => runFleet(input, carried));
}

async function runFleet(input: unknown, carried: SavedFleet | undefined): Promise<FleetStatus> {
  startReporting();
  const settingsRead = readSettings();
  const planning = { ...blankStatus('Progressing', 'Planning every member'), members: [] };
  setHandler(statusQuery, () => planning);
  const state = new FleetState(carried ?? (await accept(input, planning, settingsRead)));
  const publisher = new FleetStatusPublisher(state);
  setHandlers(state);
  if (!carried) publisher.publishStart();
  else if (settingsRead) await settingsRead;
  const ending = await CancellationScope.nonCancellable(() =>
    withinGrace(
      () => state.isSuperseded,
      () => runWaves(state, publisher),
      (): Ending => ({ kind: 'superseded' }),
    ),
  );
  state.ended();
  const status = statusOf(state, ending);
  setHandler(statusQuery, () => status);
  publisher.publishEnd(status);
  if (publisher.notifier.isBusy) {
    await CancellationScope.nonCancellable(() => publisher.notifier.flush());
  }
  if (status.phase !== 'RolledBack') return status;
  if (state.wasCancelled) throw new CancelledFailure(status.message, [status]);
  return failWith(status);
}

/** The main loop: start the members that are due, and wait for a signal or a member's progress. */
async function runWaves(state: FleetState, publisher: FleetStatusPublisher): Promise<Ending> {
  for (;;) {
    const idle = state.running.length === 0;
    // Children do not follow a parent that continues as new, so it first lets them finish.
    const full = isHistoryFull();
    if (state.isSuperseded && idle) return { kind: 'superseded' };
    if (full && idle && publisher.notifier.isBusy) await publisher.notifier.flush();
    if (full && idle) await continueWithMemo(undefined, state.save());
    state.rollBackIfFailed();
    const due = state.dueMembers();
    if (due.length === 0 && idle) {
      if (state.isRollingBack) return { kind: 'rolledBack' };
      if (state.isLastWave) return { kind: 'succeeded' };
      if (state.finishWave()) continue;
    }
    if (!full) state.startMembers(due);
    publisher.publish();
    await state.nextChange();
  }
}

function isHistoryFull(): boolean {
  const { historyLength, continueAsNewSuggested } = workflowInfo();
  return (
    historyLength > EVENTS_PER_RUN ||
    (continueAsNewSuggested && patched('fleet-continues-when-suggested'))
  );
}

/** Nothing is touched unless every member can be rolled out. */
async function accept(
  input: unknown,
  planning: FleetStatus,
  settingsRead?: Promise<void>,
): Promise<SavedFleet> {
  const { workflowId, taskQueue } = workflowInfo();
  recordStatus(summaryOfStatus(planning));
  if (settingsRead) await settingsRead;
  const fleet = await orRefuse(() =>
    activity('Check the request', BRIEFLY).checkFleet(input, { workflowId, taskQueue }),
  );
  upsertMemo({ request: fleet.request, reason: plainText(fleet.reason) });
  const plans = await planMembers(fleet.members);
  const members = fleet.members.map((member) => {
    const { message = 'Not planned', refused, total } = plans.get(member.id) ?? {};
    const { status } = pendingMember(member, refused ?? message, total);
    return { status: refused ? { ...status, phase: 'Refused' as const } : status };
  });
  const refusals = [...plans].flatMap(([id, { refused }]) => (refused ? `${id}: ${refused}` : []));
  if (refusals.length === 0) return { fleet, members, wave: 1, paused: false, notes: [] };
  const message = `No member was touched. ${listOf(refusals, 3, ' ')}`;
  const status = { ...blankStatus('Refused', message), members: members.map((m) => m.status) };
  return failWith(status);
}

function setHandlers(state: FleetState): void {
  setHandler(statusQuery, () => statusOf(state));
  setHandler(ignoredSignalsQuery, () => state.ignoredSignals);
  new Steering({
    log: state.signals,
    step: () => state.wave,
    whyTooLate: () => (state.hasEnded ? 'it has ended' : undefined),
    apply: (signal) => state.receive(signal),
    ignored: (name, why) => state.ignore(name, why),
    counted: () => state.signalCounted(),
  }).handle('pause', 'resume', 'advance', 'abort', 'supersede');
  const onProgress = (progress?: Progress): void => {
    const member = state.members.find(({ id }) => id === progress?.id);
    if (isStatusSummary(progress?.status)) member?.reported(progress);
  };
  setHandler(progressSignal, onProgress, { description: 'Sent by each member as it goes.' });
  setDefaultSignalHandler((name, progress) => {
    if (name.split(':')[0] === progressSignal.name) onProgress(progress as Progress | undefined);
  });
  CancellationScope.current().cancelRequested.catch(() => state.cancel());
}
