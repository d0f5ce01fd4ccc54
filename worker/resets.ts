/*
 * A run that this worker cannot replay is reset to its first workflow task, without its signals.
 * The new run reads what the old one had reached from its history: see activities/history/.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, activityInfo } from '@temporalio/activity';
import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { DataConverter, PayloadCodec } from '@temporalio/common';
import type { Logger } from 'pino';
import { recordEvent } from '../activities/events/record-event.js';
import {
  HistoryDecoder,
  type HistoryEvent,
  type RunId,
  resetOf,
} from '../activities/history/decode.js';
import { fetchEvents } from '../activities/history/read.js';
import type { Runtime } from '../activities/runtime.js';
import { quoted } from '../client/runs.js';
import { RELEASE, isOfThisRelease } from '../core/api/release.js';
import { subjectOfId } from '../core/api/subject.js';
import { startUnlisted } from '../core/api/temporal-names.js';
import type { RunHistory } from '../core/progress/run-history.js';
import { workerConverter } from './payloads.js';

/** A run that one release has reset this often is left as it is, since the cause must be a bug. */
export const MOST_RESETS = 5;

const BY_THIS_RELEASE = `Stayput ${RELEASE} cannot replay this run`;
const OF_ANOTHER_RELEASE = 'another release of Stayput began it';
const LONG_WORKFLOWS = ['rollout', 'replace', 'release', 'scale', 'fleet'];
const WORKFLOWS = [...LONG_WORKFLOWS, 'notify', 'plan', 'inspect', 'pin', 'unpin'];
const CALL_TIMEOUT_MS = 10_000;
const LOCKS = 'stayput-reset-locks';
/** Longer than the three calls that are made under the lock. */
const LOCK_MS = 4 * CALL_TIMEOUT_MS;
const LOCK_POLL_MS = 200;
const TRY_AGAIN_MS = 5000;
/** Temporal retries the task of a run that is left, and each try would read its whole history. */
const LEAVE_ALONE_MS = 60_000;
/** Signals, Updates and Nexus events. */
const REAPPLY_NOTHING = [1, 2, 3];

export interface ResetContext {
  runtime: Runtime;
  client: Client;
  taskQueue: string;
  log: Logger;
}

export class Resets {
  /** By run ID: the resets under way, and the runs that were left a short while ago. */
  private readonly attempts = new Map<string, Promise<void>>();
  private readonly stopped = new AbortController();
  private readonly codecs: PayloadCodec[];

  constructor(
    private readonly context: ResetContext,
    converter: DataConverter,
    /** A `--local` command that only looks at a run leaves it as it is. */
    private readonly mayBegin = Promise.resolve(),
  ) {
    this.codecs = workerConverter(converter).payloadCodecs ?? [];
  }

  /** It never rejects: the run's next workflow task fails too, which calls this again. */
  replayFailed(run: RunId, cause: string): Promise<void> {
    return this.reset(run, cause).catch((error: Error) => {
      this.context.log.warn({ ...run, cause: error.message }, 'A run could not be reset');
    });
  }

  /** A run that waits at a pause has no workflow task that could fail, so it has to be looked for. */
  async resetRunsOfOtherReleases(): Promise<void> {
    await this.mayBegin;
    const { signal } = this.stopped;
    while (!signal.aborted) {
      try {
        return await this.sweep();
      } catch (error) {
        const cause = (error as Error).message;
        if (!signal.aborted) this.context.log.warn({ cause }, 'Open runs could not be checked');
        await sleep(TRY_AGAIN_MS, undefined, { signal }).catch(() => undefined);
      }
    }
  }

  /** Another release's activity may have other arguments, so it resets its run and is not begun. */
  guard<Activities extends object>(activities: Activities): Activities {
    const all = Object.entries(activities) as [string, (...args: unknown[]) => unknown][];
    const guarded = all.map(([name, activity]) => [
      name,
      async (...args: unknown[]) => {
        const { activityId, workflowExecution: run } = activityInfo();
        if (isOfThisRelease(activityId) || !run || !(await this.isOwn(run))) {
          return activity(...args);
        }
        void this.mayBegin.then(() => this.replayFailed(run, OF_ANOTHER_RELEASE));
        throw ApplicationFailure.retryable(`Not begun: ${OF_ANOTHER_RELEASE}.`);
      },
    ]);
    return Object.fromEntries(guarded) as Activities;
  }

  stop(): void {
    this.stopped.abort();
  }

  private async sweep(): Promise<void> {
    const { client, taskQueue } = this.context;
    const types = `WorkflowType IN (${LONG_WORKFLOWS.map(quoted).join()})`;
    const query = `TaskQueue = ${quoted(taskQueue)} AND ExecutionStatus = 'Running' AND ${types}`;
    let failure: unknown;
    for await (const { workflowId, runId } of client.workflow.list({ query })) {
      if (this.stopped.signal.aborted) return;
      const run = { workflowId, runId };
      if (!isOfAnotherRelease(await fetchEvents(client, run, activityIdIn))) continue;
      // One run that cannot be reset must not keep the others waiting.
      await this.reset(run, OF_ANOTHER_RELEASE).catch((error: unknown) => (failure = error));
    }
    if (failure) throw failure;
  }

  private reset(run: RunId, cause: string): Promise<void> {
    const known = this.attempts.get(run.runId);
    if (known) return known;
    const forget = (): void => void this.attempts.delete(run.runId);
    const attempt = this.resetOrLeave(run, cause);
    this.attempts.set(run.runId, attempt);
    attempt.then(() => setTimeout(forget, LEAVE_ALONE_MS).unref(), forget);
    return attempt;
  }

  private async resetOrLeave(run: RunId, cause: string): Promise<void> {
    const { client, log } = this.context;
    const { namespace } = client.options;
    // A query makes a worker replay a run that has closed, too.
    if (!(await this.isOpen(run))) return;
    const events = await fetchEvents(client, run);
    const history = await new HistoryDecoder(run, namespace, this.codecs).decode(events);
    if (history.needsCodec) {
      return log.warn(run, "A run is left to another worker: this one's codec cannot decode it");
    }
    if ((await this.resetsBefore(run, history)) >= MOST_RESETS) return this.leave(run, history);
    while (!(await this.takeLock(run))) {
      await sleep(LOCK_POLL_MS, undefined, { signal: this.stopped.signal });
      if (!(await this.isOpen(run))) return;
    }
    // A reset ends whichever run has the workflow ID, so this one must still be that.
    if (!(await this.isOpen(run))) return;
    const firstTask = events.find((event) => event.workflowTaskStartedEventAttributes);
    const { runId: newRunId } = await this.call(() =>
      client.workflowService.resetWorkflowExecution({
        namespace,
        workflowExecution: run,
        workflowTaskFinishEventId: firstTask?.eventId?.add(1),
        resetReapplyExcludeTypes: REAPPLY_NOTHING,
        reason: `${BY_THIS_RELEASE}: ${cause}`,
        identity: client.options.identity,
        requestId: run.runId,
      }),
    );
    log.warn({ ...run, newRunId, cause }, 'A run could not be replayed, and goes on as a new run');
  }

  /**
   * Temporal makes a reset for each request, even if they share an ID, and the second would end the
   * run that the first began. The lock is a workflow that no worker runs, and that soon times out.
   */
  private async takeLock({ runId }: RunId): Promise<boolean> {
    const lock = {
      workflowId: `${LOCKS}/${runId}`,
      taskQueue: LOCKS,
      workflowExecutionTimeout: LOCK_MS,
    };
    try {
      await this.call(() =>
        startUnlisted((typedSearchAttributes) =>
          this.context.client.workflow.start('resetLock', { ...lock, typedSearchAttributes }),
        ),
      );
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  }

  /** Counted back to the last reset by hand, so that someone can give a run that was left more tries. */
  private async resetsBefore({ workflowId }: RunId, history: RunHistory): Promise<number> {
    let count = 0;
    for (let { reset } = history; reset?.reason.startsWith('Stayput ') && count < MOST_RESETS;) {
      if (reset.reason.startsWith(BY_THIS_RELEASE)) count++;
      const base = { workflowId, runId: reset.baseRunId };
      reset = resetOf(await fetchEvents(this.context.client, base, activityIdIn));
    }
    return count;
  }

  private async leave(run: RunId, { memo }: RunHistory): Promise<void> {
    const { runtime, taskQueue, log } = this.context;
    const message = `${BY_THIS_RELEASE}, although it has reset it ${MOST_RESETS} times. That is a bug in Stayput. The run is left as it is: to go on, reset it to its first workflow task in the Temporal UI, or terminate it and start it again.`;
    log.error(run, message);
    const subject = subjectOfId(taskQueue, run.workflowId, memo);
    if (!subject || 'fleet' in subject) return;
    const event = { reason: 'ReplayFailed', message, warning: true, key: run.runId };
    await recordEvent(runtime, subject, event);
  }

  private async isOpen({ workflowId, runId }: RunId): Promise<boolean> {
    const handle = this.context.client.workflow.getHandle(workflowId, runId);
    return (await this.call(() => handle.describe())).status.name === 'RUNNING';
  }

  /** Anyone's workflow can call an activity on this task queue, and must not be reset for that. */
  private async isOwn({ workflowId, runId }: RunId): Promise<boolean> {
    const handle = this.context.client.workflow.getHandle(workflowId, runId);
    const { type, taskQueue } = await this.call(() => handle.describe());
    return taskQueue === this.context.taskQueue && WORKFLOWS.includes(type);
  }

  private call<T>(request: () => Promise<T>): Promise<T> {
    return this.context.client.withDeadline(Date.now() + CALL_TIMEOUT_MS, request);
  }
}

function activityIdIn(event: HistoryEvent): string | undefined {
  return event.activityTaskScheduledEventAttributes?.activityId ?? undefined;
}

/** This release's workflows schedule an activity in their first task. */
function isOfAnotherRelease(firstEvents: HistoryEvent[]): boolean {
  const hasBegun = firstEvents.some((event) => event.workflowTaskCompletedEventAttributes);
  return hasBegun && !isOfThisRelease(firstEvents.map(activityIdIn).find(Boolean) ?? '');
}
