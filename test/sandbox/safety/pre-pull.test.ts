import { sweepPrePulls } from '../../../activities/pre-pull/clean-up.js';
import { KEYS } from '../../../core/api/keys.js';
import { pullPod } from '../../../core/nodes/pre-pull.js';
import type { Pod } from '../../../core/objects/objects.js';
import { type Cluster, daemonSet, expect, path, statefulSet, test } from '../../harness/index.js';

const next = { images: { app: 'cache:2' } };

function pullers(cluster: Cluster): Promise<Pod[]> {
  return cluster.kube.list(path('pods', cluster.namespace), { labelSelector: KEYS.prePull });
}

test.concurrent('images are pulled on every node before any write', async ({ cluster }) => {
  await cluster.grant('createPods');
  await cluster.create('serviceaccounts', { metadata: { name: 'agent' } });
  const podSpec = {
    serviceAccountName: 'agent',
    imagePullSecrets: [{ name: 'registry' }],
    tolerations: [{ key: 'dedicated', operator: 'Exists' }],
  };
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const agent = await cluster.deploy(daemonSet({ podSpec, app: { securityContext } }));
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  const namespace = path('namespaces', undefined, cluster.namespace);
  await cluster.kube.patch(namespace, { metadata: { labels } });
  const pull = await cluster.nodes.hold('pull', 'agent:2');
  const rollout = await agent.rollout(
    { images: { app: 'agent:2' } },
    { prePull: true, skip: ['n2'] },
  );
  await pull.reached(2);

  const pods = await pullers(cluster);
  expect(pods.map(({ spec }) => spec.nodeName).sort()).toEqual(['n1', 'n3']);
  expect(pods[0]?.spec).toMatchObject({
    ...podSpec,
    tolerations: expect.arrayContaining(podSpec.tolerations),
  });
  expect((await agent.get()).metadata.generation).toBe(1);
  expect(await agent.pods()).toHaveLength(3);

  await pull.release();
  await rollout.reaches('Succeeded');
  expect(await pullers(cluster)).toEqual([]);
  expect(agent.restartedPods().sort()).toEqual(['n1', 'n3']);
});

test.concurrent('a mistyped tag costs no downtime, and can be tried again', async ({ cluster }) => {
  await cluster.grant('createPods');
  const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
  const rollout = await cache.rollout({ images: { app: 'cache:2-missing' } }, { prePull: true });
  expect((await rollout.reaches('Stalled')).message).toMatch(
    /node n\d cannot pull cache:2-missing/,
  );
  expect(cache.updatedPods()).toEqual([]);
  expect((await cache.get()).metadata.generation).toBe(1);
  expect(await pullers(cluster)).toEqual([]);
  await cluster.nodes.makePullable('cache:2-missing');
  await rollout.advance();
  await rollout.reaches('Succeeded');
  await cache.keptPromises();
});

test.concurrent('a pull that hangs fails at the deadline', async ({ cluster }) => {
  await cluster.grant('createPods');
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const options = { prePull: true, timeout: '1s', onFailure: 'Rollback' } as const;
  const rollout = await cache.rollout({ images: { app: 'cache:2-slow' } }, options);
  expect((await rollout.reaches('RolledBack')).message).toContain('has not pulled cache:2-slow');
  expect((await cache.get()).metadata.generation).toBe(1);
  expect(await pullers(cluster)).toEqual([]);
});

for (const ending of ['abort', 'cancel', 'supersede', 'terminate'] as const) {
  test.concurrent(`${ending} during a pre-pull leaves no pod behind`, async ({ cluster }) => {
    await cluster.grant('createPods');
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const pull = await cluster.nodes.hold('pull', 'cache:2');
    const rollout = await cache.rollout(next, { prePull: true });
    const [pod] = await pull.reached();
    await rollout[ending]();
    if (ending === 'terminate') await cluster.journal.sees({ pod, type: 'gone' });
    else {
      const { message } = await rollout.reaches(
        ending === 'supersede' ? 'Superseded' : 'RolledBack',
      );
      expect(message).toMatch(
        ending === 'supersede' ? /^superseded; nothing was changed$/ : /^nothing was changed \(/,
      );
    }
    expect(await pullers(cluster)).toEqual([]);
    expect((await cache.get()).metadata.generation).toBe(1);
  });
}

test.concurrent('pods that a dead worker left are swept', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const workload = await cache.get();
  const { template } = workload.spec;
  const order = { target: cache.target, template, images: ['cache:0'], skip: [], timeoutMs: 1000 };
  const leave = () => cluster.create('pods', { ...pullPod(order, workload, 'n1') });

  await leave();
  await (await cache.rollout(next)).reaches('Succeeded');
  expect(await pullers(cluster)).toEqual([]);

  await leave();
  await (await cache.start('release')).result();
  expect(await pullers(cluster)).toEqual([]);

  await leave();
  const policy = { namespaces: [cluster.namespace], allowExec: false };
  const runtime = { kube: cluster.kube, policy };
  await sweepPrePulls(runtime, Date.parse(workload.metadata.creationTimestamp));
  expect(await pullers(cluster)).toHaveLength(1);
  await sweepPrePulls(runtime, Date.now() + 60_000);
  expect(await pullers(cluster)).toEqual([]);
});
