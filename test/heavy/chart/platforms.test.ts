import { describe } from 'vitest';
import type { KubeObject, Role } from '../../../core/objects/objects.js';
import { type Cluster, expect, path, statefulSet, test } from '../../harness/index.js';
import { annotated, guardedAs, setImage, startedFor } from '../../sandbox/managed/managing.js';
import { Release } from './release.js';
import { temporalPodOf } from './temporal-pod.js';
import { REGISTRY, enforceUsualPolicies } from './usual-policies.js';

interface Configuration extends KubeObject {
  webhooks: { namespaceSelector: { matchExpressions?: object[] } }[];
}

/** As AKS's admissions enforcer does, under its own field manager, unless the webhook opts out. */
async function enforceAsAks({ kube }: Cluster, name: string): Promise<void> {
  const at = path('mutatingwebhookconfigurations', undefined, name);
  const configuration = await kube.get<Configuration>(at);
  const { labels, annotations } = configuration.metadata;
  if ({ ...labels, ...annotations }['admissions.enforcer/disabled'] === 'true') return;
  for (const { namespaceSelector } of configuration.webhooks) {
    (namespaceSelector.matchExpressions ??= []).push(
      { key: 'control-plane', operator: 'NotIn', values: ['true'] },
      { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] },
    );
  }
  await kube.request('PUT', at, configuration, { query: { fieldManager: 'admissionsenforcer' } });
}

describe.concurrent('the chart', () => {
  test("upgrades with Helm 4 beside AKS's admissions enforcer", async ({ cluster }) => {
    const values = { namespaces: [cluster.namespace], replicas: 0 };
    const release = await Release.install(cluster, values);
    await enforceAsAks(cluster, `${release.name}-pins`);
    await expect(release.upgrade({ ...values, logLevel: 'debug' })).resolves.toBeUndefined();
  });

  test("passes Kyverno's usual policies, and so do the guard's probe and pre-pull", async ({
    cluster,
  }) => {
    const image = `${REGISTRY}/app:1`;
    // The namespace is about to enforce the restricted Pod Security Standard too.
    const securityContext = {
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    };
    const manifest = statefulSet({
      replicas: 1,
      image,
      app: { securityContext },
      ...annotated({ prePull: true }),
    });
    const cache = await cluster.deploy(manifest);
    await enforceUsualPolicies(cluster);
    const values = {
      namespaces: [cluster.namespace],
      replicas: 1,
      rights: { createPods: true },
      podLabels: { team: 'platform' },
      image: { repository: `${REGISTRY}/stayput` },
    };
    const own = { address: '', server: { image: `${REGISTRY}/temporal:1.7.0` } };
    const release = await Release.install(cluster, { ...values, temporal: own });
    await cluster.workload('StatefulSet', `${release.name}-temporal`);
    await cluster.workload('Deployment', release.name);
    await release.upgrade(values);

    const worker = await release.startWorker();
    await guardedAs(cluster, cache);
    await setImage(cluster, cache, `${REGISTRY}/app:2`);
    await (await startedFor(cache, release)).reaches('Succeeded');
    worker.kill('SIGKILL');
    const jobs = await release.uninstall();
    expect(jobs.map(({ code }) => code)).toEqual([0, 0]);
    const left = await cluster.kube.list<Role>(path('roles', cluster.namespace));
    expect(left.filter(({ metadata }) => metadata.name.startsWith('stayput'))).toEqual([]);
  });

  test('restarts nothing at a second sync by Argo CD, and its certificates work', async ({
    cluster,
  }) => {
    const values = { namespaces: [cluster.namespace], replicas: 0, temporal: { address: '' } };
    const release = await Release.named(cluster);
    const state = async () => {
      const { items } = JSON.parse(await cluster.kubectl('get', 'deploy,sts,secrets', '-o=json'));
      const { webhooks } = await cluster.kube.get<Configuration>(
        path('mutatingwebhookconfigurations', undefined, `${release.name}-pins`),
      );
      return [webhooks, ...items.map(({ spec, data }) => spec?.template ?? data)];
    };
    const first = await release.sync(values);
    const before = await state();
    // Argo CD would show any difference as OutOfSync.
    expect((await release.sync(values)) === first).toBe(true);
    expect(await state()).toEqual(before);

    const pod = await temporalPodOf(cluster, release);
    await Promise.all([release.startWorker(pod.resolve), pod.start()]);
    const object = { metadata: {}, spec: { containers: [] } };
    expect(await release.review({ object })).toMatchObject({ allowed: true });
    expect(await release.takesEvictions()).toBe(true);
    expect(await release.takesEvictions('/pin')).toBe(false);
  });
});
