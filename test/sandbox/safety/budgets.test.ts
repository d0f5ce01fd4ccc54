import type { DisruptionBudget, KubeObject } from '../../../core/objects/objects.js';
import { daemonSet, deployment, expect, path, statefulSet, test } from '../../harness/index.js';
import { mostDown, protect } from './disruption-budget.js';

const next = { images: { app: 'cache:2' } };

test.concurrent('a disruption budget tighter than maxUnavailable holds', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 4, policy: 'Parallel' }));
  const status = await protect(cluster, { maxUnavailable: 1 }, 1);
  const rollout = await cache.rollout(next, { maxUnavailable: 3 });
  expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 4 });
  await cache.keptPromises({ maxUnavailable: 1 });
  expect(status()?.disruptedPods ?? {}).toEqual({});
});

test.concurrent(
  'a drain is refused while a restarting pod still says Ready',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2, probe: false }));
    const status = await protect(cluster, { maxUnavailable: 1 }, 1);
    const pull = await cluster.nodes.hold('pull', 'cache:2');
    const rollout = await cache.rollout(next);
    await pull.reached();
    expect(await cluster.kubectl('get', 'pod', 'cache-1', '--no-headers')).toContain('1/1');
    await expect(cache.evictPod('cache-0')).rejects.toMatchObject({ code: 429 });
    await pull.release();
    await rollout.reaches('Succeeded');
    await cache.keptPromises();
    await cluster.until(() => status()?.disruptionsAllowed === 1);
  },
);

test.concurrent('evictions racing a rollout never take one pod too many', async ({ cluster }) => {
  const shared = { policy: 'Parallel', labels: { tier: 'data' } } as const;
  const [cache, queue] = await Promise.all([
    cluster.deploy(statefulSet({ ...shared, replicas: 4 })),
    cluster.deploy(statefulSet({ ...shared, name: 'queue', replicas: 4 })),
  ]);
  await protect(cluster, { minAvailable: 7 }, 1, { tier: 'data' });
  const since = cluster.journal.sequence;
  const rollout = await cache.rollout(next, { maxUnavailable: 4 });
  await cluster.journal.sees({ type: 'pull', image: 'cache:2' });
  let refusals = 0;
  for (const { name, uid } of await queue.identities()) {
    // As `kubectl drain` does, but with no pause between attempts.
    const refused = (error: { code: number }) => (error.code === 429 ? ++refusals : 0);
    while (await queue.evictPod(name).then(() => 0, refused));
    await cluster.journal.sees({ uid, type: 'gone' });
  }
  await rollout.reaches('Succeeded');
  await queue.ready();
  expect(refusals).toBeGreaterThan(0);
  expect(mostDown(cluster.journal.entries, since)).toBe(1);
  await cache.keptPromises();
});

test.concurrent('two rollouts under one disruption budget take turns', async ({ cluster }) => {
  const shared = { policy: 'Parallel', probe: false, labels: { tier: 'data' } } as const;
  const [cache, queue] = await Promise.all([
    cluster.deploy(statefulSet(shared)),
    cluster.deploy(statefulSet({ ...shared, name: 'queue' })),
  ]);
  await protect(cluster, { minAvailable: 5 }, 1, { tier: 'data' });
  const since = cluster.journal.sequence;
  const rollouts = await Promise.all([
    cache.rollout(next, { maxUnavailable: 3 }),
    queue.rollout({ images: { app: 'queue:2' } }, { maxUnavailable: 3 }),
  ]);
  for (const rollout of rollouts) await rollout.reaches('Succeeded');
  expect(mostDown(cluster.journal.entries, since)).toBe(1);
  await Promise.all([cache.keptPromises(), queue.keptPromises()]);
});

test.concurrent(
  'a budget that allows nothing is a warning and a named wait',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    await protect(cluster, { minAvailable: 2 }, 0);
    const plan = await cluster.stayput(['plan', cache.ref, '--image', 'app=cache:2']);
    expect(plan.stdout).toMatch(/PodDisruptionBudget quorum/);
    const rollout = await cache.rollout(next, { timeout: '2s' });
    const { message } = await rollout.reaches('Stalled');
    expect(message).toContain('PodDisruptionBudget quorum, which allows no disruption');
    expect(cache.restartedPods()).toEqual([]);

    const quorum = path('poddisruptionbudgets', cluster.namespace, 'quorum');
    await cluster.kube.patch(quorum, { spec: { minAvailable: 1 } });
    await rollout.advance();
    await rollout.reaches('Succeeded');
    await cache.keptPromises();
  },
);

for (const strategy of ['InPlaceIfPossible', 'Recreate'] as const) {
  test.concurrent(`pods that used up the budget are fixed: ${strategy}`, async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ policy: 'Parallel' }));
    const status = await protect(cluster, { maxUnavailable: 1 }, 1);
    await cluster.nodes.makeUnready('cache-0');
    await cluster.nodes.makeUnready('cache-1');
    await cluster.until(() => status()?.currentHealthy === 1);
    await (await cache.rollout(next, { strategy })).reaches('Succeeded');
    expect(cache.restartedPods().at(-1)).toBe('cache-2');
    await cache.keptPromises();
  });
}

test.concurrent('a reservation is renewed before Kubernetes forgets it', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2, probe: false }));
  const status = await protect(cluster, { maxUnavailable: 1 }, 1);
  const pull = await cluster.nodes.hold('pull', 'cache:2');
  await cache.rollout(next);
  await pull.reached();
  const quorum = path('poddisruptionbudgets', cluster.namespace, 'quorum', 'status');
  const aged = new Date(Date.now() - 60_000).toISOString();
  const { metadata } = await cluster.kube.patch<KubeObject>(quorum, {
    status: { disruptedPods: { 'cache-1': aged } },
  });
  const budgets = await cluster.watch<DisruptionBudget>('poddisruptionbudgets');
  await cluster.until(() =>
    budgets
      .values()
      .some(
        (budget) =>
          Number(budget.metadata.resourceVersion) > Number(metadata.resourceVersion) &&
          Date.parse(budget.status?.disruptedPods?.['cache-1'] ?? '') > Date.parse(aged),
      ),
  );
  expect(status()?.disruptionsAllowed).toBe(0);
});

test.concurrent('a Deployment and a DaemonSet keep to a disruption budget', async ({ cluster }) => {
  const labels = { tier: 'edge' };
  const [web, agent] = await Promise.all([
    cluster.deploy(deployment({ replicas: 2, labels })),
    cluster.deploy(daemonSet({ labels })),
  ]);
  await protect(cluster, { minAvailable: 4 }, 1, labels);
  const since = cluster.journal.sequence;
  const rollouts = await Promise.all([
    web.rollout({ images: { app: 'web:2' } }, { maxUnavailable: 2 }),
    agent.rollout({ images: { app: 'agent:2' } }, { maxUnavailable: 3 }),
  ]);
  for (const rollout of rollouts) {
    expect(await rollout.reaches('Succeeded')).toMatchObject({ recreated: 0 });
  }
  expect(mostDown(cluster.journal.entries, since)).toBe(1);
});
