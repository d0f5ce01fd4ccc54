import type { Node } from '../../../core/objects/objects.js';
import { annotationsFor, expect, path, statefulSet, test } from '../../harness/index.js';

test('a new node is served, can die, and takes its pods with it when deleted', async ({
  cluster,
}) => {
  await cluster.addNode({ name: 'extra', labels: { pool: 'extra' } });
  const node = path('nodes', undefined, 'extra');
  const cache = await cluster.deploy(
    statefulSet({ replicas: 1, podSpec: { nodeSelector: { pool: 'extra' } } }),
  );
  await cluster.kube.patch(node, { metadata: { annotations: annotationsFor({ dead: true }) } });
  await cache.until(({ pods }) =>
    pods[0]?.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'False'),
  );
  await expect
    .poll(async () => (await cluster.kube.get<Node>(node)).spec?.taints, { timeout: 30_000 })
    .toHaveLength(2);
  await cluster.kube.delete(node);
  expect(await cluster.journal.sees({ type: 'gone' })).toMatchObject({ pod: 'cache-0' });
});

test('the nodes and workflows outlast restarts of the API server and Temporal', async ({
  cluster,
}) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const run = await cluster.start('rollout', cluster.namespace, {}, 'nobody-polls-this');
  await Promise.all([cluster.restart('api-server'), cluster.restart('temporal')]);
  await cache.scale(2);
  await cache.ready();
  expect((await run.handle.describe()).status.name).toBe('RUNNING');
});
