import { describe } from 'vitest';
import { DENIAL } from '../../../admission/policies.js';
import type { Claim, StatefulSet } from '../../../core/objects/objects.js';
import { type Cluster, type Workload, expect, statefulSet, test } from '../../harness/index.js';
import { startRelayedWorker } from '../../harness/relayed-worker.js';
import { kubectlIn } from '../kinds/appliers.js';
import { delayStatus } from '../rollout/webhook.js';
import { shows } from '../steering/objects.js';
import { editorIn, userWith } from '../steering/users.js';
import { HELMS, releaseOf } from './helm-user.js';
import { addPolicy, annotated, deployManaged, guardedAs, verdictsOn } from './managing.js';

const REJECTED = 'updates to statefulset spec for fields other than';

function cacheWith({
  size = '1Gi',
  storageClassName = undefined as string | undefined,
  ...options
}) {
  const manifest = statefulSet({ claims: ['data'], ...options });
  const [{ spec }] = manifest.spec.volumeClaimTemplates!;
  Object.assign(spec, { storageClassName, resources: { requests: { storage: size } } });
  return manifest;
}

const BEFORE = cacheWith({ annotations: { 'checksum/config': 'a' } });
const AFTER = cacheWith({ size: '2Gi', image: 'cache:2', annotations: { 'checksum/config': 'b' } });

const sizesOf = async (cache: Workload) => (await cache.claims()).map(({ size }) => size);
const volumesOf = async (cache: Workload) => (await cache.claims()).map(({ volume }) => volume);

async function installed(cluster: Cluster, program: 'helm' | 'helm3') {
  await addPolicy(cluster, { restartAnnotations: ['checksum/config'] });
  const user = await editorIn(cluster);
  const release = await releaseOf(cluster, user, program);
  expect(await release.upgrade([BEFORE])).toMatchObject({ code: 0 });
  const cache = await cluster.workload('StatefulSet', 'cache');
  await guardedAs(cluster, cache);
  const present = () => Promise.all([cache.identities(), volumesOf(cache)]);
  const before = await present();
  const upgrade = async () => {
    const { code, stderr } = await release.upgrade([AFTER], '--wait');
    // Helm 3 looks every two seconds, and fails if that is in the moment without a StatefulSet.
    if (program === 'helm3' && stderr.includes('statefulsets.apps "cache" not found')) {
      expect(await user.stayput('wait', 'sts/cache')).toMatchObject({ code: 0 });
    } else expect(code, stderr).toBe(0);
  };
  return {
    user,
    release,
    cache,
    upgrade,
    isSame: async () => expect(await present()).toEqual(before),
  };
}

async function deployed(cluster: Cluster, rollout = {}, options = {}) {
  await cluster.startWorker();
  const manifestOf = (more: object) => cacheWith({ ...annotated(rollout), ...options, ...more });
  const apply = (more: object, ...flags: string[]) =>
    cluster.run('kubectl', ['-n', cluster.namespace, 'apply', '-f-', ...flags], {
      stdin: JSON.stringify(manifestOf(more)),
    });
  expect(await apply({})).toMatchObject({ code: 0 });
  const cache = await cluster.workload('StatefulSet', 'cache');
  await guardedAs(cluster, cache, 'spec' in options ? 'OnDelete' : 'InForce');
  return { cache, apply, manifestOf };
}

describe.concurrent.for(HELMS)('with Helm $version and the role edit', ({ program }) => {
  test('volume, config and image change at once, as previewed, and roll back', async ({
    cluster,
  }) => {
    await cluster.startWorker();
    const { user, release, cache, isSame, upgrade } = await installed(cluster, program);
    const plan = await release.plan([AFTER]);
    expect(plan.refused).toBeUndefined();
    expect(plan.pods.map(({ method }: { method: string }) => method)).toEqual(
      Array(3).fill('InPlace'),
    );
    expect(plan.diff).toContainEqual(expect.objectContaining({ from: '1Gi', to: '2Gi' }));
    expect(plan.unseen.join()).toContain('the nodes');
    expect(await sizesOf(cache)).toEqual(['1Gi', '1Gi', '1Gi']);

    await upgrade();
    expect(await cache.images()).toEqual(Array(3).fill('cache:2'));
    expect(await user.stayput('wait', '--release', 'app')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Its volumes have grown: data to 2Gi'),
    });
    expect(await sizesOf(cache)).toEqual(['2Gi', '2Gi', '2Gi']);
    expect(cache.disruptions()).toEqual({ 'cache-0': 1, 'cache-1': 1, 'cache-2': 1 });
    await isSame();
    await cache.keptPromises({ managed: true });

    await cache.mark();
    expect(await release.preview([BEFORE])).toContain('stays at 2Gi');
    const rolledBack = await release.helm('rollback', 'app', '--wait');
    expect(rolledBack.code, rolledBack.stderr).toBe(0);
    expect(rolledBack.stderr).toContain('The claim template data stays at 2Gi');
    expect(await cache.images()).toEqual(Array(3).fill('cache:1'));
    expect(await sizesOf(cache)).toEqual(['2Gi', '2Gi', '2Gi']);
    await isSame();
    await cache.keptPromises({ managed: true });
  });

  test('the same with a worker killed at each step of the replacement', async ({ cluster }) => {
    const writes: string[] = [];
    let restarted = Promise.resolve();
    const worker = await startRelayedWorker(
      cluster,
      {
        onAnswer({ method = '', url = '' }, { statusCode }) {
          const isWrite = method !== 'GET' && !url.includes('dryRun') && statusCode! < 300;
          if (!isWrite || !url.includes('/statefulsets')) return false;
          // The third write removes the finalizer, and Helm 3 cannot wait for a missing object.
          const count = writes.push(method);
          if (count > 4 || (count === 3 && program === 'helm3')) return false;
          restarted = restarted.then(() => worker.restart()).catch(() => undefined);
          return true;
        },
      },
      [],
    );
    const { user, release, cache, isSame, upgrade } = await installed(cluster, program);
    await upgrade();
    expect(writes.slice(0, 4)).toEqual(['PATCH', 'DELETE', 'PATCH', 'POST']);
    expect(await cache.images()).toEqual(Array(3).fill('cache:2'));
    expect(await user.stayput('wait', 'sts/cache')).toMatchObject({ code: 0 });
    expect(await sizesOf(cache)).toEqual(['2Gi', '2Gi', '2Gi']);
    await cache.keptPromises({ managed: true });

    const rolledBack = await release.helm('rollback', 'app', '--wait');
    expect(rolledBack.code, rolledBack.stderr).toBe(0);
    expect(await cache.images()).toEqual(Array(3).fill('cache:1'));
    await isSame();
  });

  test('without the webhook, Kubernetes rejects it, as previewed', async ({ cluster }) => {
    await cluster.startWorker();
    await cluster.without('webhook');
    const { release, cache, isSame } = await installed(cluster, program);
    const { uid, generation, annotations } = (await cache.get()).metadata;
    const plan = await release.plan([AFTER]);
    expect(plan.refused).toContain(REJECTED);
    expect(plan.warnings.join()).toContain('webhook did not take');
    expect(await release.upgrade([AFTER], '--wait')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(REJECTED),
    });
    expect((await cache.get()).metadata).toMatchObject({ uid, generation, annotations });
    expect(await sizesOf(cache)).toEqual(['1Gi', '1Gi', '1Gi']);
    expect(cache.updatedPods()).toEqual([]);
    await isSame();
  });
});

describe.concurrent('a managed StatefulSet', () => {
  test.for(['--server-side=false', '--server-side'])(
    'gets a size and a podManagementPolicy from kubectl apply %s, with no pod restarted',
    async (flag, { cluster }) => {
      await cluster.startWorker();
      const { apply } = kubectlIn(cluster, flag);
      await apply(cacheWith(annotated()));
      const cache = await cluster.workload('StatefulSet', 'cache');
      await guardedAs(cluster, cache);
      const changed = cacheWith({ ...annotated(), size: '2Gi', policy: 'Parallel' });
      const growth = await cluster.nodes.hold('grow', '2Gi');
      await apply(changed);
      await shows(cluster, cache, ({ message }) => /data-cache-0.* to grow/.test(message));
      const waiting = cluster.stayput(['wait', 'sts/cache', '--via', 'kubernetes']);
      await waiting.prints('to grow');
      // A GitOps tool goes on applying the manifest.
      await apply(changed);
      await growth.release();
      expect(await waiting).toMatchObject({ code: 0 });
      expect(await sizesOf(cache)).toEqual(['2Gi', '2Gi', '2Gi']);

      const { metadata, spec } = await cache.get<StatefulSet>();
      expect(spec.podManagementPolicy).toBe('Parallel');
      expect(spec.volumeClaimTemplates?.[0].spec?.resources?.requests?.storage).toBe('2Gi');
      expect(metadata.annotations).not.toHaveProperty(['stayput.dev/wanted']);
      expect(metadata.finalizers).toBeUndefined();
      expect(cache.updatedPods()).toEqual([]);
      expect(await verdictsOn(cache)).toEqual([true, true]);
      await apply({ ...changed, spec: { ...changed.spec, replicas: 4 } });
      await cache.ready();
      expect((await cache.get()).metadata.uid).toBe(metadata.uid);
      expect(await sizesOf(cache)).toEqual(Array(4).fill('2Gi'));
    },
  );

  test('stalls while a volume does not grow, and goes on when it does', async ({ cluster }) => {
    const { cache, apply } = await deployed(cluster, { timeout: '5s' });
    const growth = await cluster.nodes.hold('grow', '2Gi');
    await apply({ size: '2Gi' });
    const { status } = await shows(cluster, cache, 'Stalled');
    expect(status.message).toMatch(/waited 5s for data-cache-0.* to grow/);
    await growth.release();
    await shows(cluster, cache, ({ message }) => message.includes('Its volumes have grown'));
    expect(cache.updatedPods()).toEqual([]);
  });

  test('keeps its canary, and its current revision, through the replacement', async ({
    cluster,
  }) => {
    const { cache, apply } = await deployed(cluster, { steps: [1, 'pause'] });
    const { status: before } = await cache.get<StatefulSet>();
    await apply({ size: '2Gi', image: 'cache:2' });
    await shows(cluster, cache, 'Waiting');
    expect((await cache.get<StatefulSet>()).status?.currentRevision).toBe(before?.currentRevision);
    expect(await verdictsOn(cache)).toEqual([false, false]);
    await cache.deletePod('cache-0');
    await cache.until(({ pods }) => pods.length === 3 && !pods[0].metadata.deletionTimestamp);
    await apply({ size: '3Gi', image: 'cache:2' });
    await cluster.until(await grownTo(cluster, '3Gi'));
    await shows(cluster, cache, 'Waiting');
    expect(await cache.images()).toEqual(['cache:1', 'cache:1', 'cache:2']);
  });

  test('keeps its current revision although a status of the controller arrives late', async ({
    cluster,
  }) => {
    const { cache, apply } = await deployed(cluster, { steps: [1, 'pause'] });
    const { metadata, status: before } = await cache.get<StatefulSet>();
    const sets = await cluster.watch<StatefulSet>('statefulsets');
    await delayStatus(cluster, cache, 1000);
    await apply({ size: '2Gi', image: 'cache:2' });
    // While the new object's first status is on its way, the controller gets a reason for a second.
    await cluster.until(() => sets.values().some((set) => set.metadata.uid !== metadata.uid));
    await cluster.nodes.makeUnready('cache-0', { lasting: true });
    await cluster.until(() => sets.values()[0]?.status?.readyReplicas === 2);
    await cluster.nodes.makeReady('cache-0');
    await shows(cluster, cache, 'Waiting');
    expect((await cache.get<StatefulSet>()).status?.currentRevision).toBe(before?.currentRevision);
  });

  test('on OnDelete gets them too', async ({ cluster }) => {
    const spec = { updateStrategy: { type: 'OnDelete' } };
    const { cache, apply } = await deployed(cluster, {}, { spec });
    const identities = await cache.identities();
    expect(await apply({ size: '2Gi', image: 'cache:2' })).toMatchObject({ code: 0 });
    await shows(cluster, cache, ({ message }) => message.includes('Its volumes have grown'));
    expect(await cache.images()).toEqual(Array(3).fill('cache:2'));
    expect(await cache.identities()).toEqual(identities);
  });

  test('is still refused what cannot be applied, and told why', async ({ cluster }) => {
    const storageClassName = `fixed-${cluster.namespace}`;
    const stdin = JSON.stringify({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name: storageClassName },
      provisioner: 'example.com/disks',
    });
    await cluster.run('kubectl', ['create', '-f-'], { stdin });
    const { cache, apply } = await deployed(cluster, {}, { storageClassName });
    const before = await cache.get();
    const refusals: [object, string][] = [
      [{ size: '2Gi' }, 'will not grow'],
      [{ storageClassName: 'other' }, 'storageClassName'],
      [{ claims: ['data', 'more'] }, 'more'],
      [{ policy: 'Parallel', spec: { serviceName: 'other' } }, REJECTED],
    ];
    for (const [change, why] of refusals) {
      const { code, stderr } = await apply({ image: 'cache:2', ...change });
      expect(code).toBe(1);
      expect(stderr).toContain(REJECTED);
      expect(stderr).toContain(why);
    }
    expect(await cache.get()).toEqual(before);
  });

  test('is not replaced for someone who could not do that by hand', async ({ cluster }) => {
    const { cache, manifestOf } = await deployed(cluster);
    await cluster.kubectl('create', 'role', 'patcher', '--verb=get,patch', '--resource=sts');
    const patcher = await userWith(cluster, 'patcher', ['--role=patcher']);
    await patcher.comesToMay('patch', 'sts');
    const before = await cache.get();
    const larger = JSON.stringify(manifestOf({ size: '2Gi' }));
    expect((await patcher.kubectl(['apply', '-f-'], larger)).stderr).toContain(REJECTED);
    const forged = ['annotate', 'sts/cache', 'stayput.dev/wanted={"sizes":{"data":"9Gi"}}'];
    expect((await patcher.kubectl(forged)).stderr).toContain('you need the rights to delete');
    expect(await cache.get()).toEqual(before);
  });
});

test.concurrent('a StatefulSet that is not managed is rejected as ever', async ({ cluster }) => {
  await cluster.startWorker();
  const release = await releaseOf(cluster, await editorIn(cluster));
  await release.upgrade([BEFORE]);
  expect(await release.plan([AFTER])).toMatchObject({
    refused: expect.stringContaining(REJECTED),
    warnings: [expect.stringContaining('Once it is managed')],
  });
  expect((await release.upgrade([AFTER])).stderr).toContain(REJECTED);
});

async function grownTo(cluster: Cluster, size: string) {
  const claims = await cluster.watch<Claim>('persistentvolumeclaims');
  return () => claims.values().every(({ status }) => status?.capacity?.storage === size);
}

test.concurrent(
  'wait --release does not miss a StatefulSet that is being replaced',
  async ({ cluster }) => {
    let killed: Promise<void> | undefined;
    const worker = await startRelayedWorker(
      cluster,
      {
        onRequest({ method, url = '' }) {
          if (killed || method !== 'POST' || !/statefulsets(?!.*dryRun)/.test(url)) return false;
          killed = worker.kill();
          cluster.changes.notify();
          return true;
        },
      },
      [],
    );
    const { user, release, cache } = await installed(cluster, 'helm');
    expect(await release.upgrade([AFTER])).toMatchObject({ code: 0 });
    await cluster.until(() => killed !== undefined);
    await killed;
    const waiting = user.stayput('wait', '--release', 'app');
    expect(await cluster.kubectl('get', 'sts', '-o=name')).toBe('');
    await worker.start();
    expect(await waiting).toMatchObject({ code: 0 });
    expect(await cache.images()).toEqual(Array(3).fill('cache:2'));
  },
);

// A controller retries a deletion that the guard has denied, and may not have seen its workload go.
test.concurrent.for([
  ['StatefulSet', 'statefulset-controller'],
  ['DaemonSet', 'daemon-set-controller'],
] as const)(
  "the guard keeps a %s's pods while they are orphans",
  async ([kind, account], { cluster }) => {
    await cluster.startWorker();
    const workload = await deployManaged(cluster, kind);
    const [{ metadata }] = await workload.pods();
    await cluster.kubectl('delete', workload.ref, '--cascade=orphan');
    const as = `--as=system:serviceaccount:kube-system:${account}`;
    await expect(cluster.kubectl('delete', 'pod', metadata.name, as)).rejects.toThrow(DENIAL);
  },
);
