import { expect, statefulSet, test } from '../../harness/index.js';
import { newEnv } from './changes.js';

test.concurrent.for(['OrderedReady', 'Parallel'])(
  "an image change keeps every pod's UID, node, IP and claims (%s)",
  async (policy, { cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 3, policy, claims: ['data'] }));
    const before = { pods: await cache.identities(), claims: await cache.claims() };
    const rollout = await cache.rollout({ images: { app: 'cache:2' } });
    const status = await rollout.reaches('Succeeded');
    expect(status).toMatchObject({ total: 3, updated: 3, inPlace: 3, recreated: 0, held: false });
    expect(status.pods[2]).toMatchObject({
      name: 'cache-2',
      state: 'Updated',
      method: 'InPlace',
      why: 'image of app',
    });
    expect({ pods: await cache.identities(), claims: await cache.claims() }).toEqual(before);
    expect(cache.restartedPods()).toEqual(['cache-2', 'cache-1', 'cache-0']);
    await cache.keptPromises();
  },
);

test.concurrent.for(['OrderedReady', 'Parallel'])(
  'an env change recreates, on the same claims (%s)',
  async (policy, { cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2, policy, claims: ['data'] }));
    const claims = await cache.claims();
    const status = await (await cache.rollout(newEnv)).reaches('Succeeded');
    expect(status).toMatchObject({ updated: 2, inPlace: 0, recreated: 2 });
    expect(status.pods[0]).toMatchObject({ method: 'Recreate', why: 'env MODE of app' });
    expect(await cache.claims()).toEqual(claims);
    await cache.keptPromises();
  },
);

test.concurrent('InPlaceOnly refuses an env change with nothing written', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
  const before = await cache.get();
  const status = await (
    await cache.rollout(newEnv, { strategy: 'InPlaceOnly' })
  ).reaches('Refused');
  expect(status.message).toBe(
    'cache-1 needs recreation (env MODE of app), but the strategy is InPlaceOnly.',
  );
  expect((await cache.get()).metadata).toMatchObject({ generation: before.metadata.generation });
  expect((await cache.get()).metadata.annotations).toEqual(before.metadata.annotations);
  expect(cache.updatedPods()).toEqual([]);
});

test.concurrent(
  'afterwards the same rollout restarts nothing, and kubectl rollout status and undo work',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    await (await cache.rollout({ images: { app: 'cache:2' } })).reaches('Succeeded');
    const { generation } = (await cache.get()).metadata;
    const again = await (
      await cache.rollout({ images: { app: 'cache:2' } }, { steps: [1, 'pause'] })
    ).reaches('Succeeded');
    expect(again).toMatchObject({ updated: 2, inPlace: 0, recreated: 0 });
    expect((await cache.get()).metadata.generation).toBe(generation);
    await cluster.kubectl('rollout', 'status', cache.ref);
    await cache.keptPromises();
    await cluster.kubectl('rollout', 'undo', cache.ref);
    await cluster.kubectl('rollout', 'status', cache.ref);
    expect(await cache.images()).toEqual(['cache:1', 'cache:1']);
  },
);

test.concurrent(
  'a crashing image stops at the first pod and abort repairs it',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 4, policy: 'OrderedReady' }));
    const rollout = await cache.rollout({ images: { app: 'cache:2-crash' } });
    expect((await rollout.reaches('Stalled')).message).toContain(
      'cache-3 has app crashing on cache:2-crash',
    );
    expect(cache.restartedPods()).toEqual(['cache-3']);
    await rollout.abort();
    expect(await rollout.reaches('RolledBack')).toMatchObject({ updated: 0, held: false });
    expect(await cache.images()).toEqual(Array(4).fill('cache:1'));
    await cache.keptPromises({ disruptions: 2 });
  },
);
