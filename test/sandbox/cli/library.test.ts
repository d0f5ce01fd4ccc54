import { Refusal, Stayput } from '../../../client/index.js';
import { expect, statefulSet, test } from '../../harness/index.js';

test.concurrent(
  "the library plans, starts, signals and follows on a program's own client",
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const stayput = new Stayput(cluster.temporal, {
      taskQueue: cluster.sandbox.taskQueue,
      workerTimeoutMs: 60_000,
    });
    const { target } = cache;
    const spec = { target, change: { images: { app: 'cache:2' } }, steps: [1, 'pause'] };
    expect((await stayput.plan(spec)).pods).toMatchObject(Array(2).fill({ method: 'InPlace' }));

    const both = await Promise.all([stayput.start(spec), stayput.start(spec)]);
    expect(both.map(({ attached }) => attached).sort()).toEqual([false, true]);
    expect(await stayput.follow(both[0], { until: 'waiting' })).toMatchObject({ updated: 1 });
    await expect(stayput.start({ target })).rejects.toBeInstanceOf(Refusal);

    expect(await stayput.signal(target, 'advance', { step: 2 })).toMatchObject({
      ignored: undefined,
    });
    expect(await stayput.follow(both[1])).toMatchObject({ phase: 'Succeeded' });
    await cache.keptPromises();
  },
);

test.concurrent('the same ignored signal is reported every time', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
  const stayput = new Stayput(cluster.temporal, {
    taskQueue: cluster.sandbox.taskQueue,
    workerTimeoutMs: 60_000,
  });
  const run = await cache.rollout({ images: { app: 'cache:2' } }, { steps: [1, 'pause'] });
  await run.reaches('Waiting');
  for (let times = 0; times < 30; times++) {
    expect((await stayput.signal(cache.target, 'advance', { step: 3 })).ignored).toMatch(
      /^advance ignored/,
    );
  }
  expect((await stayput.signal(cache.target, 'advance')).ignored).toBeUndefined();
});
