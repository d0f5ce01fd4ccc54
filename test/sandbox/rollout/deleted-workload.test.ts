import { expect, statefulSet, test } from '../../harness/index.js';

test.concurrent(
  'a stall shows that the workload was deleted, and abort then ends the run',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const rollout = await cache.rollout({ images: { app: 'cache:2-missing' } });
    await rollout.reaches('Stalled');
    await cluster.kube.delete(cache.path);
    const stalled = await rollout.reaches(({ message }) => message.includes('has been deleted'));
    expect(stalled.phase).toBe('Stalled');
    await rollout.abort();
    expect(await rollout.reaches('RolledBack')).toMatchObject({
      held: false,
      message: expect.stringContaining('nothing to roll back'),
    });
  },
);
