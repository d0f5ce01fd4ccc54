import { expect, statefulSet, test } from '../../harness/index.js';
import { newImage } from './changes.js';

test.concurrent(
  'pause parks the workload once the pod in flight has finished',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const pull = await cluster.nodes.hold('pull', 'cache:2');
    const rollout = await cache.rollout(newImage);
    await pull.reached();
    await rollout.pause();
    await pull.release();
    await cache.until(
      ({ workload }) => workload.spec.updateStrategy.rollingUpdate?.partition === 2,
    );
    expect(await rollout.reaches(({ updated }) => updated === 1)).toMatchObject({
      phase: 'Paused',
    });
    await cache.keptPromisesSoFar({ partition: 1 });
    await rollout.resume();
    await rollout.reaches('Succeeded');
    await cache.keptPromises();
  },
);

test.concurrent(
  'supersede leaves the workload held, and release needs force to let pods be replaced',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const { updateStrategy } = (await cache.get()).spec;
    const rollout = await cache.rollout(newImage, { steps: [1, 'pause'] });
    await rollout.reaches('Waiting');
    await rollout.supersede();
    expect(await rollout.reaches('Superseded')).toMatchObject({ held: true, updated: 1 });
    expect((await (await cache.start('release')).reaches('Refused')).message).toContain(
      'would replace cache-0, cache-1',
    );
    await cache.keptPromisesSoFar({ partition: 1 });
    expect(
      await (await cache.start('release', { force: true })).reaches('Succeeded'),
    ).toMatchObject({ held: false });
    expect((await cache.get()).spec.updateStrategy).toEqual(updateStrategy);
    await cache.ready();
    expect(await cache.images()).toEqual(Array(3).fill('cache:2'));
  },
);
