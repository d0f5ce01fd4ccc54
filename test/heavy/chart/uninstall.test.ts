import { describe } from 'vitest';
import { type Cluster, expect, path, test } from '../../harness/index.js';
import { deployManaged, setImage, startedFor } from '../../sandbox/managed/managing.js';
import { runJob } from './jobs.js';
import { Release } from './release.js';

/** The chart, its worker, and a guarded StatefulSet that waits at a canary of one. */
async function atCanary(cluster: Cluster) {
  const values = { namespaces: [cluster.namespace], replicas: 0 };
  const release = await Release.install(cluster, values);
  const worker = await release.startWorker();
  const cache = await deployManaged(
    cluster,
    'StatefulSet',
    { steps: [1, 'pause'] },
    { replicas: 2 },
  );
  await setImage(cluster, cache, 'app:2');
  const run = await startedFor(cache, release);
  await run.reaches('Waiting');
  const hasGuard = async () => {
    const name = `${release.installation}.guard-pods`;
    return !!(await cluster.kube.find(path('validatingadmissionpolicies', undefined, name)));
  };
  return { values, release, worker, cache, run, hasGuard };
}

describe.concurrent('the guard stays', () => {
  test('through helm uninstall while a rollout is unfinished or rolled back, until it is forced', async ({
    cluster,
  }) => {
    const { values, release, worker, cache, run, hasGuard } = await atCanary(cluster);
    await expect(release.uninstall()).rejects.toThrow('cache has a rollout that is not finished');
    expect(await hasGuard()).toBe(true);
    expect(await cache.images()).toEqual(['app:1', 'app:2']);
    // Helm has marked the release as uninstalling, and upgrades it only after a rollback.
    await release.helm(['rollback', release.name, '1']);
    await release.upgrade({ ...values, logLevel: 'debug' });

    await run.abort();
    await run.reaches('RolledBack');
    const force = ['uninstall', '--force', `--guard-name=${release.installation}`];
    const refusal = await release.uninstall().catch((error: Error) => error.message);
    expect(refusal).toContain('cache still has the template that was rolled back');
    expect(refusal).toContain(`stayput ${force.join(' ')}`);
    expect(await hasGuard()).toBe(true);
    expect(await cache.images()).toEqual(['app:1', 'app:1']);

    expect(await cluster.stayput(force, { namespace: false })).toMatchObject({ code: 0 });
    worker.kill('SIGKILL');
    await release.uninstall();
    await cache.ready();
    expect(await cache.images()).toEqual(['app:2', 'app:2']);
  });

  test('through an upgrade that would leave a guarded workload behind, and a hook applied by kubectl', async ({
    cluster,
  }) => {
    const { values, release, cache, run, hasGuard } = await atCanary(cluster);
    for (const change of [
      { guard: { enabled: false } },
      { watch: false },
      { namespaces: ['default'] },
    ]) {
      await expect(release.upgrade({ ...values, ...change })).rejects.toThrow(
        `${cluster.namespace}/statefulset-cache`,
      );
    }

    // helm template prints the hooks too, and kubectl apply makes ordinary objects of them.
    const hooks = await release.applyHooks();
    for (const job of hooks.filter(({ kind }) => kind === 'Job')) await runJob(cluster, job);
    expect(await hasGuard()).toBe(true);
    expect(await cache.images()).toEqual(['app:1', 'app:2']);

    await run.advance();
    await run.reaches('Succeeded');
    const uninstall = ['uninstall', `--guard-name=${release.installation}`];
    expect(await cluster.stayput(uninstall, { namespace: false })).toMatchObject({ code: 0 });
    await release.upgrade({ ...values, guard: { enabled: false } });
  });
});
