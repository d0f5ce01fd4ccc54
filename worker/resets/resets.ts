import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, activityInfo } from '@temporalio/activity';
import type { DataConverter } from '@temporalio/common';
import type { RunId } from '../../activities/history/decode.js';
import { fetchFirstEvents } from '../../activities/history/read.js';
import { quoted } from '../../client/runs.js';
import { isOfThisRelease } from '../../core/api/release.js';
import { workerConverter } from '../payloads.js';
import { type ResetContext, call, describe, resetRun } from './reset-run.js';

const OF_ANOTHER_RELEASE = 'another release of Stayput began it';
const LONG_WORKFLOWS = ['rollout', 'replace', 'release', 'scale', 'fleet', 'follow', 'disruption'];
const WORKFLOWS = [...LONG_WORKFLOWS, 'notify', 'plan', 'inspect', 'pin', 'unpin'];
const TRY_AGAIN_MS = 5000;
/** Temporal retries the task of a run that is left, and each try would read its whole history. */
const LEAVE_ALONE_MS = 60_000;

/** The three ways in which a worker finds a run that it has to reset. */
export class Resets {
  /** By run ID: the resets under way, and the runs that were left a short while ago. */
  private readonly attempts = new Map<string, Promise<void>>();
  private readonly stopping = new AbortController();
  private readonly context: ResetContext;

  constructor(
    context: Omit<ResetContext, 'codecs' | 'stopped'>,
    converter: DataConverter,
    /** A `--local` command that only looks at a run leaves it as it is. */
    private readonly isDriving = Promise.resolve(),
  ) {
    const codecs = workerConverter(converter).payloadCodecs ?? [];
    this.context = { ...context, codecs, stopped: this.stopping.signal };
  }

  /** It never rejects: the run's next workflow task fails too, which calls this again. */
  replayFailed(run: RunId, cause: string): Promise<void> {
    return this.reset(run, cause).catch((error: Error) => {
      this.context.log.warn({ ...run, cause: error.message }, 'A run could not be reset');
    });
  }

  /** A run that waits at a pause has no workflow task that could fail, so it has to be looked for. */
  async resetRunsOfOtherReleases(): Promise<void> {
    const { log, stopped } = this.context;
    await this.isDriving;
    while (!stopped.aborted) {
      try {
        return await this.checkOpenRuns();
      } catch (error) {
        const cause = (error as Error).message;
        if (!stopped.aborted) log.warn({ cause }, 'Open runs could not be checked');
        await sleep(TRY_AGAIN_MS, undefined, { signal: stopped }).catch(() => undefined);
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
        void this.isDriving.then(() => this.replayFailed(run, OF_ANOTHER_RELEASE));
        throw ApplicationFailure.retryable(`Not begun: ${OF_ANOTHER_RELEASE}.`);
      },
    ]);
    return Object.fromEntries(guarded) as Activities;
  }

  stop(): void {
    this.stopping.abort();
  }

  private async checkOpenRuns(): Promise<void> {
    let failure: Error | undefined;
    for (const run of await this.openRuns()) {
      this.context.stopped.throwIfAborted();
      if (!(await this.isOfAnotherRelease(run))) continue;
      // One run that cannot be reset must not keep the others waiting.
      await this.reset(run, OF_ANOTHER_RELEASE).catch((error: Error) => (failure = error));
    }
    if (failure) throw failure;
  }

  /** The client's own `list` decodes every memo, and fails if one needs another codec. */
  private async openRuns(): Promise<RunId[]> {
    const { client, taskQueue } = this.context;
    const { namespace } = client.options;
    const types = `WorkflowType IN (${LONG_WORKFLOWS.map(quoted).join()})`;
    const query = `TaskQueue = ${quoted(taskQueue)} AND ExecutionStatus = 'Running' AND ${types}`;
    const runs: RunId[] = [];
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = { namespace, query, pageSize: 200, nextPageToken };
      const page = await call(client, () => client.workflowService.listWorkflowExecutions(request));
      for (const { execution } of page.executions) {
        runs.push({ workflowId: execution?.workflowId ?? '', runId: execution?.runId ?? '' });
      }
      ({ nextPageToken } = page);
    } while (nextPageToken.length > 0);
    return runs;
  }

  /** This release's workflows schedule an activity in their first task. */
  private async isOfAnotherRelease(run: RunId): Promise<boolean> {
    const events = await fetchFirstEvents(this.context.client, run);
    const [first] = events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
    const hasBegun = events.some((event) => event.workflowTaskCompletedEventAttributes);
    return hasBegun && !isOfThisRelease(first?.activityId ?? '');
  }

  /** Anyone's workflow can call an activity on this task queue, and must not be reset for that. */
  private async isOwn(run: RunId): Promise<boolean> {
    const { taskQueue, type } = (await describe(this.context.client, run)) ?? {};
    return taskQueue === this.context.taskQueue && WORKFLOWS.includes(type?.name ?? '');
  }

  private reset(run: RunId, cause: string): Promise<void> {
    const known = this.attempts.get(run.runId);
    if (known) return known;
    const forget = (): void => void this.attempts.delete(run.runId);
    const attempt = resetRun(this.context, run, cause);
    this.attempts.set(run.runId, attempt);
    attempt.then(() => setTimeout(forget, LEAVE_ALONE_MS).unref(), forget);
    return attempt;
  }
}
