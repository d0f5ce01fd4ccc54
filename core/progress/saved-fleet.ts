import type { CheckedFleet } from '../api/fleet-members.js';
import type { FleetProgress } from '../api/fleet-progress.js';
import type { SavedMember } from './fleet-member.js';
import type { EarlierRun } from './run-start.js';
import type { SavedSignals } from './signal-log.js';

/**
 * All that a new run of a fleet needs to go on. A fleet that continues as new passes it as its
 * second argument, where a later release will read it, so a renamed key needs a migration.
 */
export interface SavedFleet extends FleetProgress {
  fleet: CheckedFleet;
  members: SavedMember[];
  notes: string[];
  signals?: SavedSignals;
}

/** What a fleet learns from the runs before it. */
export interface EarlierFleet extends Omit<EarlierRun, 'progress'> {
  /** Absent if none of them had accepted the request. */
  saved?: SavedFleet;
  isCancelled: boolean;
}
