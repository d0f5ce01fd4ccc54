import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Runtime } from '../../activities/runtime.js';
import { type Run, type RunKey, describeRun } from '../../client/runs.js';
import { Temporal } from '../../client/temporal.js';
import type { Memo } from '../../core/api/status.js';
import { type Target, lockId, nameOf } from '../../core/api/target.js';
import { pause } from './loops.js';

const FIRST_POLL_MS = 200;
const SLOWEST_POLL_MS = 5000;

/** What a watcher that starts workflows is given. */
export interface Starter {
  runtime: Runtime;
  client: Client;
  taskQueue: string;
  log: Logger;
}

/** In the memo: what made a watcher start the run, so that no worker starts it again. */
interface Trigger {
  trigger?: string;
}

/** No query is ever sent from here, so this bounds nothing. */
const WORKER_TIMEOUT_MS = 5000;

export function temporalOf({ client, taskQueue }: Starter): Temporal {
  return new Temporal(client, taskQueue, WORKER_TIMEOUT_MS);
}

/** Starts a workflow under the workload's lock, unless another has just taken it. */
export async function startLocked(
  temporal: Temporal,
  type: 'rollout' | 'replace',
  request: { target: Target },
  memo: Memo & Trigger,
): Promise<boolean> {
  const { taskQueue } = temporal;
  const { target } = request;
  try {
    await temporal.call(({ workflow }) =>
      workflow.start(type, {
        workflowId: lockId(taskQueue, target),
        taskQueue,
        args: [request],
        memo: { ...memo, target },
        staticSummary: `${type} ${nameOf(target)}`,
      }),
    );
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}

export function triggerOf(run: Run | undefined): string | undefined {
  return (run?.memo as Trigger | undefined)?.trigger;
}

/**
 * Waits until the run has ended, in whatever way, or until the signal aborts. It asks ever less
 * often, since a long poll on the worker's connection cannot be called off.
 */
export async function untilClosed(
  temporal: Temporal,
  { id, runId }: RunKey,
  signal: AbortSignal,
): Promise<void> {
  for (let ms = FIRST_POLL_MS; ; ms = Math.min(ms * 1.25, SLOWEST_POLL_MS)) {
    await pause(ms, signal);
    if (signal.aborted || (await describeRun(temporal, id, runId)).state !== 'Running') return;
  }
}
