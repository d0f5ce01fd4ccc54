import type { CoreV1Event } from '@kubernetes/client-node';
import type { Stored } from '../../../core/objects/objects.js';
import { expect, path, statefulSet, test } from '../../harness/index.js';

const image = (tag: string) => ({ images: { app: `cache:${tag}` } });

test.concurrent('undo returns in place, and history tells the story', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
  const before = await cache.identities();
  await (await cache.rollout(image('2'), { reason: 'faster lookups' })).reaches('Succeeded');
  expect(await cluster.stayput(['undo', cache.ref])).toMatchObject({ code: 0 });
  expect(await cache.images()).toEqual(['cache:1', 'cache:1']);
  expect(await cache.identities()).toEqual(before);
  const { stdout } = await cluster.stayput(['history', cache.ref]);
  expect(stdout).toMatch(/3 \(current\).*app=cache:1/);
  expect(stdout).toMatch(/Succeeded.*cache:2.*faster lookups/);
  await cache.keptPromises({ disruptions: 2 });
});

test.concurrent('a fix supersedes a stall and touches no pod needlessly', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet());
  await (await cache.rollout(image('2-crash'))).reaches('Stalled');
  const fix = ['rollout', cache.ref, '--image', 'app=cache:3'];
  expect(await cluster.stayput(fix)).toMatchObject({ code: 2 });
  expect(await cluster.stayput([...fix, '--supersede'])).toMatchObject({ code: 0 });
  expect(cache.disruptions()).toEqual({ 'cache-2': 2, 'cache-1': 1, 'cache-0': 1 });
  await cache.keptPromises({ disruptions: 2 });
});

test.concurrent('a rollback after a supersede returns to the last good', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet());
  const first = await cache.rollout(image('2'), { steps: [2, 'pause'] });
  await first.reaches('Waiting');
  await first.supersede();
  expect(await first.reaches('Superseded')).toMatchObject({ held: true });
  await (await cache.rollout(image('3-crash'), { onFailure: 'Rollback' })).reaches('RolledBack');
  expect(await cache.images()).toEqual(Array(3).fill('cache:1'));
  expect(cache.disruptions()).toEqual({ 'cache-2': 3, 'cache-1': 2 });
  await cache.keptPromises({ disruptions: 3 });
});

test.concurrent(
  'a supersede with a pod in flight does not restart it again',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ probe: false }));
    const pull = await cluster.nodes.hold('pull', 'cache:2');
    const first = await cache.rollout(image('2'));
    await pull.reached();
    await first.supersede();
    await first.reaches('Superseded');
    const second = await cache.rollout(image('2'), { timeout: '5m' });
    await second.reaches(({ message }) => message.includes('cache-2'));
    await pull.release();
    await second.reaches('Succeeded');
    await cache.keptPromises();
  },
);

test.concurrent(
  'Events on the workload mark the start, steps, stall and end',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const rollout = await cache.rollout(image('2'), { steps: [1, 'pause'] });
    await rollout.reaches('Waiting');
    await cluster.nodes.makeUnpullable('cache:2');
    await rollout.advance();
    await rollout.reaches('Stalled');
    await rollout.abort();
    await rollout.reaches('RolledBack');
    const events = await cluster.kube.list<Stored<CoreV1Event>>(path('events', cluster.namespace), {
      fieldSelector: `source=stayput,involvedObject.uid=${(await cache.get()).metadata.uid}`,
    });
    expect(events.map(({ type, reason }) => `${type} ${reason}`).sort()).toEqual([
      'Normal RolloutAborted',
      'Normal RolloutAdvanced',
      'Normal RolloutStarted',
      'Normal RolloutStep',
      'Normal RolloutStep',
      'Warning RollingBack',
      'Warning RolloutRolledBack',
      'Warning RolloutStalled',
    ]);
    expect(await cluster.kubectl('describe', cache.ref)).toMatch(
      /Warning.*stayput.*cannot pull cache:2/,
    );
  },
);
