import { vi } from 'vitest';
import type { ResourceQuota } from '../../../core/planner/quota.js';
import {
  type Cluster,
  daemonSet,
  deployment,
  expect,
  path,
  pod,
  statefulSet,
  test,
} from '../../harness/index.js';
import { newEnv, rolling } from '../kinds/changes.js';
import { planOf, templatePatch } from './asking.js';

const cpu = (amount: string) => ({ resources: { requests: { cpu: amount } } });
const raiseCpu = (amount: string) =>
  templatePatch({ containers: [{ name: 'app', ...cpu(amount) }] });

/** Creates or changes the quota, and waits until its controller has counted. */
async function setQuota(cluster: Cluster, hard: Record<string, string>) {
  const quotas = await cluster.watch<ResourceQuota>('resourcequotas');
  const quota = {
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: 'team' },
    spec: { hard },
  };
  await cluster.kube.patch(path('resourcequotas', cluster.namespace, 'team'), quota, {
    as: 'apply',
  });
  const status = () => quotas.values()[0]?.status;
  await cluster.until(() =>
    Object.entries(hard).every(
      ([key, to]) => status()?.hard?.[key] === to && status()?.used?.[key],
    ),
  );
}

test.concurrent(
  'a change that takes a DaemonSet off its nodes needs consent',
  async ({ cluster }) => {
    const agent = await cluster.deploy(daemonSet());
    const before = await agent.identities();
    const change = templatePatch({ nodeSelector: { 'kubernetes.io/hostname': 'n1' } });
    const warning =
      'With the new nodeSelector, Kubernetes removes the pod from 2 of 3 nodes at once, whatever the steps and the budget: n2, n3.';
    const plan = await planOf(cluster, agent, { change });
    expect(plan.warnings).toContain(warning);
    expect(plan.refused).toContain('allowRemoval');
    const refused = await (await agent.rollout(change, { steps: [1, 'pause'] })).reaches('Refused');
    expect(refused.message).toContain(warning);
    expect(await agent.identities()).toEqual(before);

    const allowed = await (
      await agent.rollout(change, { allowRemoval: true })
    ).reaches('Succeeded');
    expect(allowed).toMatchObject({
      total: 1,
      updated: 1,
      notes: expect.arrayContaining([warning]),
    });
  },
);

test.concurrent('a DaemonSet that asks for no gap is warned of one', async ({ cluster }) => {
  const agent = await cluster.deploy(
    daemonSet({ spec: { updateStrategy: rolling(1, 0).strategy } }),
  );
  const change = { images: { app: 'agent:2' } };
  const gap = expect.stringContaining('each node is without a ready pod for a while');
  expect((await planOf(cluster, agent, { change })).warnings).toContainEqual(gap);
  expect((await (await agent.rollout(change)).reaches('Succeeded')).notes).toContainEqual(gap);
});

test.concurrent('a change that a quota has no room for is refused', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2, app: cpu('500m') }));
  await setQuota(cluster, { 'requests.cpu': '1' });
  const { generation } = (await cache.get()).metadata;
  for (const strategy of ['InPlaceIfPossible', 'Recreate'] as const) {
    const { message } = await (
      await cache.rollout(raiseCpu('800m'), { strategy })
    ).reaches('Refused');
    expect(message).toMatch(/ResourceQuota team limits requests.cpu to 1, .* would need 1.3/);
  }
  expect((await cache.get()).metadata.generation).toBe(generation);
  await (await cache.rollout(newEnv())).reaches('Succeeded');
  await cache.keptPromises();
});

test.concurrent.for([
  ['resized', 'InPlaceIfPossible', 'exceeded quota'],
  ['evicted', 'Recreate', 'ResourceQuota team limits requests.cpu'],
] as const)(
  'no pod is %s once the quota has been lowered during the rollout',
  async ([, strategy, reason], { cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2, app: cpu('500m') }));
    const options = { strategy, steps: ['pause'], timeout: '4s' };
    const rollout = await cache.rollout(raiseCpu('800m'), options);
    await rollout.reaches('Waiting');
    await setQuota(cluster, { 'requests.cpu': '1' });
    // Admission learns of the quota from a watch of its own.
    const trial = () =>
      cluster.kube.create(path('pods', cluster.namespace), pod({ app: cpu('1') }), {
        query: { dryRun: 'All' },
      });
    await vi.waitFor(() => expect(trial()).rejects.toThrow('exceeded quota'), 30_000);
    await rollout.advance();
    expect((await rollout.reaches('Stalled')).message).toContain(reason);
    expect(cache.restartedPods()).toEqual([]);
  },
);

test.concurrent.for([
  ['StatefulSet', statefulSet],
  ['Deployment', deployment],
] as const)("a %s's missing pod is explained by its controller", async ([, build], { cluster }) => {
  const app = await cluster.deploy(build({ name: 'app', replicas: 2 }));
  const options = { steps: ['pause'], maxUnavailable: 1 };
  const rollout = await app.rollout({ images: { app: 'app:2' } }, options);
  await rollout.reaches('Waiting');
  await setQuota(cluster, { pods: '2' });
  await app.scale(3);
  await rollout.advance();
  const { message } = await rollout.reaches(({ message }) => message.includes('exceeded quota'));
  expect(message).toMatch(/its controller says|cannot be created/);
});

async function stickInTerminating(cluster: Cluster, app, name: string) {
  const at = path('pods', cluster.namespace, name);
  await cluster.kube.patch(at, { metadata: { finalizers: ['example.com/never'] } });
  cluster.afterwards(() => cluster.kube.patch(at, { metadata: { finalizers: null } }));
  await app.deletePod(name);
  await app.until(({ pods }) => pods.some((p) => p.metadata.deletionGracePeriodSeconds === 0));
}

test.concurrent(
  "a Deployment's pod that was stuck terminating fails nothing",
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ replicas: 2, spec: rolling(1, 1) }));
    const { name } = (await web.identities())[0]!;
    await stickInTerminating(cluster, web, name);
    const rollout = await web.rollout({ images: { app: 'web:2' } }, { onFailure: 'Rollback' });
    const { notes, updated } = await rollout.reaches('Succeeded');
    expect(updated).toBe(2);
    expect(notes).toContainEqual(expect.stringContaining(`${name} is terminating`));
  },
);

test.concurrent(
  "a StatefulSet's pod that was stuck terminating starts no rollback",
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ policy: 'Parallel' }));
    await stickInTerminating(cluster, cache, 'cache-1');
    const change = { images: { app: 'cache:2' } };
    const first = await cache.rollout(change, { onFailure: 'Rollback', timeout: '1s' });
    expect((await first.reaches('Stalled')).message).toContain(
      'cache-1 has been terminating since before the rollout',
    );
    await first.abort();
    await first.reaches('RolledBack');

    const options = { onFailure: 'Rollback', timeout: '8s', maxUnavailable: 2 } as const;
    const { pods } = await (await cache.rollout(change, options)).reaches('Succeeded');
    expect(pods.map(({ state }) => state)).toEqual(['Updated', 'Skipped', 'Updated']);
    expect(pods[1]?.why).toContain('was terminating before the rollout began');
  },
);

/** Denies this namespace's new pods unless the expression holds, and waits until that is in force. */
async function requireOfPods(cluster: Cluster, expression: string) {
  const name = cluster.namespace;
  const policies = '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic';
  const resourceRules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] },
  ];
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': name } };
  const specs = {
    ies: { matchConstraints: { resourceRules, namespaceSelector }, validations: [{ expression }] },
    ybindings: { policyName: name, validationActions: ['Deny'] },
  };
  for (const [ending, spec] of Object.entries(specs)) {
    await cluster.kube.create(policies + ending, { metadata: { name }, spec });
    cluster.afterwards(() => cluster.kube.delete(`${policies}${ending}/${name}`));
  }
  const bare = () => cluster.kube.create(path('pods', name), pod(), { query: { dryRun: 'All' } });
  await vi.waitFor(() => expect(bare()).rejects.toThrow('denied'), 30_000);
}

test.concurrent('the trial pod is what the controller would submit', async ({ cluster }) => {
  await requireOfPods(cluster, 'has(object.metadata.ownerReferences)');
  const dotted = `${'a'.repeat(49)}.b`;
  const workloads = await Promise.all([
    cluster.deploy(statefulSet({ replicas: 1 })),
    cluster.deploy(daemonSet()),
    cluster.deploy(deployment({ name: dotted, image: 'web:1', replicas: 1 })),
  ]);
  for (const workload of workloads) {
    const { refused, warnings } = await planOf(cluster, workload, { change: newEnv() });
    expect(refused).toBeUndefined();
    expect(warnings).not.toContainEqual(expect.stringContaining('admission'));
  }
});

test.concurrent(
  'a policy that rejects every new pod allows only a change in place',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    await requireOfPods(cluster, 'false');
    const { message } = await (await cache.rollout(newEnv())).reaches('Refused');
    expect(message).toContain('would reject a pod');
    await (await cache.rollout({ images: { app: 'cache:2' } })).reaches('Succeeded');
    await cache.keptPromises();
  },
);
