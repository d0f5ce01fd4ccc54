// Runs that ended under the released worker. No worker can replay them any more.
import { expect } from 'vitest';
import { type Run, statefulSet } from '../../harness/index.js';
import { image } from './rollouts.js';
import type { Story } from './stage.js';

const ENDINGS = {
  succeeded: ['Succeeded', (run: Run) => run.advance()],
  aborted: ['RolledBack', (run: Run) => run.abort()],
  cancelled: ['RolledBack', (run: Run) => run.cancel()],
} as const;

export const CLOSED_RUNS: Record<string, Story> = {
  async 'runs that have closed show in status, in history and to the UI'({
    cluster,
    worker,
    upgrade,
  }) {
    const closed = await Promise.all(
      Object.entries(ENDINGS).map(async ([name, [phase, end]]) => {
        const app = await cluster.deploy(statefulSet({ name, replicas: 1, image: 'app:1' }));
        const run = await app.rollout(
          image('app:2'),
          { steps: [1, 'pause'], reason: name },
          { worker },
        );
        await run.reaches('Waiting');
        await end(run);
        const { message } = await run.reaches(phase);
        return { app, run, name, phase, message, history: await run.history() };
      }),
    );
    await upgrade();
    for (const { app, run, name, phase, message, history } of closed) {
      const read = async (command: string) => {
        const flags = ['-o', 'json', '--task-queue', worker.taskQueue];
        return JSON.parse((await cluster.stayput([command, app.ref, ...flags])).stdout);
      };
      const { runId } = await run.handle.describe();
      expect(await read('status')).toMatchObject({ phase, message, run: { runId, reason: name } });
      expect(JSON.stringify(await read('history'))).toMatch(new RegExp(`${runId}.*${name}`));
      // The Temporal UI asks a worker for the run's details, which must not make that worker reset it.
      await expect(run.handle.query('__temporal_workflow_metadata')).rejects.toThrow();
      expect(await run.history()).toEqual(history);
    }
  },
};
