import type { LeaseName } from '../workers-lease.js';

/** What one worker's reconciler does, from the worker's flags. */
export interface Settings {
  /** With `readsGuards` as well, it keeps guards. */
  startsRuns: boolean;
  readsGuards: boolean;
  probeNamespace: string;
  workersLease: LeaseName;
  maxRollouts: number;
  /** How long a workload must be gone before what it owned is removed. It may be being replaced. */
  orphanAfterMs: number;
}
