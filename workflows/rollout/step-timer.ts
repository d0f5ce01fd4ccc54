import { CancellationScope, sleep } from '@temporalio/workflow';
import { formatDuration } from '../../core/api/duration.js';
import { waitingStepOf } from '../../core/progress/step-state.js';
import { watchChecksFor } from './checks.js';
import type { EventQueue } from './event-queue.js';
import type { StepTracker } from './step-tracker.js';
import type { WorkloadState } from './workload-state.js';

/** The timer of a timed step, and the checks that are judged while it runs. */
export class StepTimer {
  private running?: { ends: number; scope: CancellationScope };

  constructor(
    private readonly steps: StepTracker,
    private readonly workload: WorkloadState,
    private readonly events: EventQueue,
  ) {}

  /** Starts or cancels the timer, so that it runs exactly while the rollout is at a timed step. */
  sync(): void {
    const { progress, isStopping } = this.steps;
    if (isStopping || this.running?.ends !== progress.timerEnds) this.stop();
    const step = waitingStepOf(progress);
    if (step?.kind !== 'timer' || progress.stall || isStopping || this.running) return;
    // A timer that an earlier run started keeps its end.
    const ends = progress.timerEnds ?? Date.now() + step.ms;
    if (progress.timerEnds === undefined) this.steps.update({ timerEnds: ends });
    const scope = new CancellationScope();
    this.running = { ends, scope };
    const ended = (failure: string | undefined): void => {
      if (this.running?.scope !== scope || this.steps.progress.timerEnds !== ends) return;
      this.running = undefined;
      this.events.post({ kind: 'timerEnded', failure });
    };
    // `wait` rejects only when it is cancelled.
    scope.run(() => this.wait(step.ms, ends)).then(ended, () => undefined);
  }

  stop(): void {
    this.running?.scope.cancel();
    this.running = undefined;
  }

  /** Returns why a check failed, if one did. */
  private async wait(ms: number, ends: number): Promise<string | undefined> {
    const { target, options } = this.workload.request;
    const left = Math.max(1, ends - Date.now());
    if (options.checks.length > 0) {
      return watchChecksFor(target, options.checks, left, { from: ends - ms, until: ends });
    }
    await sleep(left, { summary: `Step ${this.steps.step}: ${formatDuration(ms)}` });
    return undefined;
  }
}
