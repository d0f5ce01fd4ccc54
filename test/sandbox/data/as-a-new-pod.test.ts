import { describe } from 'vitest';
import type { Container, Pod } from '../../../core/objects/objects.js';
import {
  type Cluster,
  type Workload,
  container,
  daemonSet,
  deployment,
  expect,
  path,
  statefulSet,
  test,
} from '../../harness/index.js';
import { startRelayedWorker } from '../../harness/relayed-worker.js';
import { mutateNewPods } from '../rollout/webhook.js';
import { ofApp, ofTemplate, plan } from './changes.js';

const sized = (cpu: string, memory: string) => ({
  resources: { requests: { cpu, memory }, limits: { memory } },
});

async function resourcesOf(workload: Workload) {
  return (await workload.pods()).map(({ spec }) => spec.containers[0].resources);
}

/** Gives every new pod this much memory, as a VerticalPodAutoscaler's webhook does. */
function recommend(cluster: Cluster, memory: () => string) {
  return mutateNewPods(cluster, ({ spec }: Pod) => [
    {
      op: 'add',
      path: '/spec/containers/0/resources',
      value: sized(spec.containers[0].resources?.requests?.cpu ?? '1m', memory()).resources,
    },
  ]);
}

describe.concurrent('CPU and memory that someone else has set', () => {
  test('stay through a change of another amount, and through its rollback', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1, app: sized('100m', '512Mi') }));
    const containers = [{ name: 'app', resources: { limits: { memory: '6Gi' } } }];
    const resize = path('pods', cluster.namespace, 'cache-0', 'resize');
    await cluster.kube.patch(resize, { spec: { containers } }, { as: 'strategic' });
    const withCpu = (cpu: string) => [
      { requests: { cpu, memory: '512Mi' }, limits: { memory: '6Gi' } },
    ];

    const rollout = await cache.rollout(ofApp(sized('200m', '512Mi')), { steps: [1, 'pause'] });
    await rollout.reaches('Waiting');
    expect(await resourcesOf(cache)).toEqual(withCpu('200m'));
    await rollout.abort();
    await rollout.reaches('RolledBack');
    expect(await resourcesOf(cache)).toEqual(withCpu('100m'));
    expect(cache.restartedPods()).toEqual([]);
  });

  test("do not shrink under an autoscaler, with the chart's default rights", async ({
    cluster,
  }) => {
    let memory = '4Gi';
    await recommend(cluster, () => memory);
    const cache = await cluster.deploy(statefulSet({ replicas: 2, app: sized('100m', '256Mi') }));
    await (await cache.rollout(ofApp(sized('100m', '384Mi')))).reaches('Succeeded');
    expect(await resourcesOf(cache)).toEqual(Array(2).fill(sized('100m', '4Gi').resources));

    memory = '5Gi';
    await (await cache.rollout(ofApp(sized('200m', '384Mi')))).reaches('Succeeded');
    expect(await resourcesOf(cache)).toEqual(Array(2).fill(sized('200m', '5Gi').resources));
    expect(cache.restartedPods()).toEqual([]);
  });

  test('make a new pod necessary for a worker that may make no dry run', async ({ cluster }) => {
    await recommend(cluster, () => '4Gi');
    const [cache, worker] = await Promise.all([
      cluster.deploy(statefulSet({ replicas: 1, app: sized('100m', '256Mi') })),
      startRelayedWorker(cluster, {
        onRequest({ method, url = '' }, response) {
          if (method !== 'POST' || !url.includes('/pods?')) return false;
          const message = 'pods is forbidden: User "worker" cannot create resource "pods"';
          response.writeHead(403).end(JSON.stringify({ message }));
          return true;
        },
      }),
    ]);
    const cpuOnly = await cache.rollout(ofApp(sized('200m', '256Mi')), {}, { worker });
    expect(await cpuOnly.reaches('Succeeded')).toMatchObject({ inPlace: 1 });
    expect(await resourcesOf(cache)).toEqual([sized('200m', '4Gi').resources]);

    const rollout = await cache.rollout(ofApp(sized('200m', '384Mi')), {}, { worker });
    expect((await rollout.reaches('Succeeded')).pods).toMatchObject([
      { method: 'Recreate', why: expect.stringMatching(/memory of app.*no dry run/) },
    ]);
    expect(await resourcesOf(cache)).toEqual([sized('200m', '4Gi').resources]);
  });
});

describe.concurrent('an injector', () => {
  /** Besides what `given` returns, it adds to each pod what no other pod has. */
  function inject(cluster: Cluster, given: () => Partial<Container> & { init?: string }) {
    return mutateNewPods(cluster, ({ metadata }: Pod) => {
      const { init, env = [], ...fields } = given();
      const unique = `id-${crypto.randomUUID()}`;
      const proxy = container('proxy', 'proxy:1', {
        ...fields,
        env: [
          { name: 'POD', value: metadata.name },
          { name: 'OWNER', value: metadata.ownerReferences?.[0]?.name },
          { name: 'ID', value: unique },
          ...env,
        ],
        volumeMounts: [{ name: unique, mountPath: '/run/proxy' }],
      });
      const initContainers = init ? [{ name: 'routes', image: init }] : [];
      return [
        { op: 'add', path: '/spec/containers/-', value: proxy },
        { op: 'add', path: '/spec/initContainers', value: initContainers },
        { op: 'add', path: '/spec/volumes/-', value: { name: unique, emptyDir: {} } },
      ];
    });
  }
  const restartInPlace = { restartInPlace: true, maxUnavailable: 3 };

  test('has its new proxy put in place by a restart', async ({ cluster }) => {
    let image = 'proxy:1';
    await inject(cluster, () => ({ image }));
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    image = 'proxy:2';
    const rollout = await cache.rollout({ restart: true }, restartInPlace);
    expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 2 });
    expect(await cache.images('proxy')).toEqual(['proxy:2', 'proxy:2']);
    await cache.keptPromises();
  });

  test('has pods recreated for its new env or init container', async ({ cluster }) => {
    let given: Partial<Container> & { init: string } = { init: 'routes:1' };
    await inject(cluster, () => given);
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const change = { images: { app: 'cache:2' } };
    given = { init: 'routes:2' };
    const { pods, hints } = await plan(cluster, cache, { change });
    expect(pods[0].why).toMatch(/image of init container routes.*admission/);
    expect(hints.join()).toContain('skipInit: [routes]');

    given = { init: 'routes:1', env: [{ name: 'TRUST', value: 'new root' }] };
    await cache.deletePod('cache-0');
    await cache.ready();
    expect((await (await cache.rollout(change)).reaches('Succeeded')).pods).toMatchObject([
      { name: 'cache-0', method: 'InPlace' },
      {
        name: 'cache-1',
        method: 'Recreate',
        why: expect.stringMatching(/env of proxy.*admission/),
      },
    ]);
    await cache.keptPromises();
  });

  for (const build of [statefulSet, daemonSet, deployment]) {
    test(`that has not changed keeps a ${build.name}'s pods, twice`, async ({ cluster }) => {
      await inject(cluster, () => ({ init: 'routes:1' }));
      const workload = await cluster.deploy(build({ image: 'app:1', claims: ['data'] } as object));
      const before = await workload.identities();
      for (const app of ['app:2', 'app:3']) {
        await (await workload.rollout({ images: { app } }, restartInPlace)).reaches('Succeeded');
      }
      expect(await workload.identities()).toEqual(before);
    });
  }
});

test.concurrent(
  'a checksum recreates a pod whose container may keep old config in an emptyDir',
  async ({ cluster }) => {
    const volumes = [
      { name: 'defaults', configMap: { name: 'cache' } },
      { name: 'etc', emptyDir: {} },
    ];
    const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
    const manifest = statefulSet({ replicas: 1, app: { volumeMounts }, podSpec: { volumes } });
    const cache = await cluster.deploy(manifest);
    const checksum = (sum: string) => ofTemplate({ metadata: { annotations: { checksum: sum } } });
    const options = { restartAnnotations: ['checksum'], restartInPlace: true };
    const { hints } = await plan(cluster, cache, { change: checksum('2'), ...options });

    const rollout = await cache.rollout(checksum('2'), options);
    expect((await rollout.reaches('Succeeded')).pods).toMatchObject([
      { method: 'Recreate', why: expect.stringContaining('emptyDir etc') },
    ]);
    expect(hints).toEqual([expect.stringMatching(/^keepEmptyDirs: \[app\]/)]);
    const named = await cache.rollout(checksum('3'), { ...options, keepEmptyDirs: ['app'] });
    expect(await named.reaches('Succeeded')).toMatchObject({ inPlace: 1 });
  },
);
