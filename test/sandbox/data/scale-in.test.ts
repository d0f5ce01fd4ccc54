import { describe } from 'vitest';
import { expect, test } from '../../harness/index.js';
import { eventOf } from '../kinds/watching.js';
import { setImage, startedFor } from '../managed/managing.js';
import { startReceiver } from '../steering/receiver.js';
import { PATIENTLY, managedMembers } from './managed-members.js';

describe.concurrent('the scale-in of members', () => {
  test.for(['RollingUpdate', 'OnDelete'])(
    'under %s hands over to a pod that stays, and removes one after another',
    async (type, { cluster, expect }) => {
      const { cache, system, names, workflow, showsNothing } = await managedMembers(cluster, {
        leader: 'cache-3',
        beforeScaleIn: ['/leave'],
        workload: {
          replicas: 4,
          spec: { updateStrategy: { type }, podManagementPolicy: 'Parallel' },
        },
      });
      const stop = await cluster.nodes.hold('stop', 'cache:1', { pod: 'cache-3' });
      await cache.scale(2);
      await stop.reached();
      const message = async () => (await workflow().query('status')).message;
      await expect
        .poll(message, PATIENTLY)
        .toContain('cache-2 waits for the scale-in to remove cache-3');
      expect(system.calls).toEqual(['cache-0 /lead', 'cache-3 /leave']);
      await stop.release();
      expect((await workflow().result()).message).toMatch(
        /cache-3 has handed over.*cache-2 is scaled away$/,
      );
      await cluster.until(() => names().length === 2);
      expect(system.calls).toEqual(['cache-0 /lead', 'cache-3 /leave', 'cache-2 /leave']);
      await showsNothing();
    },
  );

  test('under OnDelete goes on by the remedy in the denial', async ({ cluster }) => {
    const { cache, names } = await managedMembers(cluster, {
      beforeScaleIn: ['/fail'],
      workload: { spec: { updateStrategy: { type: 'OnDelete' } } },
    });
    await cache.scale(2);
    const { message } = await eventOf(cluster, 'FailedDelete');
    expect(message).toMatch(/past a scale-in, delete the pod.*finish a rollout.*rolebinding/);
    await cache.deletePod('cache-2');
    await cluster.until(() => names().length === 2);
  });

  test('is held by a hook that fails, also against an eviction, and scaling back cancels it', async ({
    cluster,
    expect,
  }) => {
    const chat = await startReceiver(cluster);
    const { cache, worker, evict, shows, showsNothing, workflow } = await managedMembers(cluster, {
      beforeScaleIn: ['/fail'],
      workerEnv: { STAYPUT_NOTIFY_URL: chat.url },
    });
    const before = await cache.identities();
    await cache.scale(2);
    const why = 'it failed its beforeScaleIn hook GET /fail: 503';
    await shows(why);
    await cluster.until(() => chat.delivered.length > 0);
    expect(chat.delivered[0]).toMatchObject({
      event: 'Stalled',
      message: expect.stringContaining(why),
    });
    for (const via of [['--via=kubernetes'], ['--task-queue', worker.taskQueue]]) {
      const printed = async () => (await cluster.stayput(['status', cache.ref, ...via])).stdout;
      await expect
        .poll(printed, PATIENTLY)
        .toContain('Note: The scale-in of cache-2 waits for its');
    }
    await cache.scale(3);
    expect((await workflow().result()).phase).toBe('Succeeded');
    await showsNothing();
    expect(await cache.identities()).toEqual(before);

    await cache.scale(2);
    await shows(why);
    expect(await evict('cache-2')).toMatch(/^429 .*waits for the scale-in to remove cache-2/);
  });

  test('recreates a pod that is scaled back after its hooks have begun', async ({
    cluster,
    expect,
  }) => {
    const { cache, system, workflow } = await managedMembers(cluster, {
      beforeScaleIn: ['/leave'],
    });
    const { uid } = (await cache.identities())[2]!;
    system.hanging.add('/leave');
    await cache.scale(2);
    await cluster.until(() => system.calls.length > 0);
    await cache.scale(3);
    system.release('/leave');
    expect((await workflow().result()).message).toContain('cache-2 is recreated');
    await expect
      .poll(async () => (await cache.identities())[2]?.uid ?? uid, PATIENTLY)
      .not.toBe(uid);
  });

  test('runs no hook in a pod that is down, which goes first', async ({ cluster, expect }) => {
    const { cache, system, pods, names } = await managedMembers(cluster, {
      beforeScaleIn: ['/leave'],
      workload: { replicas: 4 },
    });
    await cluster.nodes.makeUnready('cache-2', { lasting: true });
    await cluster.until(() =>
      pods.values().some(({ status }) => !status!.containerStatuses![0]!.ready),
    );
    await cache.scale(2);
    await cluster.until(() => names().length === 2);
    expect(system.calls).toEqual(['cache-3 /leave']);
  });

  test('to no replicas at all is a stop, with no hand-over and no hook', async ({
    cluster,
    expect,
  }) => {
    const { cache, system, names } = await managedMembers(cluster, { beforeScaleIn: ['/leave'] });
    await cache.scale(0);
    await cluster.until(() => names().length === 0);
    expect(system.calls).toEqual([]);
  });

  test('and a rollout in the same write take one member at a time', async ({ cluster, expect }) => {
    const { cache, worker, system, names } = await managedMembers(cluster, {
      leader: 'cache-3',
      beforeScaleIn: ['/leave'],
      workload: { replicas: 4 },
    });
    await worker.kill();
    await cache.scale(3);
    await setImage(cluster, cache, 'cache:2');
    const stop = await cluster.nodes.hold('stop', 'cache:1');
    await worker.start();
    const [first] = await stop.reached();
    const run = await startedFor(cache, worker);
    await run.reaches(({ message }) => message.includes(first!));
    expect(await stop.reached()).toEqual([first]);
    await stop.release();
    await run.reaches('Succeeded');
    await cluster.until(() => names().length === 3);
    expect(system.calls).toContain('cache-3 /leave');
    expect(system.leaders).not.toEqual(['cache-3']);
  });
});
