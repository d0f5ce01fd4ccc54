import { container, expect, test } from '../../harness/index.js';
import { deployManaged, startedFor } from './managing.js';

const MARK = 'STAKATER_CACHE_CONFIG_CONFIGMAP';

test("Reloader's marks restart each reader in place, after its files are fresh, and keep the tag", async ({
  cluster,
}) => {
  const worker = await cluster.startWorker();
  const volumeMounts = [{ name: 'config', mountPath: '/config' }];
  const cache = await deployManaged(
    cluster,
    'StatefulSet',
    { restartInPlace: true, maxUnavailable: 2 },
    {
      replicas: 2,
      app: { volumeMounts },
      containers: [container('proxy', 'proxy:1', { volumeMounts }), container('log', 'log:1')],
      podSpec: { volumes: [{ name: 'config', configMap: { name: 'cache-config' } }] },
    },
  );
  const identities = await cache.identities();
  /** By pod and template: when it was annotated, and when it was patched. */
  const writes = new Map<string, { refreshed?: number; patched?: number }>();
  await cluster.watch('pods', (pod) => {
    const record = JSON.parse(pod?.metadata.annotations?.['stayput.dev/update'] ?? '{}');
    const key = `${pod?.metadata.name} ${record.refreshed?.for ?? record.runs}`;
    if (record.refreshed) writes.set(key, { refreshed: record.refreshed.at });
    else if (record.containers) {
      writes.set(key, { ...writes.get(key), patched: record.containers.app.at });
    }
  });

  for (const hash of ['one', 'two', 'three']) {
    await cache.mark();
    await cluster.kubectl('set', 'env', cache.ref, '-c=app', `${MARK}=${hash}`);
    await cache.ready();
    const run = await startedFor(cache, worker);
    expect(await run.reaches('Succeeded')).toMatchObject({ inPlace: 2, recreated: 0 });
    const started = cache.journal().filter(({ type }) => type === 'started');
    expect(started.map(({ container }) => container).sort()).toEqual([
      'app',
      'app',
      'proxy',
      'proxy',
    ]);
    for (const image of await cache.images('proxy')) expect(image).toMatch(/^proxy:1(@|$)/);
    await cache.keptPromises({ managed: true, maxUnavailable: 2, reloadVariables: [MARK] });
  }
  expect(await cache.identities()).toEqual(identities);
  expect(writes.size).toBe(6);
  for (const { refreshed, patched } of writes.values()) {
    expect(patched! - refreshed!).toBeGreaterThanOrEqual(2000);
  }
});
