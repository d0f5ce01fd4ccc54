import { describe, inject } from 'vitest';
import type { Pod } from '../../core/objects/objects.js';
import { type Sandbox, startSandbox } from '../../sandbox/index.js';
import { OLDEST_KUBERNETES_VERSION } from '../../sandbox/programs/catalog.js';
import { newEnv, ofApp, plan } from '../sandbox/data/changes.js';
import { Cluster } from '../harness/cluster.js';
import {
  type Workload,
  daemonSet,
  deployment,
  expect,
  path,
  sidecar,
  statefulSet,
  test as base,
} from '../harness/index.js';
import {
  KINDS,
  annotated,
  eventOf,
  guardedAs,
  manifestOf,
  setImage,
  startedFor,
} from '../sandbox/managed/managing.js';

/** Any version before 1.34 can be tried in place of the oldest. */
const VERSION = process.env.STAYPUT_TEST_OLD_KUBERNETES ?? OLDEST_KUBERNETES_VERSION;
const MINOR = Number(VERSION.split('.')[1]);

const test = base.extend<{ second: Sandbox; old: Cluster }>({
  second: [
    // eslint-disable-next-line no-empty-pattern -- Vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      const sandbox = await startSandbox({
        kubernetesVersion: VERSION,
        temporal: inject('sandbox').temporalAddress,
        taskQueue: `old-${process.pid}`,
        nodes: 2,
        worker: ['--no-watch'],
      });
      await use(sandbox);
      await sandbox.stop();
    },
    { scope: 'file' },
  ],
  old: async ({ second, task }, use) => {
    const old = await Cluster.open({ ...second, restartUrl: '' });
    await use(old);
    if (task.result?.state === 'fail') console.error(await old.postMortem());
    await old.close();
  },
});

/** Rolls a change out as `plan` says it would go, and resolves with the plan's reason. */
async function rollOut(cluster: Cluster, workload: Workload, change: object, method: string) {
  await workload.mark();
  const before = await workload.identities();
  const planned = await plan(cluster, workload, { change });
  const { pods } = await (await workload.rollout(change)).reaches('Succeeded');
  for (const each of [planned.pods, pods]) {
    expect(each.map((pod) => pod.method)).toEqual(before.map(() => method));
  }
  const kept = (await workload.identities()).filter(({ uid }) => before.some((b) => b.uid === uid));
  expect(kept).toEqual(method === 'InPlace' ? before : []);
  await workload.keptPromises();
  return planned.pods[0].why;
}

describe.concurrent(`on Kubernetes ${VERSION}`, () => {
  test('a managed workload is guarded, or is told why not', async ({ old }) => {
    const worker = await old.startWorker();
    const manage = async (kind: (typeof KINDS)[number]) => {
      const workload = await old.deploy(manifestOf(kind, annotated({ maxUnavailable: 1 })));
      if (MINOR < 30) {
        return void (await eventOf(old, 'NotGuarded', 'needs Kubernetes 1.30 or later'));
      }
      await guardedAs(old, workload);
      const identities = await workload.identities();
      await setImage(old, workload, 'app:2');
      await (await startedFor(workload, worker)).reaches('Succeeded');
      await workload.keptPromises({ managed: true });
      expect(await workload.identities()).toEqual(identities);
    };
    await Promise.all(KINDS.map(manage));
  });

  test.for([
    ['StatefulSet', statefulSet({ replicas: 2, spec: { ordinals: { start: 5 } } })],
    ['DaemonSet', daemonSet()],
    [
      'Deployment',
      deployment({ replicas: 2, spec: { strategy: { rollingUpdate: { maxUnavailable: 1 } } } }),
    ],
  ] as const)('a %s rolls out in place and by recreation', async ([, manifest], { old }) => {
    expect(await old.kube.get('/version')).toMatchObject({ gitVersion: `v${VERSION}` });
    const workload = await old.deploy(manifest);
    await rollOut(old, workload, { images: { app: 'app:2' } }, 'InPlace');
    await rollOut(old, workload, newEnv(), 'Recreate');
  });

  test('a CPU change is recreated where the server cannot resize', async ({ old }) => {
    const cpu = (amount: string) => ({ resources: { requests: { cpu: amount } } });
    const cache = await old.deploy(statefulSet({ replicas: 2, app: cpu('100m') }));
    const [method, why] =
      MINOR < 33
        ? ['Recreate', `cpu of app: Kubernetes 1.${MINOR} has no resize subresource`]
        : ['InPlace', 'cpu of app'];
    expect(await rollOut(old, cache, ofApp(cpu('200m')), method)).toBe(why);
  });

  test('a lower memory limit is recreated', async ({ old }) => {
    const memory = (amount: string) => ({ resources: { limits: { memory: amount } } });
    const cache = await old.deploy(statefulSet({ replicas: 1, app: memory('2Gi') }));
    const why = await rollOut(old, cache, ofApp(memory('1Gi')), 'Recreate');
    expect(why).toContain(`memory of app: Kubernetes 1.${MINOR}`);
  });

  test("a native sidecar's image is recreated where the kubelet would ignore it", async ({
    old,
  }) => {
    const initContainers = [sidecar('proxy', 'proxy:1')];
    const cache = await old.deploy(statefulSet({ replicas: 1, initContainers }));
    await rollOut(
      old,
      cache,
      { images: { proxy: 'proxy:2' } },
      MINOR < 32 ? 'Recreate' : 'InPlace',
    );
  });

  test.skipIf(MINOR >= 33)('plan names a field that the server drops', async ({ old }) => {
    const cache = await old.deploy(statefulSet({ replicas: 1 }));
    const resizePolicy = [{ resourceName: 'cpu', restartPolicy: 'RestartContainer' }];
    const { warnings } = await plan(old, cache, { change: ofApp({ resizePolicy }) });
    expect(warnings.join()).toContain('drops spec.template.spec.containers[app].resizePolicy');
  });

  test('a crashing image is rolled back', async ({ old }) => {
    const cache = await old.deploy(statefulSet({ replicas: 2 }));
    const change = { images: { app: 'cache:2-crash' } };
    await (await cache.rollout(change, { onFailure: 'Rollback' })).reaches('RolledBack');
    expect(await cache.images()).toEqual(['cache:1', 'cache:1']);
    expect(cache.restartedPods()).not.toContain('cache-0');
  });

  test('the webhook keeps its matchConditions, and pins a recreated pod', async ({ old }) => {
    const at = path('mutatingwebhookconfigurations', undefined, 'stayput-pins');
    expect(await old.kube.get(at)).toMatchObject({
      webhooks: [
        { matchConditions: [{}] },
        { matchConditions: [{}, {}, {}, {}] },
        { matchConditions: [{}] },
      ],
    });
    const cache = await old.deploy(statefulSet({ replicas: 1 }));
    const [{ node }] = await cache.identities();
    await (await cache.rollout(newEnv(), { pin: 'Required' })).reaches('Succeeded');
    expect(await cache.pods()).toMatchObject([
      { metadata: { annotations: { 'stayput.dev/pinned-to': node } }, spec: { nodeName: node } },
    ]);
  });
});

test('on kubelet 1.35, a pod with only a startup probe is held until that probe has run', async ({
  cluster,
}) => {
  const name = cluster.namespace;
  const taints = [{ key: name, effect: 'NoSchedule' }];
  await cluster.addNode({ name, taints, knobs: { kubeletVersion: 'v1.35.0' } });
  const cache = await cluster.deploy(
    statefulSet({
      ...{ replicas: 2, probe: false },
      app: { startupProbe: { tcpSocket: { port: 80 }, periodSeconds: 1 } },
      podSpec: {
        nodeSelector: { 'kubernetes.io/hostname': name },
        tolerations: [{ key: name, operator: 'Exists' }],
      },
    }),
  );
  const change = { images: { app: 'cache:2' } };
  expect((await plan(cluster, cache, { change })).warnings.join()).toMatch(
    /startupProbe \(app\).* 3s/,
  );

  const starting = await cluster.nodes.hold('ready', 'cache:2');
  const rollout = await cache.rollout(change);
  const failsProbe = ({ status }: Pod) =>
    status?.containerStatuses?.some(({ restartCount, ready }) => restartCount === 1 && !ready);
  await cache.until(({ pods }) => pods.some(failsProbe));
  expect(await cache.images()).toEqual(['cache:1', 'cache:2']);
  await starting.release();
  await rollout.reaches('Succeeded');
  await cache.keptPromises();
});
