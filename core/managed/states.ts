import type { Run } from '../api/run.js';
import type { Pod } from '../objects/objects.js';
import type { NewRun, Timing } from './actions.js';

/** Where a workload stands with its runs. `decide` turns each state into what to do about it. */
export type RolloutState =
  /** No run is open, and a worker has none to start. */
  | { name: 'Idle' }
  | { name: 'NeedsPods' }
  | { name: 'NeedsRuns' }
  | { name: 'Running'; run: Run }
  /** The run has reported its ending, and Temporal has yet to close it. */
  | { name: 'Closing'; run: Run }
  /** The open run has to make way. */
  | { name: 'Obsolete'; run: Run; why: string; timing?: Timing }
  /** A run should start, and the limit on rollouts lets it or has it wait. */
  | { name: 'Due' | 'Queued'; run: NewRun; timing?: Timing }
  /** A run has had this template and these options, and did not finish the job. */
  | { name: 'Tried'; refusal?: string; retryAt?: number }
  /** No run can help until someone acts. */
  | { name: 'Blocked'; reason: string; message: string }
  /** The workload is leaving its guard, and `release` could not hand it back. */
  | { name: 'ReleaseFailed' }
  | { name: 'NotReplaced'; pod: Pod; why: string };

/** The holders under which a worker starts rollouts by itself. */
export type ActiveHolder = 'guard' | 'OnDelete';
