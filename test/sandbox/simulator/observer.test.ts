import { describe } from 'vitest';
import { daemonSet, deployment, expect, path, statefulSet, test } from '../../harness/index.js';

const withImage = (image: string) => ({ spec: { containers: [{ name: 'app', image }] } });

describe.concurrent('the observer', () => {
  const manifests = [statefulSet({ claims: ['data'] }), daemonSet(), deployment()];
  test.for(manifests)(
    'finds no fault with the native update of a $kind',
    async (manifest, { cluster }) => {
      const workload = await cluster.deploy(manifest);
      await workload.patch({ spec: { template: withImage('next:2') } });
      await workload.ready();
      await workload.keptPromises();
      expect(Object.values(workload.disruptions())).toEqual([1, 1, 1]);
      expect(await workload.images()).toEqual(Array(3).fill('next:2'));
    },
  );

  test('blames two pods in flight at once, although both say Ready', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const pull = await cluster.nodes.hold('pull', 'cache:2');
    for (const name of ['cache-2', 'cache-1']) {
      await cluster.kube.patch(path('pods', cluster.namespace, name), withImage('cache:2'), {
        as: 'strategic',
      });
    }
    await pull.reached(2);
    await expect(cache.keptPromisesSoFar()).rejects.toThrow('cache-1 left 2 of 3 pods down');
    await cache.keptPromisesSoFar({ maxUnavailable: 2 });
    expect(cache.restartedPods()).toEqual(['cache-2', 'cache-1']);
  });

  test('does not blame what the test deletes or scales away', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 4, policy: 'Parallel' }));
    await Promise.all([cache.deletePod('cache-0'), cache.evictPod('cache-1'), cache.scale(2)]);
    await cache.ready();
    await cache.keptPromises({ partition: 0 });
    expect(cache.restartedPods()).toEqual([]);
  });
});
