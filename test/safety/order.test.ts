import { expect, path, statefulSet, test } from '../harness/index.js';
import { downTogether } from './disruption-budget.js';

const next = { images: { app: 'cache:2' } };
const ZONE = 'topology.kubernetes.io/zone';

test.concurrent('the leader goes last, even if it changes midway', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 4, policy: 'Parallel' }));
  const label = (pod: string, role: string) =>
    cluster.kube.patch(path('pods', cluster.namespace, pod), { metadata: { labels: { role } } });
  await label('cache-2', 'leader');
  const order = { first: ['cache-1'], last: ['role=leader'] };
  const rollout = await cache.rollout(next, { order, steps: [1, 'pause'] });
  await rollout.reaches('Waiting');
  await label('cache-2', 'follower');
  await label('cache-3', 'leader');
  await rollout.advance();
  await rollout.reaches('Succeeded');
  expect(cache.restartedPods()).toEqual(['cache-1', 'cache-2', 'cache-0', 'cache-3']);
  await cache.keptPromises();
});

test.concurrent('by zone, two zones are never down at once', async ({ cluster }) => {
  const spread = { maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: 'DoNotSchedule' };
  const labelSelector = { matchLabels: { app: 'cache' } };
  const podSpec = { topologySpreadConstraints: [{ ...spread, labelSelector }] };
  const knobs = { spread: 200 };
  const cache = await cluster.deploy(
    statefulSet({ replicas: 6, policy: 'Parallel', podSpec, knobs }),
  );
  const nodes = new Map((await cache.identities()).map(({ name, node }) => [name, node]));
  const since = cluster.journal.sequence;
  const pull = await cluster.nodes.hold('pull', 'cache:2');
  const rollout = await cache.rollout(next, { order: { by: ZONE }, maxUnavailable: 6 });
  await pull.reached(2);
  await pull.release();
  await rollout.reaches('Succeeded');
  // Each node is a zone.
  const zones = downTogether(cluster.journal.entries, since).map(
    (pods) => new Set(pods.map((pod) => nodes.get(pod))).size,
  );
  expect(Math.max(...zones)).toBe(1);
  await cache.keptPromises();
});

test.concurrent('a skipped pod keeps the workload held until it is done', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet());
  const status = await (await cache.rollout(next, { skip: ['cache-1'] })).reaches('Succeeded');
  expect(status).toMatchObject({ updated: 2, held: true });
  expect(status.pods.filter(({ state }) => state === 'Skipped')).toMatchObject([
    { name: 'cache-1' },
  ]);
  expect(await cache.images()).toEqual(['cache:2', 'cache:1', 'cache:2']);
  expect((await (await cache.start('release')).reaches('Refused')).message).toContain('--force');

  expect(await (await cache.rollout()).reaches('Succeeded')).toMatchObject({ held: false });
  expect(cache.restartedPods()).toEqual(['cache-2', 'cache-0', 'cache-1']);
  await cache.keptPromises();
});
