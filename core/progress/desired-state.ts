import type { Progress } from '../api/progress.js';
import type { Options, PinPolicy } from '../api/spec.js';
import type { Amount } from '../api/steps.js';
import type { Target } from '../api/target.js';
import type { HoldStart, Holder } from '../stored/hold.js';
import type { HookState } from './hook-calls.js';
import type { Purpose } from './purpose.js';

/**
 * - `move`: update pods up to the partition.
 * - `end`: the same, then wait for every pod and hand the workload back.
 * - `rest`: let updates under way finish, and start no other.
 * - `stall`: disrupt nothing.
 */
export type Mode = 'move' | 'end' | 'rest' | 'stall';

/** The workflow's input to the planner. */
export interface DesiredState {
  target: Target;
  purpose: Purpose;
  options: Options;
  /** The ID of the workflow's first run. */
  rollout: string;
  /** The run that this one continues. */
  previousRun?: string;
  /** Identifies the runs that have shared this hold. */
  start: HoldStart;
  /** The key of the template that the workload should have. */
  template: string;
  /** Tells a hand-back from a hold that someone has removed. */
  request?: {
    /** The key of the template that was asked for. */
    template: string;
    /** The strategies that the workload may be handed back with. */
    strategies: object[];
  };
  holder: Holder;
  /** With the option `after`: the time by which Helm will have written the release's other workloads. */
  settledAt?: number;
  pin: PinPolicy;
  /** For the hold. The planner reads `mode`, `partitions` and the others that follow from it. */
  progress?: Progress;
  mode: Mode;
  /** The mode is `stall` although nothing has failed. */
  onlySuperseded?: boolean;
  rollingBack: boolean;
  /** The partitions reached or being reached. The largest counts. */
  partitions: Amount[];
  /** When a signal last said to try again after a stall, or 0. */
  retriedAt: number;
  /** Since when nothing has been able to move. */
  blockedSince?: number;
  /** A write has failed, and the next waits until then. */
  cooldown?: { until: number; why: string };
  /** Someone has sent `advance` at the pause before the first hand-over. */
  handOverApproved?: boolean;
  /** By `hookKey`. */
  hooks: Record<string, HookState>;
  /** Nodes that accepted a patch and never acted on it. */
  unresponsiveNodes: string[];
  /** Slots whose pod was evicted and whose successor is not ready yet. */
  vacated: string[];
  /** Pods whose write got no answer. The activity may still be running, so they must be fenced. */
  unconfirmed: string[];
  /** No decision may rest on anything older than these resource versions. */
  versions: { workload?: string; pods?: string; revisions?: string; guard?: string };
}
