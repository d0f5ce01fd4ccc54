import { Watch } from '../../../kube/watch.js';
import { expect, path, test } from '../../harness/index.js';

test('a watch outlasts a restart of the API server, and misses nothing', async ({ cluster }) => {
  const { kube, namespace } = cluster;
  const at = path('configmaps', namespace);
  const create = (name: string) =>
    kube.create(at, { metadata: { name, labels: { watched: 'yes' } } });
  await create('before');
  let firstError: Error | undefined;
  const watch = new Watch(kube, at, {
    query: { labelSelector: 'watched' },
    onChange: () => cluster.changes.notify(),
    onState: (error) => {
      if (!watch.live) firstError ??= error;
      cluster.changes.notify();
    },
  });
  cluster.afterwards(() => watch.stop());
  await watch.ready;

  await cluster.restart('api-server');
  expect(firstError?.message).toContain(`Cannot reach Kubernetes at ${kube.connection.server}`);
  await kube.delete(path('configmaps', namespace, 'before'));
  await create('after');
  await cluster.until(
    () => watch.live && watch.values().some(({ metadata }) => metadata.name === 'after'),
  );
  expect(watch.items.size).toBe(1);
});
