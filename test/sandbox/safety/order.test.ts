import { expect, path, statefulSet, test } from '../../harness/index.js';

const next = { images: { app: 'cache:2' } };

test.concurrent('the leader goes last, even if it changes midway', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 4, policy: 'Parallel' }));
  const label = (pod: string, role: string) =>
    cluster.kube.patch(path('pods', cluster.namespace, pod), { metadata: { labels: { role } } });
  await label('cache-2', 'leader');
  const order = { first: ['cache-1'], last: ['role=leader'] };
  const rollout = await cache.rollout(next, { order, steps: [1, 'pause'] });
  await rollout.reaches('Waiting');
  await label('cache-2', 'follower');
  await label('cache-3', 'leader');
  await rollout.advance();
  await rollout.reaches('Succeeded');
  expect(cache.restartedPods()).toEqual(['cache-1', 'cache-2', 'cache-0', 'cache-3']);
  await cache.keptPromises();
});

test.concurrent('a skipped pod keeps the workload held until it is done', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet());
  const status = await (await cache.rollout(next, { skip: ['cache-1'] })).reaches('Succeeded');
  expect(status).toMatchObject({ updated: 2, held: true });
  expect(status.pods.filter(({ state }) => state === 'Skipped')).toMatchObject([
    { name: 'cache-1' },
  ]);
  expect(await cache.images()).toEqual(['cache:2', 'cache:1', 'cache:2']);
  expect((await (await cache.start('release')).reaches('Refused')).message).toContain('--force');

  expect(await (await cache.rollout()).reaches('Succeeded')).toMatchObject({ held: false });
  expect(cache.restartedPods()).toEqual(['cache-2', 'cache-0', 'cache-1']);
  await cache.keptPromises();
});
