import { describe } from 'vitest';
import type { Container } from '../../../core/objects/objects.js';
import { type Workload, container, expect, statefulSet, test } from '../../harness/index.js';
import { killAfterWrites } from '../kinds/killing-proxy.js';
import { ofApp, ofTemplate, plan } from './changes.js';

const asking = (cpu: string, memory = '64Mi') => ({ resources: { requests: { cpu, memory } } });
const restarting: Partial<Container> = {
  resizePolicy: [{ resourceName: 'memory', restartPolicy: 'RestartContainer' }],
};

function starts(workload: Workload) {
  return workload.journal().filter(({ type }) => type === 'started');
}

async function cpuOf(workload: Workload) {
  const pods = await workload.pods();
  return pods.map(({ status }) => status?.containerStatuses?.[0]?.resources?.requests?.cpu);
}

/** A new worker cannot tell a restart by its digest, and waits for half the timeout instead. */
const timeout = '40s';

describe.concurrent('CPU and memory', () => {
  test('change with no restart', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2, app: asking('100m') }));
    const [before, change] = [await cache.identities(), ofApp(asking('200m', '128Mi'))];
    expect((await plan(cluster, cache, { change })).pods[0]).toMatchObject({
      method: 'InPlace',
      why: 'cpu and memory of app',
    });
    expect(await (await cache.rollout(change)).reaches('Succeeded')).toMatchObject({ inPlace: 2 });
    expect(await cpuOf(cache)).toEqual(['200m', '200m']);
    expect(await cache.identities()).toEqual(before);
    await cache.keptPromises({ disruptions: 0 });
  });

  test('change before an image, with the worker killed between the two', async ({ cluster }) => {
    const [cache, { worker, writes, arm }] = await Promise.all([
      cluster.deploy(statefulSet({ replicas: 2, app: asking('100m') })),
      killAfterWrites(cluster, /cache-1\/(resize)/),
    ]);
    arm();
    const change = ofApp({ ...asking('200m'), image: 'cache:2' });
    const rollout = await cache.rollout(change, {}, { worker });
    expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 2, recreated: 0 });
    expect(writes).toHaveLength(1);
    const steps = cache
      .journal()
      .filter((e) => e.pod === 'cache-1' && /resized|started/.test(e.type));
    expect(steps.map(({ type }) => type)).toEqual(['resized', 'started']);
    await cache.keptPromises();
  });

  test('restart a container whose resizePolicy says so, within the budget', async ({ cluster }) => {
    const app = { ...asking('100m'), ...restarting };
    const cache = await cluster.deploy(statefulSet({ replicas: 2, app }));
    const both = ofApp({ ...asking('100m', '128Mi'), image: 'cache:2' });
    expect((await plan(cluster, cache, { change: both })).pods[0]).toMatchObject({
      method: 'Recreate',
      why: expect.stringContaining('restart app twice'),
    });
    const rollout = await cache.rollout(ofApp(asking('100m', '128Mi')));
    expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 2 });
    expect(starts(cache).map(({ pod }) => pod)).toEqual(['cache-1', 'cache-0']);
    await cache.keptPromises();
  });

  for (const [resizeOutcome, why] of [
    ['infeasible', 'infeasible'],
    ['deferred', 'took over'],
    ['stuck', 'took over'],
  ] as const) {
    test(`fall back to recreation when the resize is ${resizeOutcome}`, async ({ cluster }) => {
      const knobs = { resizeOutcome };
      const cache = await cluster.deploy(statefulSet({ replicas: 1, app: asking('100m'), knobs }));
      const rollout = await cache.rollout(ofApp(asking('200m')), { timeout: '5s' });
      expect((await rollout.reaches('Succeeded')).pods).toMatchObject([
        { method: 'Recreate', why: expect.stringContaining(why) },
      ]);
      expect(await cpuOf(cache)).toEqual(['200m']);
      await cache.keptPromises();
    });
  }
});

describe.concurrent("a chart's routine upgrade", () => {
  const release = (version: number) =>
    statefulSet({
      replicas: 2,
      image: `cache:${version}`,
      annotations: { 'checksum/config': `sum-${version}` },
      initContainers: [{ name: 'sysctl', image: `cache:${version}` }],
      containers: [container('metrics', 'metrics:1')],
    });
  const options = {
    restartAnnotations: ['checksum/*'],
    skipInit: ['sysctl'],
    restartInPlace: true,
  };

  test('is planned as recreation, with each option that would help and its catch', async ({
    cluster,
  }) => {
    const cache = await cluster.deploy(release(1));
    const change = { manifest: release(2) };
    const { pods, hints } = await plan(cluster, cache, { change });
    expect(pods[0].method).toBe('Recreate');
    expect(pods[0].why).toMatch(/checksum\/config.*init container sysctl/);
    expect(hints).toEqual([
      expect.stringMatching(/^restartAnnotations: \[checksum\/config\].*do not run again/),
      expect.stringMatching(/^skipInit: \[sysctl\].*as the old image left it/),
      expect.stringMatching(/^restartInPlace: true restarts metrics.*registry outage/),
    ]);
    const helped = await plan(cluster, cache, { change, ...options });
    expect(helped).toMatchObject({
      hints: [],
      pods: [{ method: 'InPlace' }, { method: 'InPlace' }],
    });
    expect(helped.pods[0].why).toContain('image of init container sysctl, not run again');
  });

  test('goes in place with them, twice, with the worker killed', async ({ cluster }) => {
    const [worker, cache] = await Promise.all([cluster.startWorker(), cluster.deploy(release(1))]);
    const before = await cache.identities();
    for (const version of [2, 3]) {
      await cache.mark();
      const pull = await cluster.nodes.hold('pull', `cache:${version}`);
      const rollout = await cache.rollout(
        { manifest: release(version) },
        { ...options, timeout },
        { worker },
      );
      await pull.reached();
      if (version === 2) await worker.restart();
      await pull.release();
      await rollout.reaches('Succeeded');
      expect(
        starts(cache)
          .map(({ pod, container }) => `${pod} ${container}`)
          .sort(),
      ).toEqual(['cache-0 app', 'cache-0 metrics', 'cache-1 app', 'cache-1 metrics']);
      await cache.keptPromises();
      expect((await cache.images('metrics'))[0]).toMatch(
        version === 2 ? /^metrics:1@sha256:/ : /^metrics:1$/,
      );
    }
    expect(await cache.identities()).toEqual(before);
  });
});

describe.concurrent('a label that an env var reads', () => {
  const env = [{ name: 'TIER', valueFrom: { fieldRef: { fieldPath: "metadata.labels['tier']" } } }];
  const reader = () =>
    statefulSet({
      replicas: 2,
      labels: { tier: 'old' },
      app: { env },
      containers: [container('metrics', 'metrics:1')],
    });
  const change = ofTemplate({ metadata: { labels: { tier: 'new' } } });
  const restarted = Array(2).fill({ container: 'app', env: { TIER: 'new' } });

  test('restarts only its reader, with the worker killed', async ({ cluster }) => {
    const [worker, cache] = await Promise.all([cluster.startWorker(), cluster.deploy(reader())]);
    const { pods, hints } = await plan(cluster, cache, { change });
    expect(pods[0]).toMatchObject({
      method: 'Recreate',
      why: 'label tier, which the env of app reads',
    });
    expect(hints.join()).toContain('restartInPlace');

    const stop = await cluster.nodes.hold('stop', 'cache:1');
    const rollout = await cache.rollout(change, { restartInPlace: true, timeout }, { worker });
    await stop.reached();
    await worker.restart();
    await stop.release();
    expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 2 });
    expect(starts(cache)).toMatchObject(restarted);
    await cache.keptPromises();
  });

  test('needs no option when the reader gets a new image anyway', async ({ cluster }) => {
    const cache = await cluster.deploy(reader());
    await (await cache.rollout({ ...change, images: { app: 'cache:2' } })).reaches('Succeeded');
    expect(starts(cache)).toMatchObject(restarted);
    await cache.keptPromises();
  });
});
