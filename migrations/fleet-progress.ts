/* How far a fleet of 0.1.0 or 0.2.0 had come, read from its history. */
import type { FleetProgress } from '../core/api/fleet-progress.js';
import type { StatusSummary } from '../core/api/status.js';
import { type RunEvent, eventsOf } from '../core/progress/run-history.js';
import type { SavedFleet } from '../core/progress/saved-fleet.js';
import { countedSignals } from './early-runs.js';

/** `recorded` are the run's events up to its last status. */
export function progressOfEarlyFleet(atStart: SavedFleet, recorded: RunEvent[]): FleetProgress {
  const statuses = eventsOf(recorded, 'memo').flatMap(({ memo }) => memo.status ?? []);
  const status = statuses.at(-1) as StatusSummary;
  const names = countedSignals(recorded, atStart.notes).map(({ name }) => name);
  const cancelled = atStart.cancelled || eventsOf(recorded, 'cancellation').length > 0;
  const rollback = atStart.rollback ?? rollbackCause(atStart, statuses, names, cancelled);
  // The phase Stalled hid a pause. Each of these signals but the first lifted one.
  const last = names.findLast((name) => ['pause', 'resume', 'advance', 'abort'].includes(name));
  const pausedBySignals = last ? last === 'pause' : atStart.paused;
  return {
    wave: status.step,
    paused: status.phase === 'Stalled' ? pausedBySignals : status.phase === 'Paused',
    gate: rollback === undefined ? gateOf(atStart, status, recorded) : undefined,
    rollback,
    cancelled,
    superseded: atStart.superseded || names.includes('supersede'),
  };
}

function rollbackCause(
  { fleet }: SavedFleet,
  statuses: StatusSummary[],
  signals: string[],
  cancelled: boolean,
): string | undefined {
  const rollingBack = statuses.find(({ phase }) => phase === 'RollingBack');
  if (rollingBack) return /\((.*)\)$/s.exec(rollingBack.message)?.[1] ?? 'aborted';
  if (cancelled) return 'cancelled';
  if (signals.includes('abort')) return 'aborted';
  const stalled = statuses.find(({ phase }) => phase === 'Stalled');
  return fleet.onFailure === 'Rollback' ? stalled?.message : undefined;
}

/** The message of a fleet that waited or was paused began with how many members had succeeded. */
function gateOf(
  { fleet }: SavedFleet,
  { phase, step: wave, message }: StatusSummary,
  recorded: RunEvent[],
): FleetProgress['gate'] {
  const then = fleet.waves[wave - 1]?.then;
  const due = fleet.members.filter((member) => member.wave <= wave).length;
  const isDone = ['Waiting', 'Paused'].includes(phase) && parseInt(message) === due;
  if (!then || !isDone || wave === fleet.waves.length) return undefined;
  if (then === 'pause') return {};
  const until = Date.parse(/waiting until (\S+)$/.exec(message)?.[1] ?? '');
  return { until: until || eventsOf(recorded, 'timer').at(-1)?.ends };
}
