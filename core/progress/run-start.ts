import type { SignalName } from '../api/contract.js';
import type { Progress } from '../api/progress.js';
import type { StatusSummary } from '../api/status.js';

/** Why a worker started a run by itself. */
export interface WorkerStart {
  /** What held the controller when the worker decided. A run refuses if the guard has gone since. */
  holder?: 'guard' | 'OnDelete';
  /** Pods came back on a template that was rolled back, and the run puts them back again. */
  repairs?: boolean;
}

/** The second argument of `rollout`, `replace` and `release`. Users pass none. */
export interface RunStart {
  byWorker?: WorkerStart;
}

/** What a run that was reset learns from the run that it replaces. */
export interface EarlierRun {
  /** Absent if the earlier run had recorded none. */
  progress?: Progress;
  /** Its last status, whose signals, notes and evidence the new run goes on showing. */
  status?: StatusSummary;
  /** The signals that reached the earlier run after its last workflow task, oldest first. */
  unhandled: { name: SignalName; payload?: unknown }[];
  /** How many signals and Updates Temporal has sent to the new run again, as a reset by hand does. */
  resent: number;
}
