import { ofApp, ofTemplate, plan } from '../data/changes.js';
import { expect, statefulSet, test } from '../../harness/index.js';
import { Release } from '../../heavy/chart/release.js';
import { newImage } from './changes.js';

const cpu = (amount: string) => ofApp({ resources: { requests: { cpu: amount } } });

test.concurrent(
  'CPU is resized beside a memory limit that is no whole byte',
  async ({ cluster }) => {
    const resources = { requests: { cpu: '100m' }, limits: { memory: '1.2Gi' } };
    const cache = await cluster.deploy(statefulSet({ replicas: 1, app: { resources } }));
    const rollout = await cache.rollout(cpu('200m'), { timeout: '20s' });
    expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 1 });
    expect(cache.restartedPods()).toEqual([]);
  },
);

test.concurrent(
  "under the chart's default rights, a resize keeps what a LimitRange gave the pod",
  async ({ cluster }) => {
    const limits = [{ type: 'Container', default: { cpu: '1', memory: '1Gi' } }];
    await cluster.kube.create(`/api/v1/namespaces/${cluster.namespace}/limitranges`, {
      metadata: { name: 'defaults' },
      spec: { limits },
    });
    const app = { resources: { requests: { cpu: '100m' } } };
    const cache = await cluster.deploy(statefulSet({ replicas: 1, app }));
    const worker = await Release.install(cluster, { namespaces: [cluster.namespace] });
    await worker.startWorker();
    const rollout = await cache.rollout(cpu('200m'), {}, { worker });
    expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 1 });
    expect((await cache.pods())[0].spec.containers[0].resources).toEqual({
      requests: { cpu: '200m', memory: '1Gi' },
      limits: { cpu: '1', memory: '1Gi' },
    });
    expect(cache.restartedPods()).toEqual([]);
  },
);

test.concurrent(
  'one exit after an earlier update in place is no crash loop',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1, knobs: { backOff: 2000 } }));
    await (await cache.rollout(newImage)).reaches('Succeeded');
    const ready = await cluster.nodes.hold('ready', 'cache:3');
    const rollout = await cache.rollout({ images: { app: 'cache:3' } }, { onFailure: 'Rollback' });
    await ready.reached();
    await cluster.nodes.crash('cache-0');
    await cache.until(
      ({ pods }) =>
        pods[0]?.status?.containerStatuses?.[0]?.state?.waiting?.reason === 'CrashLoopBackOff',
    );
    await ready.release();
    await rollout.reaches('Succeeded');
  },
);

test.concurrent('one failed pull does not fail the rollout', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1, knobs: { backOff: 1500 } }));
  const image = 'cache:2-missing';
  const rollout = await cache.rollout({ images: { app: image } }, { onFailure: 'Rollback' });
  await cache.until(
    ({ pods }) =>
      pods[0]?.status?.containerStatuses?.[0]?.state?.waiting?.reason === 'ImagePullBackOff',
  );
  await cluster.nodes.makePullable(image);
  await rollout.reaches('Succeeded');
});

test.concurrent(
  'a checksum recreates a pod whose init container alone mounts config, or else is warned of',
  async ({ cluster }) => {
    const volumeMounts = [{ name: 'config', mountPath: '/config' }];
    const cache = await cluster.deploy(
      statefulSet({
        replicas: 1,
        initContainers: [{ name: 'render', image: 'render:1', volumeMounts }],
        podSpec: { volumes: [{ name: 'config', configMap: { name: 'broker' } }] },
      }),
    );
    const change = ofTemplate({ metadata: { annotations: { 'checksum/config': '2' } } });
    const options = { restartAnnotations: ['checksum/*'], restartInPlace: true };
    const skipping = await plan(cluster, cache, { change, ...options, skipInit: ['render'] });
    expect(skipping.pods).toMatchObject([{ method: 'InPlace' }]);
    expect(skipping.warnings.join()).toContain('init container render reads ConfigMap broker');
    const unaided = await plan(cluster, cache, { change });
    expect(unaided.hints.join()).toContain('skipInit: [render]');

    const { pods } = await (await cache.rollout(change, options)).reaches('Succeeded');
    const why = 'annotation checksum/config, and only init container render reads ConfigMap broker';
    expect(pods).toMatchObject([{ method: 'Recreate', why }]);
  },
);

test.concurrent(
  "plan says that another controller's gate protects nothing",
  async ({ cluster }) => {
    const readinessGates = [{ conditionType: 'example.com/load-balancer' }];
    const manifest = statefulSet({ replicas: 1, podSpec: { readinessGates } });
    const cache = await cluster.deploy(manifest, { ready: false });
    await cache.until(({ pods }) => pods.length === 1);
    const warningsFor = async (change) => (await plan(cluster, cache, { change })).warnings.join();
    expect(await warningsFor(newImage)).toMatch(
      /example.com\/load-balancer stays True.*Set minReady/,
    );
    expect(await warningsFor(ofApp({ args: ['new'] }))).not.toContain('stays True');
  },
);
