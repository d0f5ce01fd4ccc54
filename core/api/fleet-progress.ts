/** How far a fleet has come, and what people have approved. Its memo has it as `fleetCheckpoint`. */
export interface FleetProgress {
  /** Counted from 1. */
  wave: number;
  paused: boolean;
  /** The wave is done, and the next waits for this time or, with none, for `advance`. */
  gate?: { until?: number };
  /** Why it is rolling back. */
  rollback?: string;
  cancelled?: boolean;
  superseded?: boolean;
  /** The IDs of members that have failed, and that `advance` has asked to start again. */
  retried?: string[];
}
