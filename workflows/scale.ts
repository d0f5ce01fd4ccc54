import {
  ActivityFailure,
  CancellationScope,
  CancelledFailure,
  isCancellation,
  setHandler,
} from '@temporalio/workflow';
import { formatDuration } from '../core/api/duration.js';
import type { ScaleInput } from '../core/api/requests.js';
import { type Memo, type Status, blankStatus } from '../core/api/status.js';
import { commandLineName } from '../core/api/target.js';
import { plainText, plural } from '../core/api/text.js';
import type { Scaling } from '../core/planner/scaling.js';
import { batchesOf } from '../core/progress/scale-batches.js';
import { SignalLog } from '../core/progress/signal-log.js';
import { BRIEFLY, activity } from './activities.js';
import { causeOf, failWith, orRefuse } from './ending.js';
import { runRequest, requestOrigin } from './entry.js';
import { BETWEEN_ATTEMPTS } from './interrupt.js';
import { readSettings, recordStatus, startReporting } from './reporting.js';
import { statusQuery } from './signals.js';
import { Steering } from './steering.js';

/** A batch's progress is reported less and less often, which bounds the history. */
const QUIET_MS = { first: 1000, longest: 120_000 };

/** Scales out in batches of 1, 2, 4 and so on, and stops at the first failure; or scales in. */
export function scale(request: ScaleInput): Promise<Status> {
  return runRequest(request, async () => {
    const run = new ScaleRun();
    const scaling = await run.check(request);
    try {
      await run.batches.run(() => run.scaleInBatches(scaling));
    } catch (error) {
      return run.stopAfter(error, scaling);
    }
    const { from, to } = scaling;
    const message = from === to ? `Has ${plural(to, 'replica')}` : `Scaled from ${from} to ${to}`;
    return run.publish({ phase: 'Succeeded', message });
  });
}

class ScaleRun {
  /** A signal stops the run by cancelling this. */
  readonly batches = new CancellationScope();
  private status = blankStatus('Progressing', 'Checking the request');
  private readonly log = new SignalLog();
  private readonly steering: Steering;
  private stoppedBy?: 'aborted' | 'superseded' | 'cancelled';
  private replicas = 0;

  constructor() {
    startReporting();
    setHandler(statusQuery, () => this.status);
    this.steering = new Steering({
      log: this.log,
      step: () => this.status.step,
      whyTooLate: () => this.stoppedBy && 'it is stopping',
      apply: ({ name }) => this.stop(name === 'abort' ? 'aborted' : 'superseded'),
      // The ending that follows at once has the signal in its status.
      ignored: () => undefined,
      counted: () => undefined,
    });
    this.steering.handle('abort', 'supersede');
  }

  async check(request: ScaleInput): Promise<Scaling> {
    const { readEarlierRun } = activity('See whether the run was reset');
    const [earlier] = await Promise.all([readEarlierRun(), readSettings()]);
    if (earlier?.progress?.cancelled) this.stop('cancelled');
    if (earlier) this.steering.takeEarlier(earlier);
    const scaling = await orRefuse(
      () => activity('Check the request', BRIEFLY).prepareScale(request, requestOrigin()),
      (refused) => void (this.status = refused),
    );
    const { target, from, to, notes } = scaling;
    this.replicas = from;
    const counts = { steps: batchesOf(from, to).length, total: to, updated: Math.min(from, to) };
    this.publish({ ...counts, notes }, { target, change: `replicas ${from} → ${to}` });
    return scaling;
  }

  async scaleInBatches(scaling: Scaling): Promise<void> {
    for (const [index, replicas] of batchesOf(scaling.from, scaling.to).entries()) {
      const range = `from ${this.replicas} to ${replicas}`;
      this.publish({ step: index + 1, message: `Scaling ${range}` });
      const { setReplicas } = activity(`Scale ${range}`, BETWEEN_ATTEMPTS);
      const version = await setReplicas(scaling, this.replicas, replicas);
      this.replicas = replicas;
      const failure = await this.waitForBatch(scaling, version);
      if (failure) failWith(this.stopped(scaling, failure));
    }
    await activity("Leave the claims' retention as it was").settleClaims(scaling);
  }

  stopAfter(error: unknown, scaling: Scaling): Status {
    const { stoppedBy } = this;
    if (stoppedBy === 'superseded') return this.stopped(scaling, 'it was superseded', 'Superseded');
    if (stoppedBy === 'aborted') failWith(this.stopped(scaling, 'it was aborted'));
    if (stoppedBy || isCancellation(error) || CancellationScope.current().consideredCancelled) {
      throw new CancelledFailure('Cancelled', [this.stopped(scaling, 'it was cancelled')]);
    }
    if (error instanceof ActivityFailure) failWith(this.stopped(scaling, causeOf(error).message));
    throw error;
  }

  publish(change: Partial<Status>, memo?: Memo): Status {
    const status = { ...this.status, ...change, signals: this.log.latest };
    status.message = plainText(status.message);
    status.accepts = status.phase === 'Progressing' ? ['abort'] : undefined;
    this.status = status;
    recordStatus(status, memo);
    return status;
  }

  private stop(by: NonNullable<ScaleRun['stoppedBy']>): undefined {
    this.stoppedBy = by;
    this.batches.cancel();
    return undefined;
  }

  private stopped(
    { target, to }: Scaling,
    why: string,
    phase: Status['phase'] = 'Stalled',
  ): Status {
    const at = `Stopped at ${plural(this.replicas, 'replica')} on the way to ${to}`;
    const again = `stayput scale ${commandLineName(target)} --replicas N`;
    const message = `${at}: ${why.replace(/\.$/, '')}. Go on or back with: ${again}`;
    return this.publish({ phase, message });
  }

  /** Returns why the batch failed, if it did. */
  private async waitForBatch(scaling: Scaling, version: string): Promise<string | undefined> {
    const { replicas } = this;
    const { timeoutMs, to } = scaling;
    const { awaitBatch } = activity(`Wait for ${plural(replicas, 'replica')}`);
    let deadline = Date.now() + timeoutMs;
    let fewest: number | undefined;
    let heard: string | undefined;
    for (let quietMs = QUIET_MS.first; ; quietMs = Math.min(quietMs * 2, QUIET_MS.longest)) {
      const batch = await awaitBatch(scaling, { replicas, version, deadline, heard, quietMs });
      const { pods, updated, waitingFor, left, failure, overdue, omitted = [] } = batch;
      const message = waitingFor && { message: `${updated} of ${to} ready; ${waitingFor}` };
      this.publish({ pods, updated, notes: [...scaling.notes, ...omitted], ...message });
      if (failure || !waitingFor) return failure;
      // Under OrderedReady a batch's pods come one by one, so each ready pod restarts the timeout.
      if (fewest !== undefined && left < fewest) deadline = Date.now() + timeoutMs;
      else if (overdue) return `after ${formatDuration(timeoutMs)}, ${waitingFor}`;
      fewest = Math.min(left, fewest ?? left);
      heard = waitingFor;
    }
  }
}
