import { KEYS } from '../../../core/api/keys.js';
import { conditionOf, hasReadyCondition, isDraining } from '../../../core/objects/pod.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import {
  type Workload,
  daemonSet,
  deployment,
  expect,
  statefulSet,
  test,
} from '../../harness/index.js';
import { mostDown, protect } from './disruption-budget.js';

const next = { images: { app: 'cache:2' } };
const podSpec = { readinessGates: [{ conditionType: KEYS.gate }] };

function eventsOf(workload: Workload, pod: string) {
  return workload
    .journal()
    .filter((entry) => entry.pod === pod)
    .filter(({ type }) => ['gate', 'stopping', 'ready'].includes(type))
    .map(({ type, open, time }) => ({
      what: type === 'gate' ? (open ? 'opened' : 'closed') : type,
      time,
    }));
}

function drained(workload: Workload) {
  return workload.until(({ pods }) =>
    pods.find((pod) => isDraining(pod) && !hasReadyCondition(pod)),
  );
}

test.concurrent('a pod leaves its Services, drains, restarts and returns', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2, podSpec }));
  await (await cache.rollout(next, { drain: '1s' })).reaches('Succeeded');
  for (const pod of ['cache-0', 'cache-1']) {
    const events = eventsOf(cache, pod);
    expect(events.map(({ what }) => what)).toEqual(['closed', 'stopping', 'ready', 'opened']);
    expect(events[1]!.time - events[0]!.time).toBeGreaterThanOrEqual(1000);
  }
  await cache.keptPromises();
});

test.concurrent('a pod that is recreated drains first, within its budget', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2, podSpec }));
  await protect(cluster, { maxUnavailable: 1 }, 1);
  const since = cluster.journal.sequence;
  const options = { strategy: 'Recreate', drain: '200ms', maxUnavailable: 2 } as const;
  expect(await (await cache.rollout(next, options)).reaches('Succeeded')).toMatchObject({
    recreated: 2,
  });
  expect(cluster.journal.all({ type: 'deleting' }).map(({ open }) => open)).toEqual([false, false]);
  expect(mostDown(cluster.journal.entries, since)).toBe(1);
  await cache.keptPromises();
});

test.concurrent('the worker opens the gate of new pods, and of no other', async ({ cluster }) => {
  const [web, agent] = await Promise.all([
    cluster.deploy(deployment({ replicas: 1, podSpec })),
    cluster.deploy(daemonSet({ podSpec })),
  ]);
  expect((await agent.pods()).map(hasReadyCondition)).toEqual([true, true, true]);
  const { name } = (await web.identities())[0]!;
  const closed = JSON.stringify({ status: { conditions: [{ type: KEYS.gate, status: 'False' }] } });
  await cluster.kubectl('patch', 'pod', name, '--subresource=status', '-p', closed);
  await web.scale(3);
  await web.until(({ pods }) => pods.length === 3 && pods.filter(hasReadyCondition).length === 2);
  const first = (await web.pods()).find(({ metadata }) => metadata.name === name)!;
  expect(conditionOf(first, KEYS.gate)?.status).toBe('False');
});

test.concurrent('abort during a drain puts the pod back, with no restart', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2, podSpec }));
  const status = await protect(cluster, { maxUnavailable: 1 }, 1);
  const rollout = await cache.rollout(next, { drain: '1h' });
  await drained(cache);
  await rollout.abort();
  await rollout.reaches('RolledBack');
  await cache.ready();
  expect(cache.restartedPods()).toEqual([]);
  await cluster.until(() => status()?.disruptionsAllowed === 1, 30_000);
});

test.concurrent('a worker killed during a drain finishes it, once', async ({ cluster }) => {
  const [worker, cache] = await Promise.all([
    cluster.startWorker(),
    cluster.deploy(statefulSet({ replicas: 1, podSpec })),
  ]);
  const rollout = await cache.rollout(next, { drain: '3s' }, { worker });
  await drained(cache);
  await worker.restart();
  await rollout.reaches('Succeeded');
  const events = eventsOf(cache, 'cache-0');
  expect(events.map(({ what }) => what)).toEqual(['closed', 'stopping', 'ready', 'opened']);
  expect(events[1]!.time - events[0]!.time).toBeGreaterThanOrEqual(3000);
  await cache.keptPromises();
});

test.concurrent(
  'with no admission policy, plan warns of a restart inside Services unless the pod has the gate',
  async ({ cluster, expect }) => {
    await cluster.without('drain-policy');
    const warningsOf = async (name: string, options: object) => {
      const { target } = await cluster.deploy(statefulSet({ name, replicas: 2, ...options }));
      const spec = { selector: { app: name }, ports: [{ port: 80 }] };
      await cluster.create('services', { metadata: { name }, spec });
      const args = [
        'plan',
        `sts/${target.name}`,
        '--image',
        'app=cache:2',
        '--strategy',
        'InPlaceOnly',
        '-o',
        'json',
      ];
      return async () => JSON.stringify(JSON.parse((await cluster.stayput(args)).stdout).warnings);
    };
    // The worker's watch shows Services a moment later, and in the order of their creation.
    const gated = await warningsOf('gated', { podSpec });
    const bare = await warningsOf('bare', {});
    await expect.poll(bare, { timeout: PATIENCE_MS }).toContain('requests');
    expect(await gated()).not.toContain('requests');
  },
);

for (const ending of ['supersede', 'terminate'] as const) {
  test.concurrent(
    `after ${ending} in a drain, the next rollout puts the pod back`,
    async ({ cluster }) => {
      const cache = await cluster.deploy(statefulSet({ replicas: 2, podSpec }));
      const status = await protect(cluster, { maxUnavailable: 1 }, 1);
      const rollout = await cache.rollout(next, { drain: '1h' });
      await drained(cache);
      await rollout[ending]();
      if (ending === 'supersede') await rollout.reaches('Superseded');
      await (await cache.rollout({ images: { app: 'cache:1' } })).reaches('Succeeded');
      expect((await cache.pods()).map(hasReadyCondition)).toEqual([true, true]);
      expect(cache.restartedPods()).toEqual([]);
      await cluster.until(() => status()?.disruptionsAllowed === 1, 30_000);
    },
  );
}
