import { describe } from 'vitest';
import type { Pins } from '../../../core/api/contract.js';
import { deployment, expect, path, statefulSet, test } from '../../harness/index.js';
import { answersOf } from '../safety/history.js';
import { ask, newEnv } from './changes.js';
import { lose, nodesOf, pinOf, watchPins } from './pin-state.js';

describe.concurrent('pins', () => {
  test('a rollout records nodes in its history, and pins only while it lasts', async ({
    cluster,
  }) => {
    const linux = { key: 'kubernetes.io/os', operator: 'In', values: ['linux'] };
    const required = { nodeSelectorTerms: [{ matchExpressions: [linux] }] };
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } };
    const cache = await cluster.deploy(statefulSet({ replicas: 2, podSpec: { affinity } }));
    const nodes = await nodesOf(cache);
    const rollout = await cache.rollout(newEnv(), { pin: 'Required' });
    await rollout.reaches('Succeeded');
    await cache.keptPromises();

    expect(await answersOf(rollout, 'holdWorkload')).toMatchObject([
      { pins: `Required: cache-0 on ${nodes['cache-0']}, cache-1 on ${nodes['cache-1']}` },
    ]);
    const [first] = await cache.pods();
    expect(first.spec.affinity?.nodeAffinity).toEqual({
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [
          {
            matchExpressions: [linux],
            matchFields: [{ key: 'metadata.name', operator: 'In', values: [nodes['cache-0']] }],
          },
        ],
      },
    });
    const workload = await cache.get();
    expect(workload.spec.template.spec?.affinity).toEqual(affinity);
    expect((await watchPins(cluster))()).toMatchObject({
      metadata: { ownerReferences: [{ kind: 'StatefulSet', uid: workload.metadata.uid }] },
      status: { pods: nodes },
    });
    expect(await cluster.kubectl('get', 'persistentpodstates')).toMatch(
      /POLICY +ROLLOUT +AGE +PODS\n.*"cache-0":"n\d"/,
    );
    expect(await cluster.kube.list(path('rolebindings', cluster.namespace))).toEqual([]);
    expect(pinOf(await lose(cache, 'cache-1'))).toBeUndefined();
  });

  test('a lasting pin follows scaling, outlasts a rollout, and goes with its workload', async ({
    cluster,
  }) => {
    const [cache, state] = await Promise.all([
      cluster.deploy(statefulSet({ replicas: 1 })),
      watchPins(cluster),
    ]);
    const recorded = () => Object.keys(state()?.status?.pods ?? {}).join();
    await ask(cluster, 'pin', cache, { policy: 'Required' });
    await cache.scale(3);
    await cluster.until(() => recorded() === 'cache-0,cache-1,cache-2');
    await cache.scale(2);
    await cluster.until(() => recorded() === 'cache-0,cache-1');
    await cache.ready();

    await (await cache.rollout(newEnv(), { pin: 'None' })).reaches('Succeeded');
    expect((await cache.pods()).map(pinOf)).toEqual([undefined, undefined]);
    const nodes = await nodesOf(cache);
    expect(pinOf(await lose(cache, 'cache-1'))).toBe(nodes['cache-1']);

    await cluster.kube.delete(cache.path);
    await cluster.until(() => !state());
  });

  test('an unpinned pod is not recorded again, but its successor is', async ({ cluster }) => {
    const [cache, state] = await Promise.all([
      cluster.deploy(statefulSet({ replicas: 2 })),
      watchPins(cluster),
    ]);
    await ask(cluster, 'pin', cache);
    const { pods } = await ask<Pins>(cluster, 'unpin', cache, { pods: ['cache-1'] });
    expect(Object.keys(pods)).toEqual(['cache-0']);
    await (await cache.rollout(newEnv())).reaches('Succeeded');
    const nodes = await nodesOf(cache);
    expect((await cache.pods()).map(pinOf)).toEqual([pods['cache-0'], undefined]);
    await cluster.until(() => state()?.status?.pods?.['cache-1'] === nodes['cache-1']);

    expect(await ask(cluster, 'unpin', cache)).toMatchObject({ policy: 'None', pods: {} });
    expect(pinOf(await lose(cache, 'cache-0'))).toBeUndefined();
  });

  test('what cannot be pinned is refused', async ({ cluster }) => {
    const [web, cache] = await Promise.all([
      cluster.deploy(deployment({ replicas: 1 })),
      cluster.deploy(statefulSet({ replicas: 1 })),
    ]);
    await expect(ask(cluster, 'pin', web)).rejects.toThrow(/only a StatefulSet/);
    const refused = await (await web.rollout(newEnv(), { pin: 'Required' })).reaches('Refused');
    expect(refused.message).toMatch(/only a StatefulSet/);
    await expect(ask(cluster, 'unpin', cache, { pods: ['cache-7'] })).rejects.toThrow(
      /has no pod cache-7/,
    );
  });
});
