import type { Amount } from './steps.js';

export interface Stall {
  why: string;
  /** The new template is not the cause. To try again, the run applies its change again. */
  external?: boolean;
  /** It ends by itself once the pods are well again, as a rolling update would go on. */
  mayPass?: boolean;
}

/**
 * How far a rollout has come, and what people have approved: all that a new run needs to go on at
 * the same step. It is stored in the hold, and in the run's memo as `checkpoint`.
 */
export interface Progress {
  /** Rises with every change, so that the later of two copies can be told. */
  revision: number;
  /** The key of the template that the run asked for. Absent until it holds the workload. */
  template?: string;
  /** As written in the options. Absent until the request has been accepted. */
  steps?: Amount[];
  /** The present step, counted from 0. */
  index: number;
  /** The latest partitions that `advance` has asked for with `to`. */
  advancedTo: Amount[];
  /** The pods are moving to the last of `advancedTo`, or the run waits there for `advance`. */
  extraStep?: 'moving' | 'waiting';
  /** Someone's change undid the partition, so the pods reach it again before this step waits. */
  catchingUp?: boolean;
  /** When the timer of the present step ends, in milliseconds since 1970. */
  timerEnds?: number;
  paused?: boolean;
  stall?: Stall;
  /** When a signal last said to try again after a stall. Pods' earlier failures no longer count. */
  retriedAt?: number;
  /** Why it rolls back, once it does. */
  abort?: string;
  /** The abort was a cancellation of the workflow, which therefore ends as cancelled. */
  cancelled?: boolean;
  superseded?: boolean;
  /** Someone has sent `advance` at the pause before the first hand-over. */
  handOverApproved?: boolean;
  beforeRolloutPassed?: boolean;
  /** By claim template: the size that the volumes are to have before the run ends. */
  grows?: Record<string, string>;
  /** The fingerprints of the IDs of the latest signals that counted, so that none counts twice. */
  signalIds: string[];
}

export function initialProgress(): Progress {
  return { revision: 0, index: 0, advancedTo: [], signalIds: [] };
}
