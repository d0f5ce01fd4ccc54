import { describe } from 'vitest';
import type { Pod } from '../../../core/objects/objects.js';
import { hasReadyCondition, isLeaving } from '../../../core/objects/pod.js';
import { type Cluster, test } from '../../harness/index.js';
import { PATIENTLY, managedMembers } from '../data/managed-members.js';

/** Three members, each on a node of its own, and two nodes to spare. */
async function onOwnNodes(cluster: Cluster, options: object = {}) {
  const { namespace: pool } = cluster;
  const taints = [{ key: 'pool', value: pool, effect: 'NoSchedule' }];
  await Promise.all(
    [1, 2, 3, 4, 5].map((n) => cluster.addNode({ name: `${pool}-${n}`, labels: { pool }, taints })),
  );
  const apart = { topologyKey: 'kubernetes.io/hostname', labelSelector: {} };
  const podSpec = {
    nodeSelector: { pool },
    tolerations: [{ key: 'pool', value: pool }],
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } },
  };
  const members = await managedMembers(cluster, { options, workload: { podSpec } });
  const before = await members.cache.identities();
  const nodes = before.map(({ node }) => node!);
  const drain = (node: string, ...flags: string[]) =>
    cluster.run('kubectl', ['drain', node, '--ignore-daemonsets', ...flags]);
  return { ...members, before, nodes, drain };
}

describe.concurrent('kubectl drain', () => {
  test('of two nodes at once never takes two members, nor the leader as it leads', async ({
    cluster,
    expect,
  }) => {
    const { cache, system, pods, nodes, drain } = await onOwnNodes(cluster);
    const serves = (pod: Pod) => hasReadyCondition(pod) && !isLeaving(pod);
    const seen = { fewest: 3, leaderLeft: false };
    pods.listen(() => {
      const serving = pods
        .values()
        .filter(serves)
        .map(({ metadata }) => metadata.name);
      seen.fewest = Math.min(seen.fewest, serving.length);
      seen.leaderLeft ||= !serving.includes(system.leaders[0]!);
    });
    const ready = await cluster.nodes.hold('ready', 'cache:1');
    const drains = nodes.slice(0, 2).map((node) => drain(node));
    const [first] = await ready.reached();
    await drains[first === 'cache-0' ? 1 : 0]!.prints(`waits for ${first}, which`);
    await ready.release();
    expect(await Promise.all(drains)).toMatchObject([{ code: 0 }, { code: 0 }]);
    await cache.ready();
    expect(seen).toEqual({ fewest: 2, leaderLeft: false });
    expect((await cache.identities()).filter(({ node }) => nodes.includes(node!))).toHaveLength(1);
  });

  test('with --dry-run=server ends, and moves nothing', async ({ cluster, expect }) => {
    const { cache, system, before, nodes, drain, workflow } = await onOwnNodes(cluster);
    expect(await drain(nodes[0]!, '--dry-run=server')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('The eviction of cache-0 would wait for it to hand over'),
    });
    expect(await cache.identities()).toEqual(before);
    expect(system.calls).toEqual([]);
    await expect(workflow().describe()).rejects.toThrow('not found');
  });

  test('ends although the workers are killed in the hand-over', async ({ cluster, expect }) => {
    const { worker, system, nodes, drain } = await onOwnNodes(cluster);
    system.hanging.add('/lead');
    const draining = drain(nodes[0]!);
    await Promise.all([
      cluster.until(() => system.calls.length > 0),
      draining.prints('The eviction of cache-0 waits'),
    ]);
    await worker.kill();
    expect(await draining).toMatchObject({ code: 0 });
    expect(system.leaders).toEqual(['cache-0']);
  });
});

describe.concurrent('a leader', () => {
  test.for([
    ['cordon'],
    ['taint', 'node', 'ToBeDeletedByClusterAutoscaler=1:NoSchedule'],
    ['taint', 'node', 'karpenter.sh/disrupted:NoSchedule'],
  ])('hands over to a node that stays at %j', async (words, { cluster, expect }) => {
    const { cache, system, before, nodes, workflow } = await onOwnNodes(cluster);
    for (const node of [nodes[1]!, nodes[0]!]) {
      await cluster.kubectl(...words.slice(0, 2), node, ...words.slice(2));
    }
    await cluster.until(() => system.calls.length > 0);
    await expect
      .poll(async () => (await workflow().describe()).status.name, PATIENTLY)
      .toBe('COMPLETED');
    expect(system.calls).toEqual(['cache-2 /lead']);
    expect(await cache.identities()).toEqual(before);
  });
});
