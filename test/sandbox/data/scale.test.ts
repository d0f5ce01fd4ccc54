import { describe } from 'vitest';
import type { StatefulSet, Workload } from '../../../core/objects/objects.js';
import {
  type Cluster,
  daemonSet,
  deployment,
  expect,
  statefulSet,
  test,
} from '../../harness/index.js';
import { rolling } from '../kinds/changes.js';
import { killAfterWrites } from '../kinds/killing-proxy.js';
import { newEnv, scale } from './changes.js';

const deleting = { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } };

/** Every number of replicas that the namespace's one workload has had. */
async function sizesOf(cluster: Cluster, resource: 'statefulsets' | 'deployments') {
  const sizes = new Set<unknown>();
  await cluster.watch<Workload>(resource, (set) => sizes.add((set as StatefulSet)?.spec.replicas));
  return () => [...sizes];
}

describe.concurrent('scale', () => {
  test('goes out by 1, 2 and 4, each batch after the last, with the worker killed', async ({
    cluster,
  }) => {
    const [worker, cache] = await Promise.all([
      cluster.startWorker(),
      cluster.deploy(statefulSet({ replicas: 1, policy: 'Parallel' })),
    ]);
    const sizes = await sizesOf(cluster, 'statefulsets');
    const slow = await cluster.nodes.hold('ready', 'cache:1', { pod: 'cache-3' });
    const run = await scale(cluster, cache, { replicas: 9 }, { worker });
    await slow.reached();
    await worker.restart();
    await run.reaches(({ message }) => message === '3 of 9 ready; cache-3 is not ready');
    expect(sizes()).toEqual([1, 2, 4]);
    await slow.release();
    const { pods } = await run.reaches('Succeeded');
    expect(sizes()).toEqual([1, 2, 4, 8, 9]);
    expect(pods.map(({ ordinal }) => ordinal)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8]);
    expect((await run.memo()).status).toMatchObject({ step: 4, steps: 4, updated: 9 });
  });

  test('stops at the first pod that fails, and does not call that size a success', async ({
    cluster,
  }) => {
    const web = await cluster.deploy(deployment({ replicas: 1 }));
    const sizes = await sizesOf(cluster, 'deployments');
    await cluster.nodes.makeUnpullable('web:1');
    for (const replicas of [8, 2]) {
      const run = await scale(cluster, web, { replicas });
      await expect(run.handle.result()).rejects.toMatchObject({ cause: { type: 'Stalled' } });
      expect((await run.result()).message).toMatch(/Stopped at 2 replicas.*cannot pull web:1/);
    }
    expect(sizes()).toEqual([1, 2]);
    await (await scale(cluster, web, { replicas: 1 })).reaches('Succeeded');
    expect(await web.pods()).toHaveLength(1);
  });

  test('stalls at the deadline, or when someone else scales', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 0, image: 'cache:1-unready' }));
    const late = await scale(cluster, cache, { replicas: 3, timeout: '1s' });
    expect((await late.result()).message).toContain('after 1s, cache-0');
    const run = await scale(cluster, cache, { replicas: 1 });
    await run.reaches(({ pods }) => pods.length > 0);
    await cache.scale(0);
    expect((await run.result()).message).toMatch(/someone else set replicas to 0/);
  });

  test('keeps claims on the way in, and gives them to the same ordinals', async ({ cluster }) => {
    const spec = { ordinals: { start: 5 } };
    const cache = await cluster.deploy(statefulSet({ claims: ['data'], spec }));
    const claims = await cache.claims();
    await (await scale(cluster, cache, { replicas: 0 })).reaches('Succeeded');
    expect(await cache.pods()).toEqual([]);
    const { pods } = await (await scale(cluster, cache, { replicas: 3 })).reaches('Succeeded');
    expect(pods.map(({ ordinal }) => ordinal)).toEqual([5, 6, 7]);
    expect(await cache.claims()).toEqual(claims);
  });

  test('under retention Delete asks first and spares protected claims, with the worker killed', async ({
    cluster,
  }) => {
    await cluster.grant('deleteClaims');
    const [cache, { worker, writes, arm }] = await Promise.all([
      cluster.deploy(statefulSet({ claims: ['data'], spec: deleting })),
      killAfterWrites(cluster, /(statefulsets)\//),
    ]);
    const claims = await cache.claims();
    const stored = await cluster.watch('persistentvolumeclaims');
    await cluster.kubectl('label', 'pod', 'cache-2', 'stayput.dev/keep-volumes=true');
    const refused = await (await scale(cluster, cache, { replicas: 1 })).result();
    expect(refused).toMatchObject({ phase: 'Refused', unconfirmedClaims: ['data-cache-1'] });

    arm();
    const request = { replicas: 1, deleteClaims: ['data-cache-1', 'data-cache-2'] };
    await (await scale(cluster, cache, request, { worker })).reaches('Succeeded');
    // Each of the two changes is followed by a write that gives up the ownership of its fields.
    expect(writes).toHaveLength(4);
    await cluster.until(() => stored.items.size === 2);
    expect(await cache.claims()).toEqual([claims[0], claims[2]]);
    const { metadata, spec } = await cache.get();
    expect(spec).toMatchObject(deleting);
    expect(metadata.annotations).toBeUndefined();
    await cache.keptPromises({ deletedClaims: ['data-cache-1'] });
  });

  test('gives the retention back when a scale that was cut short is run again', async ({
    cluster,
  }) => {
    const labels = { 'stayput.dev/keep-volumes': 'true' };
    const cache = await cluster.deploy(
      statefulSet({ replicas: 2, claims: ['data'], spec: deleting, labels }),
    );
    const stop = await cluster.nodes.hold('stop', 'cache:1');
    const first = await scale(cluster, cache, { replicas: 1 });
    await stop.reached();
    await first.cancel();
    expect((await first.result()).message).toContain('cancelled');
    await stop.release();
    await (await scale(cluster, cache, { replicas: 1 })).reaches('Succeeded');
    expect((await cache.get()).spec).toMatchObject(deleting);
    expect(await cache.claims()).toHaveLength(2);
    await cache.keptPromises();
  });

  for (const [what, manifest, change, extra] of [
    ['a StatefulSet', statefulSet({ replicas: 2 }), { images: { app: 'cache:2' } }, 0],
    // Its own maxUnavailable is 0, so the canary is an extra pod.
    [
      'a Deployment that is recreated',
      deployment({ replicas: 2, spec: rolling(1, 0) }),
      newEnv(),
      1,
    ],
  ] as const) {
    test(`works during a rollout of ${what}`, async ({ cluster }) => {
      const workload = await cluster.deploy(manifest);
      const rollout = await workload.rollout(change, { steps: [1, 'pause'] });
      await rollout.reaches('Waiting');
      for (const replicas of [5, 4]) {
        await (await scale(cluster, workload, { replicas })).reaches('Succeeded');
        expect(await workload.pods()).toHaveLength(replicas + extra);
      }
      await rollout.advance();
      expect(await rollout.reaches('Succeeded')).toMatchObject({ total: 4, updated: 4 });
      await workload.keptPromises();
    });
  }

  test('refuses a DaemonSet', async ({ cluster }) => {
    const agent = await cluster.deploy(daemonSet(), { ready: false });
    const { message } = await (await scale(cluster, agent, { replicas: 2 })).reaches('Refused');
    expect(message).toContain('has no replicas');
  });
});
