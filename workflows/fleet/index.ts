import { CancellationScope, CancelledFailure, workflowInfo } from '@temporalio/workflow';
import type { FleetInput } from '../../core/api/requests.js';
import type { FleetStatus } from '../../core/api/status.js';
import type { EarlierFleet } from '../../core/progress/saved-fleet.js';
import { activity } from '../activities.js';
import { failWith } from '../ending.js';
import { continueWithMemo, runRequest } from '../entry.js';
import { withinGrace } from '../interrupt.js';
import { readSettings, startReporting } from '../reporting.js';
import { accept } from './accept.js';
import { FleetHandlers } from './handlers.js';
import { FleetPublisher } from './publisher.js';
import { type Ending, FleetState } from './state.js';

const EVENTS_PER_RUN = 8000;

/**
 * Rolls out many workloads in waves, each as a child workflow on its own cluster's task queue. A
 * fleet that has continued as new has no request, and a second argument that an activity reads.
 */
export function fleet(input: FleetInput | undefined): Promise<FleetStatus> {
  return runRequest(input, async () => {
    startReporting();
    const handlers = new FleetHandlers();
    const earlier = await readEarlierRuns();
    const state = new FleetState(earlier?.saved ?? (await accept(input)));
    const publisher = new FleetPublisher(state);
    if (!earlier?.saved) publisher.publishStart();
    state.rejoinMembers();
    handlers.attach(state, earlier);
    const ending = await CancellationScope.nonCancellable(() =>
      withinGrace(
        () => state.isSuperseded,
        () => runWaves(state, publisher),
        (): Ending => 'superseded',
      ),
    );
    state.end(ending);
    const status = await publisher.publishEnd();
    if (ending !== 'rolledBack') return status;
    if (state.wasCancelled) throw new CancelledFailure(status.message, [status]);
    return failWith(status);
  });
}

/** A cancellation must not cut this short, since it may mean that members have to be rolled back. */
function readEarlierRuns(): Promise<EarlierFleet | undefined> {
  const { readEarlierFleet } = activity('See whether it goes on from an earlier run');
  return CancellationScope.nonCancellable(async () => {
    const [earlier] = await Promise.all([readEarlierFleet(), readSettings()]);
    return earlier;
  });
}

/** The main loop: start the members that are due, and wait for a signal or a member's progress. */
async function runWaves(state: FleetState, publisher: FleetPublisher): Promise<Ending> {
  for (;;) {
    const isIdle = state.running.length === 0;
    // Children do not follow a parent that continues as new, so it first lets them finish.
    const isFull = isHistoryFull();
    if (state.isSuperseded && isIdle) return 'superseded';
    if (isFull && isIdle) {
      await publisher.flush();
      return continueWithMemo(undefined, state.save());
    }
    state.rollBackIfFailed();
    const due = state.dueMembers();
    if (due.length === 0 && isIdle) {
      if (state.isRollingBack) return 'rolledBack';
      if (state.isLastWave) return 'succeeded';
      if (state.finishWave()) continue;
    }
    if (!isFull) state.startMembers(due);
    publisher.publish();
    await state.nextChange(publisher.membersDueAt);
  }
}

function isHistoryFull(): boolean {
  const { historyLength, continueAsNewSuggested } = workflowInfo();
  return historyLength > EVENTS_PER_RUN || continueAsNewSuggested;
}
