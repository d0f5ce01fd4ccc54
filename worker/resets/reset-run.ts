/*
 * A run that this worker cannot replay is reset to its first workflow task, without its signals.
 * The new run reads what the old one had reached from its history: see activities/history/.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { PayloadCodec } from '@temporalio/common';
import type { Logger } from 'pino';
import { recordEvent } from '../../activities/events/record-event.js';
import { HistoryDecoder, type RunId, resetOf } from '../../activities/history/decode.js';
import { fetchEvents, fetchFirstEvents } from '../../activities/history/read.js';
import type { Runtime } from '../../activities/runtime.js';
import { RELEASE } from '../../core/api/release.js';
import { subjectOfId } from '../../core/api/subject.js';
import { startUnlisted } from '../../core/api/temporal-names.js';
import { type RunHistory, isByWorker } from '../../core/progress/run-history.js';

/** A run that one release has reset this often is left as it is, since the cause must be a bug. */
export const MOST_RESETS = 5;

const CANNOT_REPLAY = `Stayput ${RELEASE} cannot replay this run`;
const CALL_TIMEOUT_MS = 10_000;
const LOCKS = 'stayput-reset-locks';
/** Longer than the three calls that are made under the lock. */
const LOCK_MS = 4 * CALL_TIMEOUT_MS;
const LOCK_POLL_MS = 200;
/** Signals, Updates and Nexus events. */
const REAPPLY_NOTHING = [1, 2, 3];

export interface ResetContext {
  runtime: Runtime;
  client: Client;
  taskQueue: string;
  log: Logger;
  codecs: PayloadCodec[];
  stopped: AbortSignal;
}

/** Does nothing to a run that has closed, that needs another codec, or that no reset has helped. */
export async function resetRun(context: ResetContext, run: RunId, cause: string): Promise<void> {
  const { client, codecs, log, stopped } = context;
  const { namespace, identity } = client.options;
  const isOpen = async (): Promise<boolean> => !(await describe(client, run))?.closeTime;
  // A query makes a worker replay a run that has closed, too.
  if (!(await isOpen())) return;
  const events = await fetchEvents(client, run);
  const history = await new HistoryDecoder(run, namespace, codecs).decode(events);
  if (history.needsCodec) {
    return log.warn(run, "A run is left to another worker: this one's codec cannot decode it");
  }
  if ((await resetsBefore(client, run, history)) >= MOST_RESETS) {
    return giveUp(context, run, history);
  }
  while (!(await takeLock(client, run))) {
    await sleep(LOCK_POLL_MS, undefined, { signal: stopped });
    if (!(await isOpen())) return;
  }
  // A reset ends whichever run has the workflow ID, so this one must still be that.
  if (!(await isOpen())) return;
  const firstTask = events.find((event) => event.workflowTaskStartedEventAttributes);
  const { runId: newRunId } = await call(client, () =>
    client.workflowService.resetWorkflowExecution({
      namespace,
      identity,
      workflowExecution: run,
      workflowTaskFinishEventId: firstTask?.eventId?.add(1),
      resetReapplyExcludeTypes: REAPPLY_NOTHING,
      reason: `${CANNOT_REPLAY}: ${cause}`,
      requestId: run.runId,
    }),
  );
  log.warn({ ...run, newRunId, cause }, 'A run could not be replayed, and goes on as a new run');
}

type Description = Awaited<ReturnType<Client['workflowService']['describeWorkflowExecution']>>;

/** The client's own `describe` decodes the memo, which fails if that needs another codec. */
export async function describe(
  client: Client,
  execution: RunId,
): Promise<Description['workflowExecutionInfo']> {
  const { namespace } = client.options;
  const { workflowExecutionInfo } = await call(client, () =>
    client.workflowService.describeWorkflowExecution({ namespace, execution }),
  );
  return workflowExecutionInfo;
}

export function call<T>(client: Client, request: () => Promise<T>): Promise<T> {
  return client.withDeadline(Date.now() + CALL_TIMEOUT_MS, request);
}

/**
 * Temporal makes a reset for each request, even if they share an ID, and the second would end the
 * run that the first began. The lock is a workflow that no worker runs, and that soon times out.
 */
async function takeLock(client: Client, { runId }: RunId): Promise<boolean> {
  const lock = {
    workflowId: `${LOCKS}/${runId}`,
    taskQueue: LOCKS,
    workflowExecutionTimeout: LOCK_MS,
  };
  try {
    await call(client, () =>
      startUnlisted((typedSearchAttributes) =>
        client.workflow.start('resetLock', { ...lock, typedSearchAttributes }),
      ),
    );
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}

/** Counted back to the last reset by hand, so that someone can give a run more tries. */
async function resetsBefore(
  client: Client,
  { workflowId }: RunId,
  history: RunHistory,
): Promise<number> {
  let count = 0;
  let { reset } = history;
  while (reset && isByWorker(reset) && count < MOST_RESETS) {
    if (reset.reason.startsWith(CANNOT_REPLAY)) count++;
    reset = resetOf(await fetchFirstEvents(client, { workflowId, runId: reset.baseRunId }));
  }
  return count;
}

async function giveUp(context: ResetContext, run: RunId, { memo }: RunHistory): Promise<void> {
  const { runtime, taskQueue, log } = context;
  const message =
    `${CANNOT_REPLAY}, although it has reset it ${MOST_RESETS} times. That is a bug in Stayput. The run is left as it is. ` +
    'To go on, reset it to its first workflow task in the Temporal UI, or terminate it and start it again.';
  log.error(run, message);
  const subject = subjectOfId(taskQueue, run.workflowId, memo);
  if (!subject || 'fleet' in subject) return;
  await recordEvent(runtime, subject, {
    reason: 'ReplayFailed',
    message,
    warning: true,
    key: run.runId,
  });
}
