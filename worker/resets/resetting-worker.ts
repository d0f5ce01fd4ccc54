import { Worker, type WorkerOptions } from '@temporalio/worker';
import type { Resets } from './resets.js';

/** An eviction does not always have a reason, but its message quotes the SDK's error. */
const REPLAY_FAILED = /\[TMPRL1100\]|Fatal error in workflow machines/;

type Activation = Parameters<Worker['handleActivation']>;

/** The SDK says that a replay has failed only when it evicts the run, which a subclass can see. */
export class ResettingWorker extends Worker {
  private resets!: Resets;

  static async createWith(resets: Resets, options: WorkerOptions): Promise<Worker> {
    const worker = (await this.create(options)) as ResettingWorker;
    worker.resets = resets;
    return worker;
  }

  override run(): Promise<void> {
    void this.resets.resetRunsOfOtherReleases();
    return super.run().finally(() => this.resets.stop());
  }

  protected override handleActivation(
    ...[workflow, task]: Activation
  ): ReturnType<Worker['handleActivation']> {
    const eviction = task.activation.jobs.find((job) => job.removeFromCache)?.removeFromCache;
    if (workflow && REPLAY_FAILED.test(eviction?.message ?? '')) {
      const run = { workflowId: workflow.info.workflowId, runId: task.activation.runId };
      void this.resets.replayFailed(run, 'its history does not match the workflow code');
    }
    return super.handleActivation(workflow, task);
  }
}
