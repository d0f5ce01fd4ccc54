import type { Plan } from '../../core/api/contract.js';
import type { CheckedFleet } from '../../core/api/fleet-members.js';
import { SIGNALS } from '../../core/api/status.js';
import {
  type RolloutEnding,
  type SavedMember,
  afterEnding,
  afterStart,
  pendingMember,
} from '../../core/progress/fleet-member.js';
import {
  type RunEvent,
  type RunHistory,
  callsOf,
  eventsOf,
  memoAfter,
} from '../../core/progress/run-history.js';
import type { EarlierFleet, SavedFleet } from '../../core/progress/saved-fleet.js';
import { keyOf } from '../../core/api/target.js';
import { isRecordedByEarlyRelease } from '../../migrations/early-runs.js';
import { progressOfEarlyFleet } from '../../migrations/fleet-progress.js';
import { type Runs, findResumption } from '../history/earlier-run.js';
import { ownAndReplacedRuns } from '../history/read.js';
import { withPresentStatus } from './member-rollout.js';

/** Where the calling fleet has to go on, if it was reset or has continued as new. */
export async function readEarlierFleet(): Promise<EarlierFleet | undefined> {
  const earlier = await earlierFleetIn(ownAndReplacedRuns());
  if (!earlier?.saved) return earlier;
  const members = await Promise.all(earlier.saved.members.map(withPresentStatus));
  return { ...earlier, saved: { ...earlier.saved, members } };
}

export async function earlierFleetIn(runs: Runs): Promise<EarlierFleet | undefined> {
  const resumption = await findResumption(runs, hasProgress);
  if (!resumption) return undefined;
  const { source, recorded, unhandled, resent, isCancelled } = resumption;
  const signals = { unhandled, resent, isCancelled };
  if (recorded.length === 0) return { ...signals, saved: carriedOver(source) };
  const atStart = savedAtStart(source);
  const { status, fleetCheckpoint } = memoAfter(recorded, {});
  const progress = fleetCheckpoint ?? progressOfEarlyFleet(atStart, recorded);
  const members = atStart.members.map((each) => {
    const member = afterEvents(each, source.events);
    return progress.retried?.includes(member.status.id) ? { ...member, failed: false } : member;
  });
  const { fleet, signals: log } = atStart;
  const saved = { ...progress, fleet, members, notes: status?.notes ?? [], signals: log };
  return { ...signals, status, saved };
}

/** A fleet that is still planning its members has taken up no signal. */
function hasProgress(run: RunHistory): boolean {
  const { status, fleetCheckpoint } = memoAfter(run.events, {});
  return Boolean(fleetCheckpoint ?? (status?.step && isRecordedByEarlyRelease(run)));
}

function carriedOver({ isContinued, args }: RunHistory): SavedFleet | undefined {
  return isContinued ? (args[1] as SavedFleet) : undefined;
}

function savedAtStart(run: RunHistory): SavedFleet {
  const resultOf = (activity: string): unknown => callsOf(run.events, activity).at(-1)?.result;
  const saved =
    (resultOf('readEarlierFleet') as EarlierFleet | undefined)?.saved ?? carriedOver(run);
  if (saved) return saved;
  const fleet = resultOf('checkFleet') as CheckedFleet;
  const plans = eventsOf(run.events, 'child').filter(({ type }) => type === 'plan');
  const members = fleet.members.map((member) => {
    const plan = plans.find(
      ({ taskQueue, result }) =>
        result &&
        taskQueue === member.taskQueue &&
        keyOf((result as Plan).target) === keyOf(member.spec.target),
    )?.result as Plan | undefined;
    return pendingMember(member, plan?.message ?? 'Not planned', plan?.pods.length);
  });
  return { fleet, members, wave: 1, paused: false, notes: [] };
}

/** A member after the rollouts that a run of the fleet has started or has waited for. */
function afterEvents(atStart: SavedMember, events: RunEvent[]): SavedMember {
  const { id } = atStart.status;
  // The run has sent the undelivered signals that it began with, so its events tell of them.
  let member = {
    ...atStart,
    open: atStart.open && { ...atStart.open, undelivered: [] },
  } as SavedMember;
  for (const event of events) {
    if (event.kind === 'child' && event.workflowId === id) {
      const { runId, hasEnded, result } = event;
      if (hasEnded) member = afterEnding(member, { status: result });
      else if (runId) member = { ...afterStart(member), open: { runId, undelivered: [] } };
    } else if (event.kind === 'activity' && event.type === 'awaitMember' && event.args[0] === id) {
      if (event.result) member = afterEnding(member, event.result as RolloutEnding);
    } else if (event.kind === 'sentSignal' && event.workflowId === id && !event.isSettled) {
      const name = SIGNALS.find((each) => each === event.name);
      if (name) member.open?.undelivered.push({ name, payload: event.payload });
    }
  }
  return member;
}
