import { describe } from 'vitest';
import type { Pins } from '../../../core/api/contract.js';
import type { Pod } from '../../../core/objects/objects.js';
import type { NodeDescription } from '../../../sandbox/index.js';
import { ask, newEnv, ofApp, ofTemplate, plan } from '../data/changes.js';
import { lose, nodesOf } from '../data/pin-state.js';
import { type Cluster, expect, path, pod, statefulSet, test } from '../../harness/index.js';
import { killAfterWrites } from '../kinds/killing-proxy.js';

const cpu = (amount: string) => ({ resources: { requests: { cpu: amount } } });

/** Pods on a node of 4 CPUs, and then an empty node beside it. No other test's pods go there. */
async function onOldNode(
  cluster: Cluster,
  options: Parameters<typeof statefulSet>[0] = {},
  node: Partial<NodeDescription> = {},
) {
  const pool = cluster.namespace;
  const [old, spare] = [`${pool}-old`, `${pool}-spare`];
  const add = (name: string) =>
    cluster.addNode({
      ...node,
      name,
      labels: { pool, ...node.labels },
      capacity: { cpu: '4' },
      taints: [{ key: pool, effect: 'NoSchedule' }],
    });
  const podSpec = { nodeSelector: { pool }, tolerations: [{ key: pool, operator: 'Exists' }] };
  await add(old);
  const app = { ...cpu('100m'), ...options.app };
  const cache = await cluster.deploy(statefulSet({ replicas: 2, ...options, app, podSpec }));
  await add(spare);
  const load = (amount: string) =>
    cluster.create<Pod>(
      'pods',
      pod({ name: 'load', app: cpu(amount), podSpec: { ...podSpec, nodeName: old } }),
    );
  const setOld = (patch: object) => cluster.kube.patch(path('nodes', undefined, old), patch);
  const placed = async () => Object.values(await nodesOf(cache));
  return { cache, old, spare, load, setOld, placed };
}

const cordoned = { spec: { unschedulable: true } };

describe.concurrent('with the old node loaded', () => {
  for (const pin of ['Required', 'Preferred', undefined, 'None'] as const) {
    const outcome = pin === 'None' ? 'leave it' : 'return to it';
    test(`recreated pods ${outcome} under ${pin ?? 'the default'}`, async ({ cluster }) => {
      const { cache, old, spare, load, placed } = await onOldNode(cluster, { claims: ['data'] });
      const claims = await cache.claims();
      await load('3500m');
      const rollout = await cache.rollout(newEnv(), { pin });
      expect(await rollout.reaches('Succeeded')).toMatchObject({ recreated: 2 });
      expect(await placed()).toEqual(pin === 'None' ? [spare, spare] : [old, old]);
      expect(await cache.claims()).toEqual(claims);
      await cache.keptPromises();
    });
  }

  test('they return with the worker killed after each record and eviction', async ({ cluster }) => {
    const [{ cache, old, load, placed }, { worker, writes, arm }] = await Promise.all([
      onOldNode(cluster, { replicas: 1 }),
      killAfterWrites(cluster, /(persistentpodstates(?=\?)|eviction)/),
    ]);
    await load('3500m');
    arm();
    await (await cache.rollout(newEnv(), { pin: 'Required' }, { worker })).reaches('Succeeded');
    expect(writes).toEqual(['POST persistentpodstates', 'POST eviction']);
    expect(await placed()).toEqual([old]);
    await cache.keptPromises();
  });

  test('a pod deleted by hand returns while it is pinned, and only then', async ({ cluster }) => {
    const { cache, old, spare, load, placed } = await onOldNode(cluster);
    await load('3500m');
    await ask(cluster, 'pin', cache);
    await lose(cache, 'cache-1');
    await cache.ready();
    expect(await placed()).toEqual([old, old]);
    await ask(cluster, 'unpin', cache);
    await lose(cache, 'cache-1');
    await cache.ready();
    expect(await placed()).toEqual([old, spare]);
  });
});

describe.concurrent('when the pinned node cannot take the pod', () => {
  const larger = ofApp({ ...cpu('1'), env: [{ name: 'MODE', value: 'large' }] });

  for (const [state, why] of [
    ['cordoned', 'is cordoned'],
    ['full', 'has too little cpu free'],
  ]) {
    const spoil = ({ load, setOld }: Awaited<ReturnType<typeof onOldNode>>) =>
      state === 'full' ? load('3500m') : setOld(cordoned);

    test(`${state}: Preferred takes another`, async ({ cluster }) => {
      const setup = await onOldNode(cluster, { replicas: 1 });
      await spoil(setup);
      await (await setup.cache.rollout(larger, { pin: 'Preferred' })).reaches('Succeeded');
      expect(await setup.placed()).toEqual([setup.spare]);
      await setup.cache.keptPromises();
    });

    test(`${state}: Required stalls before evicting, until unpin`, async ({ cluster }) => {
      const setup = await onOldNode(cluster, { replicas: 1 });
      const { cache, old, spare, placed } = setup;
      await spoil(setup);
      const rollout = await cache.rollout(larger, { pin: 'Required' });
      const { message } = await rollout.reaches('Stalled');
      expect(message).toContain(`cache-0 is pinned to node ${old}, which ${why}`);
      expect(message).toContain(`stayput unpin sts/cache -n ${cluster.namespace} cache-0`);
      expect(cache.disruptions()).toEqual({});
      await ask(cluster, 'unpin', cache, { pods: ['cache-0'] });
      await rollout.advance();
      await rollout.reaches('Succeeded');
      expect(await placed()).toEqual([spare]);
      await cache.keptPromises();
    });
  }

  test('gone: Required names the node, and unpin frees the Pending pod', async ({ cluster }) => {
    const { cache, old, spare, placed } = await onOldNode(cluster, { replicas: 1 });
    const stop = await cluster.nodes.hold('stop', 'cache:1');
    const rollout = await cache.rollout(newEnv(), { pin: 'Required', timeout: '3s' });
    await stop.reached();
    await cluster.kube.delete(path('nodes', undefined, old));
    await stop.release();
    const { message } = await rollout.reaches('Stalled');
    expect(message).toMatch(new RegExp(`pinned to node ${old}.*stayput unpin`));

    const freed = await ask<Pins>(cluster, 'unpin', cache, { pods: ['cache-0'] });
    expect(freed.message).toContain('Deleted cache-0');
    await cache.until(({ pods }) => pods[0]?.status?.phase === 'Running');
    await rollout.advance();
    await rollout.reaches('Succeeded');
    expect(await placed()).toEqual([spare]);
  });
});

describe.concurrent('on a virtual node', () => {
  const labels = { type: 'virtual-kubelet' };
  const image = { images: { app: 'cache:2' } };

  test('a pod whose env reads a changed label is recreated at once', async ({ cluster }) => {
    const fieldRef = { fieldPath: "metadata.labels['tier']" };
    const app = { env: [{ name: 'TIER', valueFrom: { fieldRef } }] };
    const { cache } = await onOldNode(cluster, { app }, { labels, knobs: { inert: true } });
    const change = ofTemplate({ metadata: { labels: { tier: 'new' } } });
    expect((await plan(cluster, cache, { change, restartInPlace: true })).pods[0]).toMatchObject({
      method: 'Recreate',
      why: 'label tier, which the env of app reads, on a virtual node',
    });
    const rollout = await cache.rollout(change, { restartInPlace: true });
    expect(await rollout.reaches('Succeeded')).toMatchObject({ recreated: 2 });
    await cache.keptPromises();
  });

  test('an image changes in place where the node acts on it', async ({ cluster }) => {
    const { cache } = await onOldNode(cluster, {}, { labels });
    expect(await (await cache.rollout(image)).reaches('Succeeded')).toMatchObject({ inPlace: 2 });
    await cache.keptPromises();
  });

  test('where it does not, only the first pod waits, with the worker killed', async ({
    cluster,
  }) => {
    const [{ cache, old }, { worker, writes, arm }] = await Promise.all([
      onOldNode(cluster, { replicas: 3 }, { labels, knobs: { inert: true } }),
      killAfterWrites(cluster, /cache-2\/(eviction)/),
    ]);
    arm();
    const { pods } = await (
      await cache.rollout(image, { timeout: '5s' }, { worker })
    ).reaches('Succeeded');
    expect(writes).toHaveLength(1);
    expect(pods.map(({ method }) => method)).toEqual(Array(3).fill('Recreate'));
    expect(pods[0].why).toContain(`node ${old} does not act on patches`);
    const patched = cache.journal().filter(({ restarts }) => restarts?.length);
    expect(patched.map(({ pod }) => pod)).toEqual(['cache-2']);
    await cache.keptPromises({ disruptions: 2 });
  });
});
