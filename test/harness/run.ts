import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowFailedError, type WorkflowHandle } from '@temporalio/client';
import type { Advance } from '../../core/api/contract.js';
import { type Memo, type Phase, type Status, hasEnded } from '../../core/api/status.js';
import { PATIENCE_MS } from './changes.js';
import type { Journal } from './journal.js';
import type { Pause } from './observer/evidence.js';

/** Temporal has no way to subscribe to a status. */
const ASK_EVERY_MS = 400;

/** Follows the run through a reset, which the SDK takes for a termination. */
async function resultOf(handle: WorkflowHandle, runId?: string): Promise<Status> {
  const { client, workflowId } = handle;
  try {
    return await (runId ? client.result(workflowId, runId) : handle.result());
  } catch (error) {
    if ((error as Error).cause?.name !== 'TerminatedFailure') throw error;
    const { runId: latest, raw } = await handle.describe();
    const firstRunId = raw.workflowExecutionInfo?.firstRunId;
    const isSameWorkflow = (handle.firstExecutionRunId ?? firstRunId) === firstRunId;
    if (latest === runId || !isSameWorkflow) throw error;
    return resultOf(handle, latest);
  }
}

type Wait = Pick<Pause, 'runStart' | 'until'>;

/** A workflow that reports a status, as any Temporal client sees it. */
export class Run {
  /** Told of each wait between steps that the test sees, so that the observer can judge it. */
  onWait?: (status: Status, wait: Wait) => void;
  private wait?: Wait;

  constructor(
    readonly handle: WorkflowHandle,
    private readonly journal: Journal,
  ) {}

  status(): Promise<Status> {
    return this.handle.query<Status>('status');
  }

  async memo(): Promise<Memo> {
    return (await this.handle.describe()).memo ?? {};
  }

  /** For an end phase, also waits until the workflow has closed and its ID is free. */
  async reaches(
    wanted: Phase | ((status: Status) => unknown),
    timeout = PATIENCE_MS,
  ): Promise<Status> {
    const isReached =
      typeof wanted === 'string' ? (status: Status) => status.phase === wanted : wanted;
    const deadline = Date.now() + timeout;
    // Waiting for the end takes one long poll, while every query costs Temporal and a worker CPU.
    if (typeof wanted === 'string' && hasEnded(wanted)) {
      const ended = resultOf(this.handle).catch(() => undefined);
      await Promise.race([ended, sleep(timeout, undefined, { ref: false })]);
    }
    let last = 'no answer';
    let askedAt = '';
    for (let first = true; first || Date.now() < deadline; await sleep(ASK_EVERY_MS)) {
      first = false;
      const { closeTime, historyLength, runId, memo, startTime } = await this.handle.describe();
      const closed = closeTime !== undefined;
      // A status changes only with the history, and the memo has its phase.
      const brief = (memo as Memo | undefined)?.status;
      const isOtherPhase = typeof wanted === 'string' && brief && brief.phase !== wanted;
      if (!closed && isOtherPhase) last = JSON.stringify(brief);
      if (!closed && (isOtherPhase || askedAt === `${runId}/${historyLength}`)) continue;
      const status = closed
        ? await this.result()
        : await this.status().catch((error: Error) => error);
      last = status instanceof Error ? status.message : JSON.stringify(status, null, 1);
      if (status instanceof Error) continue;
      askedAt = `${runId}/${historyLength}`;
      if (isReached(status)) {
        await (hasEnded(status.phase) ? this.result() : this.journal.catchUp());
        this.noteWait(status, startTime);
        return status;
      }
      if (closed) throw new Error(`The workflow ended without reaching ${wanted}: ${last}`);
    }
    throw new Error(`Waited ${timeout / 1000}s for ${wanted}: ${last}`);
  }

  /** The final status, whether the workflow completed, failed or was cancelled. */
  async result(): Promise<Status> {
    const status: Status = await resultOf(this.handle).catch((error: unknown) => {
      if (!(error instanceof WorkflowFailedError)) throw error;
      const [detail] = (error.cause as { details?: Status[] } | undefined)?.details ?? [];
      if (detail?.phase) return detail;
      if (error.cause?.name === 'CancelledFailure') return this.status();
      throw error;
    });
    await this.journal.catchUp();
    return status;
  }

  pause(): Promise<void> {
    return this.handle.signal('pause');
  }

  resume(): Promise<void> {
    return this.handle.signal('resume');
  }

  advance(payload?: Advance): Promise<void> {
    if (this.wait) this.wait.until = this.journal.sequence;
    this.wait = undefined;
    // From then on the steps no longer say how many pods may be updated.
    if (payload?.to !== undefined) this.onWait = undefined;
    return this.handle.signal('advance', ...(payload ? [payload] : []));
  }

  abort(): Promise<void> {
    return this.handle.signal('abort');
  }

  supersede(): Promise<void> {
    return this.handle.signal('supersede');
  }

  async cancel(): Promise<void> {
    await this.handle.cancel();
  }

  async terminate(): Promise<void> {
    await this.handle.terminate();
  }

  /** Makes the run continue as new, which Temporal asks for once its history has 4 MiB. */
  async outgrowHistory(): Promise<void> {
    const { runId } = await this.handle.describe();
    for (let count = 0; count < 9; count++) {
      await this.handle.signal('unknown', 'x'.repeat(500_000));
    }
    // Temporal says so with a later workflow task, such as that of a signal which is ignored.
    const hasContinued = async () => {
      await this.resume();
      return (await this.handle.describe()).runId !== runId;
    };
    const deadline = Date.now() + PATIENCE_MS;
    while (!(await hasContinued())) {
      if (Date.now() > deadline) throw new Error('The run did not continue as new.');
      await sleep(ASK_EVERY_MS);
    }
  }

  /** Of the newest run, where the workflow has continued as new. */
  history(): ReturnType<WorkflowHandle['fetchHistory']> {
    return this.handle.fetchHistory();
  }

  /** Every status that the run has written to its memo, in order. */
  async memoStatuses(): Promise<Pick<Status, 'phase' | 'message'>[]> {
    return ((await this.history()).events ?? []).flatMap((event) => {
      const data =
        event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields?.status?.data;
      return data ? [JSON.parse(Buffer.from(data).toString())] : [];
    });
  }

  private noteWait(status: Status, start: Date): void {
    const isWaiting = status.phase === 'Waiting' && status.waitsUntil === undefined;
    this.wait = isWaiting ? { runStart: start.getTime(), until: this.journal.sequence } : undefined;
    if (this.wait) this.onWait?.(status, this.wait);
  }
}
