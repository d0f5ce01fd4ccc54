import { describe } from 'vitest';
import type { ReplicaSet } from '../../../core/objects/objects.js';
import { type Cluster, type Workload, deployment, path, test } from '../../harness/index.js';
import { guardedAs } from '../managed/managing.js';
import { startedFor } from './watching.js';

const OPT_IN = { 'stayput.dev/rollout': '{ maxUnavailable: 1 }' };
const CAUSE = 'kubernetes.io/change-cause';
const FIRST = { 'meta.helm.sh/release-name': 'shop', [CAUSE]: 'first', dropped: 'later' };

const omit = (map: object = {}, pattern: RegExp) =>
  Object.fromEntries(Object.entries(map).filter(([key]) => !pattern.test(key)));

/** All that the controller puts on a ReplicaSet, apart from the Deployment's name and the hash. */
async function historyOf(cluster: Cluster, { target }: Workload) {
  const query = { labelSelector: `app=${target.name}` };
  const sets = await cluster.kube.list<ReplicaSet>(path('replicasets', cluster.namespace), query);
  return sets
    .map(({ metadata, spec }) => ({
      image: spec.template?.spec?.containers[0].image,
      replicas: spec.replicas,
      labels: omit(metadata.labels, /^(app|pod-template-hash)$/),
      annotations: omit(metadata.annotations, /^stayput.dev\/rollout$/),
      owners: metadata.ownerReferences?.map((owner) => omit(owner, /^(name|uid)$/)),
    }))
    .sort((a, b) => a.image!.localeCompare(b.image!));
}

function release(more: object) {
  const template = {
    metadata: { labels: { version: '2' } },
    spec: { containers: [{ name: 'app', image: 'app:2', ...more }] },
  };
  return { metadata: { annotations: { [CAUSE]: 'second', dropped: null } }, spec: { template } };
}

describe.concurrent.for([
  ['in place', {}],
  ['by a surge', { env: [{ name: 'MODE', value: 'new' }] }],
] as const)('after a rollout %s', ([, more]) => {
  test("ReplicaSets are as the twin's, and kubectl rollout undo keeps every annotation", async ({
    cluster,
    expect,
  }) => {
    const worker = await cluster.startWorker();
    const deploy = (name: string, annotations = {}) =>
      cluster.deploy(
        deployment({
          name,
          image: 'app:1',
          replicas: 2,
          labels: { version: '1' },
          metadata: { annotations: { ...FIRST, ...annotations } },
        }),
      );
    const [twin, managed, byCommand] = await Promise.all([
      deploy('twin'),
      deploy('managed', OPT_IN),
      deploy('by-command'),
    ]);
    await guardedAs(cluster, managed);
    await Promise.all([twin.patch(release(more)), managed.patch(release(more))]);
    const run = await byCommand.rollout({ patch: release(more) }, { maxUnavailable: 1 });
    await run.reaches('Succeeded');
    await (await startedFor(managed, worker)).reaches('Succeeded');
    await Promise.all([twin, managed, byCommand].map((each) => each.ready()));

    const expected = await historyOf(cluster, twin);
    for (const workload of [managed, byCommand]) {
      await expect.poll(() => historyOf(cluster, workload), { timeout: 20_000 }).toEqual(expected);
      await cluster.kubectl('rollout', 'undo', workload.ref);
      const { annotations } = (await workload.get()).metadata;
      expect(omit(annotations, /revision$/)).toEqual({
        ...FIRST,
        ...(workload === managed && OPT_IN),
      });
    }
    expect(await (await startedFor(managed, worker)).reaches('Succeeded')).toMatchObject({
      inPlace: 'env' in more ? 0 : 2,
    });
  });
});

test('a ReplicaSet is made where its owner may not be blocked from deletion', async ({
  cluster,
  expect,
}) => {
  const { namespace } = cluster;
  const metadata = { name: namespace };
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
  const resourceRules = [
    {
      apiGroups: ['apps'],
      apiVersions: ['v1'],
      operations: ['CREATE'],
      resources: ['replicasets'],
    },
  ];
  // As the admission plugin OwnerReferencesPermissionEnforcement does, which OpenShift turns on.
  const validation = {
    expression: `request.userInfo.username.endsWith('deployment-controller') ||
      !object.metadata.ownerReferences[0].?blockOwnerDeletion.orValue(false)`,
    reason: 'Forbidden',
    message: 'cannot set blockOwnerDeletion',
  };
  for (const [resource, spec] of [
    [
      'validatingadmissionpolicies',
      { matchConstraints: { namespaceSelector, resourceRules }, validations: [validation] },
    ],
    ['validatingadmissionpolicybindings', { policyName: namespace, validationActions: ['Deny'] }],
  ] as const) {
    await cluster.kube.create(path(resource), { metadata, spec });
    cluster.afterwards(() => cluster.kube.delete(path(resource, undefined, namespace)));
  }
  const web = await cluster.deploy(deployment({ replicas: 1 }));
  const [{ metadata: made, spec }] = await cluster.kube.list<ReplicaSet>(
    path('replicasets', namespace),
  );
  const copy = { metadata: { name: 'copy', ownerReferences: made.ownerReferences }, spec };
  const tryCopy = () =>
    cluster.kube.create(path('replicasets', namespace), copy, { query: { dryRun: 'All' } });
  await expect
    .poll(() => tryCopy().catch(String), { timeout: 30_000 })
    .toContain('blockOwnerDeletion');

  await (await web.rollout({ images: { app: 'web:2' } })).reaches('Succeeded');
});
