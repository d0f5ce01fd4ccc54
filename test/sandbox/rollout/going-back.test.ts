import { expect, path, statefulSet, test } from '../../harness/index.js';
import { newEnv, newImage } from './changes.js';

const ownStrategy = { type: 'RollingUpdate', rollingUpdate: { partition: 1 } };

test.concurrent(
  'abort while the image cannot be pulled returns the pod to the old one',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const rollout = await cache.rollout({ images: { app: 'cache:2-missing' } });
    expect((await rollout.reaches('Stalled')).message).toContain(
      'cache-2 cannot pull cache:2-missing',
    );
    await rollout.abort();
    await rollout.reaches('RolledBack');
    expect(cache.updatedPods()).toEqual(['cache-2']);
    await cache.keptPromises({ disruptions: 2 });
  },
);

test.concurrent('advance tries again once the image is there', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
  const rollout = await cache.rollout({ images: { app: 'cache:2-missing' } });
  await rollout.reaches('Stalled');
  await cluster.nodes.makePullable('cache:2-missing');
  await rollout.advance();
  await rollout.reaches('Succeeded');
  await cache.keptPromises();
});

test.concurrent.for([
  ['sync', 'cache:2'],
  ['pull', 'cache:2'],
  ['pull', 'cache:1-alias'],
])(
  'abort that overtakes the node at its %s of %s waits for the old container',
  async ([stage, image], { cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const held = await cluster.nodes.hold(stage, image);
    const rollout = await cache.rollout({ images: { app: image } }, { timeout: '20s' });
    await held.reached();
    await rollout.abort();
    await cache.until(({ pods }) =>
      pods.every(({ spec }) => spec.containers[0].image === 'cache:1'),
    );
    await held.release();
    await rollout.reaches('RolledBack');
    await cache.keptPromises({ disruptions: 2 });
  },
);

test.concurrent(
  'a slow pull is a failure at the deadline, not a reason to recreate',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const before = await cache.identities();
    await cluster.nodes.hold('pull', 'cache:2');
    const status = await (await cache.rollout(newImage, { timeout: '3s' })).reaches('Stalled');
    expect(status.message).toContain('cache-1 has not restarted after 3s');
    expect(await cache.identities()).toEqual(before);
  },
);

test.concurrent(
  'onFailure Rollback repairs a recreated pod that crashes under OrderedReady',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ claims: ['data'] }));
    const rollout = await cache.rollout(
      { ...newEnv, images: { app: 'cache:2-crash' } },
      { onFailure: 'rollback' },
    );
    expect((await rollout.reaches('RolledBack')).message).toContain('cache-2 has app crashing');
    expect(cache.restartedPods()).toEqual(['cache-2']);
    await cache.keptPromises({ disruptions: 2 });
  },
);

test.concurrent('a rollback works after the old revision was pruned', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
  const old = (await cache.get()).status.currentRevision;
  const rollout = await cache.rollout(newImage, { steps: ['100%', 'pause'] });
  await rollout.reaches('Waiting');
  await cluster.kube.delete(path('controllerrevisions', cluster.namespace, old));
  await rollout.abort();
  await rollout.reaches('RolledBack');
  expect(await cache.images()).toEqual(['cache:1', 'cache:1']);
  await cache.keptPromises({ disruptions: 2 });
});

test.concurrent.for([
  ['advance', 'Succeeded', 'COMPLETED', ['cache:1', 'cache:2', 'cache:2']],
  ['abort', 'RolledBack', 'FAILED', ['cache:1', 'cache:1', 'cache:1']],
  ['cancel', 'RolledBack', 'CANCELLED', ['cache:1', 'cache:1', 'cache:1']],
])(
  "after %s the workload's own strategy is back, exactly",
  async ([signal, phase, closed, images], { cluster }) => {
    const cache = await cluster.deploy(statefulSet({ spec: { updateStrategy: ownStrategy } }));
    const rollout = await cache.rollout(newImage, { steps: [1, 'pause'] });
    await rollout.reaches('Waiting');
    await rollout[signal]();
    await rollout.reaches(phase);
    expect((await rollout.handle.describe()).status.name).toBe(closed);
    expect((await rollout.memo()).status.phase).toBe(phase);
    expect((await cache.get()).spec.updateStrategy).toEqual(ownStrategy);
    expect(await cache.images()).toEqual(images);
    await cache.keptPromises({ disruptions: 2, skip: ['cache-0'] });
  },
);

test.concurrent.for([
  [
    'the template',
    { template: { spec: { containers: [{ name: 'app', image: 'cache:1' }] } } },
    'argo changed the template',
    'cache:2',
  ],
  // Theirs is now the workload's own partition, and every pod is below it.
  [
    'the strategy',
    { updateStrategy: { rollingUpdate: { partition: 5 } } },
    'argo lifted the hold',
    'cache:1',
  ],
])(
  'someone who changes %s is named, and not fought',
  async ([, spec, message, image], { cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const rollout = await cache.rollout(newImage, { steps: [0, 'pause'], onFailure: 'Rollback' });
    await rollout.reaches('Waiting');
    await cache.until(
      ({ workload }) => workload.spec.updateStrategy.rollingUpdate?.partition === 3,
    );
    await cache.untilLaterSecond();
    const { metadata } = await cache.patch({ spec }, 'argo');
    expect((await rollout.reaches('Stalled')).message).toContain(message);
    expect((await cache.get()).metadata.generation).toBe(metadata.generation);
    await rollout.advance();
    await rollout.reaches('Waiting');
    await rollout.advance();
    await rollout.reaches('Succeeded');
    expect(await cache.images()).toEqual(Array(3).fill(image));
  },
);
