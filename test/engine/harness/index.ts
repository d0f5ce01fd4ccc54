import { randomUUID } from 'node:crypto';
import { test as base, inject } from 'vitest';
import type { Status } from '../../../core/api/status.js';
import { lockId } from '../../../core/api/target.js';
import { Run } from '../../harness/run.js';
import { ScriptedWorkload } from './scripted-workload.js';
import { type EngineWorker, startEngineWorker } from './worker.js';

export { expect } from 'vitest';

export const NEW = 'app:2';

const NO_JOURNAL = { catchUp: async () => undefined } as never;

/** A scripted workload, and what a user can do about it through Temporal. */
export class App extends ScriptedWorkload {
  readonly workflowId: string;

  constructor(
    private readonly worker: EngineWorker,
    replicas = 3,
  ) {
    super({ kind: 'StatefulSet', namespace: randomUUID(), name: 'app' }, replicas);
    this.workflowId = lockId(worker.taskQueue, this.target);
    worker.scripts.set(this.workflowId, this);
  }

  async rollout(options: object = {}, image = NEW): Promise<Run> {
    const { client, taskQueue } = this.worker;
    const spec = { target: this.target, change: { images: { app: image } }, ...options };
    await client.workflow.start('rollout', {
      workflowId: this.workflowId,
      taskQueue,
      args: [spec],
    });
    return this.run;
  }

  /** Its latest run, whichever that is at the time of each call. */
  get run(): Run {
    return new Run(this.worker.client.workflow.getHandle(this.workflowId), NO_JOURNAL);
  }

  /** Resets its run to the `nth` workflow task. The Temporal UI sends later signals again. */
  async reset({ nth = 1, resend = false } = {}): Promise<void> {
    const { client } = this.worker;
    const { events } = await this.run.history();
    const tasks = events!.filter((event) => event.workflowTaskCompletedEventAttributes);
    await client.workflowService.resetWorkflowExecution({
      namespace: client.options.namespace,
      workflowExecution: { workflowId: this.workflowId },
      workflowTaskFinishEventId: tasks[nth - 1]!.eventId,
      resetReapplyExcludeTypes: resend ? [] : [1, 2],
      requestId: randomUUID(),
    });
  }
}

export const waitingAt = (step: number) => (status: Status) =>
  status.phase === 'Waiting' && status.step === step;

export const noted = (text: string) => (status: Status) =>
  status.notes.some((note) => note.includes(text));

export const test = base.extend<{ worker: EngineWorker; app: App }>({
  worker: [
    // eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern
    async ({}, use) => {
      const worker = await startEngineWorker(inject('temporalAddress'));
      await use(worker);
      await worker.stop();
    },
    { scope: 'worker' },
  ],
  app: async ({ worker }, use) => {
    const app = new App(worker);
    await use(app);
    await app.run.terminate().catch(() => undefined);
    app.set({ deleted: true });
  },
});
