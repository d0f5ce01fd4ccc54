import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import type { Logger } from 'pino';
import type { Runtime } from '../activities/runtime.js';
import { type Run, type RunKey, describeRun, latestRunMatching } from '../client/runs.js';
import { Temporal } from '../client/temporal.js';
import type { Memo } from '../core/api/status.js';
import { type Target, lockId, nameOf } from '../core/api/target.js';
import type { KubeObject } from '../core/objects/objects.js';
import { sleepUnlessAborted } from './reconcile-loops.js';

const FIRST_POLL_MS = 200;
const SLOWEST_POLL_MS = 5000;

/** What the worker gives to the controllers that work without Temporal. */
export interface ClusterContext {
  runtime: Runtime;
  taskQueue: string;
  log: Logger;
}

/** What it gives to the others. */
export interface ControllerContext extends ClusterContext {
  client: Client;
}

/** In the memo: the change that made a controller start the run, so that none starts it again. */
interface Trigger {
  trigger?: string;
}

/** Required by `Temporal`, but unused here: it limits queries, and controllers send none. */
const WORKER_TIMEOUT_MS = 5000;

export function temporalOf({ client, taskQueue }: ControllerContext): Temporal {
  return new Temporal(client, taskQueue, WORKER_TIMEOUT_MS);
}

/**
 * Starts a workflow with the workload's ID, paused if a reason for that is given. Returns false if
 * one with that ID is running.
 */
export async function startUnlessRunning(
  temporal: Temporal,
  type: 'rollout' | 'replace' | 'release',
  request: { target: Target },
  memo: Memo & Trigger,
  pausedBecause?: string,
): Promise<boolean> {
  const { taskQueue } = temporal;
  const { target } = request;
  const options = {
    workflowId: lockId(taskQueue, target),
    taskQueue,
    args: [request],
    memo: { ...memo, target },
    staticSummary: `${type} ${nameOf(target)}`,
  };
  // With one ID, the pause counts once however many workers send it.
  const pause = { by: 'stayput', reason: pausedBecause, id: 'start-paused' };
  try {
    await temporal.call<unknown>(({ workflow }) =>
      pausedBecause
        ? workflow.signalWithStart(type, { ...options, signal: 'pause', signalArgs: [pause] })
        : workflow.start(type, options),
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
 * Waits until the run has closed, or the signal aborts. It polls with backoff, because a long poll
 * on the worker's connection cannot be cancelled.
 */
export async function untilClosed(
  temporal: Temporal,
  { id, runId }: RunKey,
  signal: AbortSignal,
): Promise<void> {
  for (let ms = FIRST_POLL_MS; ; ms = Math.min(ms * 1.25, SLOWEST_POLL_MS)) {
    await sleepUnlessAborted(ms, signal);
    if (signal.aborted) return;
    const run = await describeRun(temporal, id, runId).catch(unlessForgotten);
    if (run?.state !== 'Running') return;
  }
}

/** Signals by run ID, so that a second worker cannot supersede the run that comes next. */
export async function supersede(temporal: Temporal, { id, runId }: RunKey): Promise<void> {
  try {
    await temporal.call(({ workflow }) => workflow.getHandle(id, runId).signal('supersede'));
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
}

/** The latest rollout of this workload object, not of an earlier one of the same name. */
export async function lastRollout(
  temporal: Temporal,
  id: string,
  { metadata }: KubeObject,
): Promise<Run | undefined> {
  const run = await latestRunMatching(temporal, id, (each) => each.type === 'rollout');
  const createdAt = Date.parse(metadata.creationTimestamp);
  return run && Date.parse(run.closedAt ?? '') < createdAt ? undefined : run;
}

/** For `catch`: Temporal no longer has the run. */
export function unlessForgotten(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError) return undefined;
  throw error;
}
