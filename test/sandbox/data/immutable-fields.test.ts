import { describe } from 'vitest';
import { stringify } from 'yaml';
import type { Claim, KubeObject, StatefulSet } from '../../../core/objects/objects.js';
import { writesOf } from '../cli/stayput.js';
import { type Cluster, expect, path, statefulSet, test } from '../../harness/index.js';
import { killAfterWrites } from '../kinds/killing-proxy.js';
import { ask, plan } from './changes.js';
import { lose, pinOf } from './pin-state.js';

const parallel = { patch: { spec: { podManagementPolicy: 'Parallel' } } };
const deleting = {
  persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' },
};
const withClaims = () => statefulSet({ replicas: 2, claims: ['data'], spec: deleting });

function claimTemplates(storage: string, more: object = {}, name = 'data') {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } }, ...more };
  return { volumeClaimTemplates: [{ metadata: { name }, spec }] };
}

function snapshots(cluster: Cluster) {
  const query = { labelSelector: 'stayput.dev/snapshot' };
  return cluster.kube.list<KubeObject>(path('controllerrevisions', cluster.namespace), query);
}

describe.concurrent('a change of immutable fields', () => {
  test('restarts nothing and keeps pins, with the worker killed after each write', async ({
    cluster,
  }) => {
    const [cache, { worker, writes, arm }] = await Promise.all([
      cluster.deploy(withClaims()),
      killAfterWrites(
        cluster,
        /(controllerrevisions(?=\?)|statefulsets(?=\?|\/cache$))(?!.*dryRun)/,
      ),
    ]);
    await ask(cluster, 'pin', cache, { policy: 'Required' });
    const [pods, claims] = await Promise.all([cache.identities(), cache.claims()]);
    const change = { patch: { spec: { ...parallel.patch.spec, ...claimTemplates('2Gi') } } };
    const planned = await plan(cluster, cache, { change });
    expect(planned.diff.map(({ to }) => to)).toEqual(['Parallel', '2Gi']);
    expect(planned.warnings.join()).toContain('replaced around its running pods');

    arm();
    const { message } = await (await cache.rollout(change, {}, { worker })).reaches('Succeeded');
    expect(message).toContain('podManagementPolicy Parallel');
    expect(writes).toEqual([
      'POST controllerrevisions',
      'DELETE statefulsets',
      'POST statefulsets',
    ]);
    expect((await cache.get<StatefulSet>()).spec).toMatchObject(change.patch.spec);
    expect(await cache.identities()).toEqual(pods);
    const stored = await cluster.watch<Claim>('persistentvolumeclaims');
    await cluster.until(() => stored.values().every((c) => c.status?.capacity?.storage === '2Gi'));
    expect(await cache.claims()).toEqual(claims.map((c) => ({ ...c, size: '2Gi' })));
    expect(await snapshots(cluster)).toEqual([]);
    await cache.keptPromises({ disruptions: 0 });
    expect(pinOf(await lose(cache, 'cache-1'))).toBe(pods[1].node);
  });

  test('loses nothing if terminated between the two writes: release restores it', async ({
    cluster,
  }) => {
    const [cache, { worker, arm }, sets] = await Promise.all([
      cluster.deploy(withClaims()),
      killAfterWrites(cluster, /(statefulsets)\/cache(?!.*dryRun)/),
      cluster.watch('statefulsets'),
    ]);
    const [pods, claims] = await Promise.all([cache.identities(), cache.claims()]);
    arm();
    const rollout = await cache.rollout(parallel, {}, { worker });
    await cluster.until(() => sets.items.size === 0);
    await rollout.terminate();
    expect(await snapshots(cluster)).toHaveLength(1);

    await (await cache.start('release')).reaches('Succeeded');
    await cache.ready();
    expect([await cache.identities(), await cache.claims()]).toEqual([pods, claims]);
    expect(await snapshots(cluster)).toEqual([]);
  });

  test('keeps a scale-up that comes after the snapshot, and is not cancelled half way', async ({
    cluster,
  }) => {
    const [cache, { worker, writes, arm }, revisions] = await Promise.all([
      cluster.deploy(withClaims()),
      killAfterWrites(cluster, /(controllerrevisions)\?/),
      cluster.watch('controllerrevisions'),
    ]);
    arm();
    const rollout = await cache.rollout(parallel, {}, { worker });
    await cluster.until(() => revisions.items.size === 2);
    await cache.scale(3);
    await rollout.cancel();
    await rollout.result();
    expect(writes.length).toBeGreaterThan(1);
    expect((await cache.get<StatefulSet>()).spec).toMatchObject({
      replicas: 3,
      podManagementPolicy: 'Parallel',
    });
    await cache.ready();
    expect(await snapshots(cluster)).toEqual([]);
    await cache.keptPromises({ disruptions: 0 });
  });

  test('goes with a new image, and leaves the fields to whoever applied them', async ({
    cluster,
  }) => {
    const apply = (manifest: object) =>
      cluster.run(
        'kubectl',
        ['-n', cluster.namespace, 'apply', '--server-side', '--field-manager=helm', '-f', '-'],
        { stdin: stringify(manifest) },
      );
    await apply(statefulSet({ replicas: 2 }));
    const cache = await cluster.workload('StatefulSet', 'cache');
    const next = { replicas: 2, policy: 'Parallel', image: 'cache:2' } as const;
    const rollout = await cache.rollout({ manifest: statefulSet(next) });
    expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 2 });
    await cache.keptPromises();
    expect(await apply(statefulSet({ ...next, replicas: 3 }))).toMatchObject({ code: 0 });
  });

  test('goes on from a parked rollout, and restarts no pod twice', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const first = await cache.rollout({ images: { app: 'cache:2' } }, { steps: [1, 'pause'] });
    await cache.until(
      ({ workload }) => (workload as StatefulSet).spec.updateStrategy?.rollingUpdate?.partition,
    );
    await first.supersede();
    await first.reaches('Superseded');
    const pods = await cache.identities();
    await (await cache.rollout(parallel)).reaches('Succeeded');
    expect(await cache.identities()).toEqual(pods);
    await cache.keptPromises();
  });

  test('says which claims their class will not let grow', async ({ cluster }) => {
    const name = cluster.namespace;
    await cluster.kube.create(path('storageclasses'), { metadata: { name }, provisioner: 'a.b/c' });
    cluster.afterwards(() => cluster.kube.delete(path('storageclasses', undefined, name)));
    const fixed = (size: string) => claimTemplates(size, { storageClassName: name });
    const cache = await cluster.deploy(statefulSet({ replicas: 1, spec: fixed('1Gi') }));
    const rollout = await cache.rollout({ patch: { spec: fixed('2Gi') } });
    expect((await rollout.reaches('Succeeded')).notes.join()).toContain(
      'data-cache-0 will not grow',
    );
    expect((await cache.get<StatefulSet>()).spec).toMatchObject(fixed('2Gi'));
    expect(await cache.claims()).toMatchObject([{ size: '1Gi' }]);
  });

  test('is refused by name, with nothing written, unless it is growth', async ({ cluster }) => {
    const cache = await cluster.deploy(withClaims());
    const refusalOf = async (spec: object) =>
      (await (await cache.rollout({ patch: { spec } })).reaches('Refused')).message;
    expect(await refusalOf(claimTemplates('500Mi'))).toMatch(/storage\] cannot shrink/);
    expect(await refusalOf(claimTemplates('2Gi', { storageClassName: 'x' }))).toMatch(
      /\[data\].spec.storageClassName/,
    );
    expect(await refusalOf({ serviceName: 'other' })).toContain('spec.serviceName');

    const updateStrategy = { rollingUpdate: { partition: 1 } };
    await cache.patch({ spec: { updateStrategy, template: { metadata: { labels: { v: '2' } } } } });
    await cache.until(({ pods }) => pods.some(({ metadata }) => metadata.labels?.v));
    expect(await refusalOf(parallel.patch.spec)).toMatch(/podManagementPolicy.*cache-0/);
    expect(writesOf(cluster).filter(({ resource }) => !resource.includes('reviews'))).toEqual([]);
  });
});
