// What people have told a run is neither lost in an upgrade, nor made up.
import { expect } from 'vitest';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Run, statefulSet } from '../../harness/index.js';
import { expectUpdatedOnce, image } from './rollouts.js';
import type { Stage, Story } from './stage.js';

const TWO_PAUSES = [1, 'pause', 2, 'pause'];

async function atFirstWait({ cluster, worker }: Stage, steps: (string | number)[]) {
  const app = await cluster.deploy(statefulSet({ name: 'app', replicas: 3 }));
  const run = await app.rollout(image('app:2'), { steps }, { worker });
  await run.reaches('Waiting');
  return { app, run };
}

const waitsWith = (run: Run, pods: number) =>
  run.reaches(({ phase, updated }) => phase === 'Waiting' && updated === pods);

export const APPROVALS: Record<string, Story> = {
  async 'an advance that counted still does, and one that was ignored does not'(stage) {
    const { app, run } = await atFirstWait(stage, TWO_PAUSES);
    await run.advance();
    await waitsWith(run, 2);
    await run.advance({ step: 1, to: 3 });
    await run.reaches(({ notes }) => notes.join().includes('advance ignored'));
    await stage.upgrade();
    expect(await run.reaches('Waiting')).toMatchObject({ step: 4, updated: 2 });
    await app.keptPromisesSoFar({ partition: 2 });
    await run.advance();
    await run.reaches('Succeeded');
    await expectUpdatedOnce(app);
  },

  async 'an advance that is sent while no worker runs counts once'(stage) {
    const { app, run } = await atFirstWait(stage, [1, 'pause', 'pause', 2]);
    await stage.upgrade(() => run.advance());
    expect(await run.reaches('Waiting')).toMatchObject({ step: 3, updated: 1 });
    await app.keptPromisesSoFar({ partition: 1 });
  },

  async 'a pause, and the partition that advance asked for, stay'(stage) {
    const { app, run } = await atFirstWait(stage, [1, 'pause', 2]);
    await run.advance({ to: 2 });
    await waitsWith(run, 2);
    await run.pause();
    await run.reaches('Paused');
    await stage.upgrade();
    await run.reaches('Paused');
    await run.resume();
    expect(await run.reaches('Waiting')).toMatchObject({ updated: 2 });
    await app.keptPromisesSoFar({ partition: 2 });
  },

  async 'a timer keeps its end'(stage) {
    const { run } = await atFirstWait(stage, [1, '1h']);
    const latest = Date.now() + 3_600_000;
    await stage.upgrade();
    const { waitsUntil } = await run.reaches('Waiting');
    expect(Date.parse(waitsUntil!)).toBeLessThanOrEqual(latest + 1000);
    expect(Date.parse(waitsUntil!)).toBeGreaterThan(latest - PATIENCE_MS);
  },

  async 'a run that has continued as new keeps its step'(stage) {
    const { app, run } = await atFirstWait(stage, TWO_PAUSES);
    await run.advance();
    await waitsWith(run, 2);
    await run.outgrowHistory();
    await run.reaches('Waiting');
    await stage.upgrade();
    expect(await run.reaches('Waiting')).toMatchObject({ step: 4, updated: 2 });
    await run.advance();
    await run.reaches('Succeeded');
    await expectUpdatedOnce(app);
  },

  async 'a cancellation while no worker runs rolls back'(stage) {
    const { app, run } = await atFirstWait(stage, TWO_PAUSES);
    await stage.upgrade(() => run.cancel());
    await run.reaches('RolledBack');
    const ending = stage.cluster.temporal.workflow.result(run.handle.workflowId);
    await expect(ending).rejects.toMatchObject({ cause: { name: 'CancelledFailure' } });
    expect(await app.images()).toEqual(Array(3).fill('app:1'));
    await app.keptPromises({ disruptions: 2 });
  },
};
