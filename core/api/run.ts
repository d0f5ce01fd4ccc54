import type { Memo } from './status.js';
import type { Subject } from './subject.js';

export type RunState = 'Running' | 'Completed' | 'Failed' | 'Cancelled' | 'Terminated' | 'TimedOut';

export interface RunKey {
  /** The workflow ID. */
  id: string;
  runId: string;
}

/** A workflow execution as the Temporal server describes it. Reading one needs no worker. */
export interface Run extends RunKey {
  /** The ID of the first run, which stays the same when the workflow continues as new or is reset. */
  firstRunId: string;
  type: string;
  state: RunState;
  startedAt: string;
  closedAt?: string;
  subject?: Subject;
  memo: Memo;
  /** How often in a row its pending workflow task has failed or timed out, if that is known. */
  taskFailures?: number;
}

/** Whether the request has passed the workflow's checks. */
export function isAccepted({ memo }: Run): boolean {
  return (memo.status?.step ?? 0) > 0;
}

/** Whether a worker started the run by itself, and no command. */
export function isByWorker({ memo }: Run): boolean {
  return memo.trigger !== undefined;
}
