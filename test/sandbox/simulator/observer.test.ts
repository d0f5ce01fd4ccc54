import { describe } from 'vitest';
import { guardName } from '../../../core/guard/role.js';
import { daemonSet, deployment, expect, path, statefulSet, test } from '../../harness/index.js';
import { judge } from '../../harness/observer/promises.js';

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

  test("sees a hold that is left in the guard's Role", async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const annotations = { 'stayput.dev/hold': '{}' };
    await cluster.create('roles', { metadata: { name: guardName(cache.target), annotations } });
    await cluster.until(() => cache.evidence().guardSamples?.length);
    expect(judge(cache.evidence())).toEqual(['Hand-back: the hold is still there.']);
  });

  test('judges each pause that a test has seen by its steps', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const rollout = await cache.rollout({ images: { app: 'cache:2' } }, { steps: [0, 'pause'] });
    await rollout.reaches('Waiting');
    await cluster.kube.patch(path('pods', cluster.namespace, 'cache-1'), withImage('cache:2'), {
      as: 'strategic',
    });
    await cluster.journal.sees({ type: 'started', image: 'cache:2' });
    await rollout.advance();
    await expect(cache.keptPromisesSoFar()).rejects.toThrow('were updated; 0 may be');
  });

  test('does not blame what the test deletes or scales away', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 4, policy: 'Parallel' }));
    await Promise.all([cache.deletePod('cache-0'), cache.evictPod('cache-1'), cache.scale(2)]);
    await cache.ready();
    await cache.keptPromises({ partition: 0 });
    expect(cache.restartedPods()).toEqual([]);
  });
});
