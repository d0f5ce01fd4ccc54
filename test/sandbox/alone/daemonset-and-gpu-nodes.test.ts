import { randomUUID } from 'node:crypto';
import { vi } from 'vitest';
import type { DaemonSet } from '../../../core/objects/objects.js';
import {
  type Cluster,
  annotationsFor,
  daemonSet,
  deployment,
  expect,
  path,
  test,
} from '../../harness/index.js';
import { isReady } from '../../harness/observer/workloads.js';
import { annotated, guardedAs, setImage, startedFor } from '../managed/managing.js';

const image = { images: { app: 'agent:2' } };

/** Nodes that only this test's DaemonSet runs on. */
function poolOf(cluster: Cluster) {
  const pool = cluster.namespace;
  const name = (short: string) => `${pool}-${short}`;
  const taints = [{ key: 'pool', value: pool, effect: 'NoSchedule' }];
  const join = (short: string, zone = 'a') =>
    cluster.addNode({ name: name(short), zone, labels: { pool }, taints });
  const podSpec = { nodeSelector: { pool }, tolerations: taints };
  return { name, join, deploy: (more = {}) => cluster.deploy(daemonSet({ podSpec, ...more })) };
}

test.concurrent('by zone, no two zones are down at once', async ({ cluster }) => {
  const pool = poolOf(cluster);
  const zones = { '1': 'a', '2': 'b', '3': 'a', '4': 'b' };
  await Promise.all(Object.entries(zones).map(([node, zone]) => pool.join(node, zone)));
  const agent = await pool.deploy();
  const pull = await cluster.nodes.hold('pull', 'agent:2');
  const order = { by: 'topology.kubernetes.io/zone' };
  const rollout = await agent.rollout(image, { order, maxUnavailable: 3 });
  await pull.reached(2);
  const { pods } = await rollout.reaches(({ pods }) => pods.some((p) => p.state === 'Updating'));
  const moving = pods.filter(({ state }) => state === 'Updating').map(({ node }) => node.at(-1));
  expect(['1,3', '2,4']).toContain(moving.sort().join());
  await pull.release();
  await rollout.reaches('Succeeded');
  await agent.keptPromises();
});

test.concurrent(
  'a node that joins is counted, and one that leaves is not waited for',
  async ({ cluster }) => {
    const pool = poolOf(cluster);
    await Promise.all(['1', '2', '3'].map((node) => pool.join(node)));
    const agent = await pool.deploy();
    const pull = await cluster.nodes.hold('pull', 'agent:2');
    const order = { first: [pool.name('1')] };
    const rollout = await agent.rollout(image, { order, steps: [1, 'pause'] });
    const [inFlight] = await pull.reached();
    await agent.excuse(inFlight!);
    await cluster.kube.delete(path('nodes', undefined, pool.name('1')));
    await pull.release();
    await rollout.reaches(({ phase, total }) => phase === 'Waiting' && total === 2);
    await pool.join('4');
    await rollout.reaches(({ total, updated }) => total === 3 && updated === 2);
    await rollout.advance();
    const { pods } = await rollout.reaches('Succeeded');
    expect(pods.map(({ node }) => node).sort()).toEqual(['2', '3', '4'].map(pool.name));
    expect(agent.disruptions()).not.toHaveProperty(pool.name('4'));
    await agent.keptPromises();
  },
);

test.concurrent(
  'a dead node is named, and once it is skipped the rest finishes',
  async ({ cluster }) => {
    const pool = poolOf(cluster);
    await Promise.all(['1', '2', '3'].map((node) => pool.join(node)));
    const agent = await pool.deploy();
    const dead = pool.name('2');
    const metadata = { annotations: annotationsFor({ dead: true }) };
    await cluster.kube.patch(path('nodes', undefined, dead), { metadata });
    await agent.until(
      ({ workload }) => (workload.status as { numberReady: number }).numberReady < 3,
    );

    const stuck = await agent.rollout(image, { timeout: '2s' });
    expect((await stuck.reaches('Stalled')).message).toContain(dead);
    // As in a rolling update, the dead node's pod is deleted, and uses the budget.
    expect(agent.restartedPods()).toEqual([dead]);
    await agent.mark();
    await stuck.supersede();
    await stuck.reaches('Superseded');

    const { pods } = await (await agent.rollout(undefined, { skip: [dead] })).reaches('Succeeded');
    expect(pods.filter(({ state }) => state === 'Skipped')).toMatchObject([{ node: dead }]);
    expect(agent.restartedPods().sort()).toEqual(['1', '3'].map(pool.name));
    // The controller no longer counts the dead node, so this is a budget of 1 among the living.
    await agent.keptPromisesSoFar();
    expect((await agent.images()).sort()).toEqual(['agent:1', 'agent:2', 'agent:2']);
  },
);

test.concurrent(
  'with every GPU taken a Deployment goes in place, and no pod is ever made',
  async ({ cluster }) => {
    const limits = { 'nvidia.com/gpu': '1' };
    const pool = cluster.namespace;
    const taints = [{ key: 'pool', value: pool, effect: 'NoSchedule' }];
    await cluster.addNode({ name: pool, labels: { pool }, taints, capacity: limits });
    const podSpec = { nodeSelector: { pool }, tolerations: taints };
    const web = await cluster.deploy(
      deployment({ replicas: 1, podSpec, app: { resources: { limits } } }),
    );
    const made = new Set<string | undefined>();
    await cluster.watch('pods', (pod) => pod && made.add(pod.metadata.uid));
    await (
      await web.rollout({ images: { app: 'web:2' } }, { strategy: 'InPlaceOnly' })
    ).reaches('Succeeded');
    await web.keptPromises();
    expect(made.size).toBe(1);
  },
);

test.concurrent(
  'a pod on a node that was tainted later is updated, and the set handed back',
  async ({ cluster }) => {
    const pool = poolOf(cluster);
    await Promise.all(['1', '2'].map((node) => pool.join(node)));
    const agent = await pool.deploy();
    const before = await agent.identities();
    await cluster.kubectl('taint', 'node', pool.name('1'), 'reserved=yes:NoSchedule');
    // The controller counts again only when the set changes.
    await vi.waitUntil(async () => {
      await agent.patch({ metadata: { annotations: { touched: randomUUID() } } });
      return (await agent.get<DaemonSet>()).status?.numberMisscheduled;
    }, 60_000);
    expect(await (await agent.rollout(image)).reaches('Succeeded')).toMatchObject({
      inPlace: 2,
      held: false,
    });
    expect(await cluster.kubectl('rollout', 'status', agent.ref)).toContain('successfully');
    expect(await agent.identities()).toEqual(before);
    await agent.keptPromisesSoFar();
  },
);

test.concurrent(
  'a guarded DaemonSet follows its nodes, at rest and at a pause',
  async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const pool = poolOf(cluster);
    await Promise.all(['1', '2', '3', '4'].map((node) => pool.join(node)));
    const agent = await pool.deploy(
      annotated({ steps: [1, 'pause'], order: { first: [pool.name('1')] } }),
    );
    await guardedAs(cluster, agent);
    const runsOn = (nodes: string) =>
      agent.until(
        ({ pods }) =>
          pods
            .map(({ spec }) => spec.nodeName?.at(-1))
            .sort()
            .join('') === nodes,
      );
    await cluster.kubectl('label', 'node', pool.name('4'), 'pool-');
    await runsOn('123');

    await setImage(cluster, agent, 'agent:2');
    const run = await startedFor(agent, worker);
    await run.reaches('Waiting');
    await cluster.kubectl('label', 'node', pool.name('3'), 'pool-');
    await pool.join('5');
    await runsOn('125');
    // The new node is beyond the step, so its pod gets the last good template.
    await agent.until(({ pods }) => pods.every(isReady));
    expect(await run.reaches(({ total }) => total === 3)).toMatchObject({ updated: 1 });
    await agent.mark();
    await run.advance();
    await run.reaches('Succeeded');
    expect(agent.restartedPods()).toEqual(['2', '5'].map(pool.name));
    await agent.keptPromises({ managed: true });
  },
);
