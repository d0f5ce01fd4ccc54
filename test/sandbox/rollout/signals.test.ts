import { expect, statefulSet, test } from '../../harness/index.js';
import { newImage } from './changes.js';

const waitingAt = (step) => (status) => status.phase === 'Waiting' && status.step === step;
const noted = (text) => (status) => status.notes.some((note) => note.includes(text));

test.concurrent('pause lets the pod in flight finish, and resume goes on', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet());
  const pull = await cluster.nodes.hold('pull', 'cache:2');
  const rollout = await cache.rollout(newImage);
  await pull.reached();
  await rollout.advance();
  await rollout.reaches(noted('advance ignored: pods are moving'));
  await rollout.pause();
  await pull.release();
  await cache.until(({ workload }) => workload.spec.updateStrategy.rollingUpdate?.partition === 2);
  expect(await rollout.reaches(({ updated }) => updated === 1)).toMatchObject({ phase: 'Paused' });
  await cache.keptPromisesSoFar({ partition: 1 });
  await rollout.resume();
  await rollout.reaches('Succeeded');
  await cache.keptPromises();
});

test.concurrent(
  'resume does not pass a pause step, and an advance for one step counts once',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const rollout = await cache.rollout(newImage, { steps: [1, 'pause', 2, '1h', '100%', '1s'] });
    await rollout.reaches(waitingAt(2));
    await rollout.pause();
    await rollout.resume();
    await rollout.advance({ step: 'two' });
    expect(await rollout.reaches(noted('its payload must be'))).toMatchObject({
      phase: 'Waiting',
      step: 2,
    });
    await rollout.advance({ step: 2 });
    expect((await rollout.reaches(waitingAt(4))).message).toBe(
      '2 of 3 updated; waiting 1h, or for advance',
    );
    await rollout.advance({ step: 2 });
    expect(await rollout.reaches(noted('it is for step 2'))).toMatchObject({ step: 4, updated: 2 });
    await rollout.advance();
    await rollout.reaches('Succeeded');
    await cache.keptPromises();
  },
);

test.concurrent('advance to a partition moves there and waits', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 4, policy: 'Parallel' }));
  const rollout = await cache.rollout(newImage, { steps: [1, 'pause', 2, 'pause'] });
  await rollout.reaches('Waiting');
  await rollout.advance({ to: '75%' });
  await rollout.reaches(({ phase, updated }) => phase === 'Waiting' && updated === 3);
  await cache.keptPromisesSoFar({ partition: 3 });
  await rollout.advance();
  await rollout.reaches('Succeeded');
  await cache.keptPromises();
});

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
