// A command on a workload that is not managed, where the worker has the guard.
import { describe, vi } from 'vitest';
import type { Kind } from '../../../core/api/target.js';
import { guardName } from '../../../core/guard/role.js';
import type { StatefulSet } from '../../../core/objects/objects.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, type Workload, expect, test } from '../../harness/index.js';
import { helmIn, kubectlIn } from '../kinds/appliers.js';
import { isHeld, manifestOf, setImage, sortedImages } from '../managed/managing.js';

const NEW = { images: { app: 'app:2' } };
const CANARY = { steps: [1, 'pause'], maxUnavailable: 1 };
const AT_CANARY = ['app:1', 'app:1', 'app:2'];

/** The fields with which a manifest lifts a hold in the spec. */
const STRATEGIES = {
  StatefulSet: { updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition: 0 } } },
  DaemonSet: { updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1 } } },
  Deployment: { paused: false },
};
const withStrategy = (kind: Kind, image = 'app:1') =>
  manifestOf(kind, { image, spec: STRATEGIES[kind] });

async function leftovers(cluster: Cluster, workload: Workload) {
  const objects = await cluster.kubectl('get', 'roles,rolebindings', '-o', 'name');
  const { annotations = {} } = (await workload.get()).metadata;
  return [
    ...objects.split('\n').filter((name) => name.endsWith(guardName(workload.target))),
    ...Object.keys(annotations).filter((key) => key.startsWith('stayput.dev/')),
  ];
}

async function expectLeftToKubernetes(cluster: Cluster, workload: Workload, image: string) {
  await vi.waitFor(async () => expect(await leftovers(cluster, workload)).toEqual([]), PATIENCE_MS);
  await workload.ready();
  expect(await sortedImages(workload)).toEqual([image, image, image]);
}

describe.concurrent("a command's own guard", () => {
  test.for([
    ['StatefulSet', 'Helm'],
    ['DaemonSet', 'kubectl apply'],
    ['Deployment', 'kubectl apply'],
  ] as const)('holds a %s through %s, and leaves nothing', async ([kind, tool], { cluster }) => {
    const worker = await cluster.startWorker();
    const owner = tool === 'Helm' ? await helmIn(cluster) : kubectlIn(cluster);
    await owner.apply(withStrategy(kind));
    const app = await cluster.workload(kind, withStrategy(kind).metadata.name);
    const identities = await app.identities();
    const run = await app.rollout(NEW, CANARY, { worker });
    await run.reaches('Waiting');

    await owner.apply(withStrategy(kind, 'app:2'));
    expect((await app.get()).spec).toMatchObject(kind === 'Deployment' ? {} : STRATEGIES[kind]);
    expect(await sortedImages(app)).toEqual(AT_CANARY);
    await run.advance();
    expect(await run.reaches('Succeeded')).toMatchObject({ inPlace: 3, recreated: 0, held: false });
    expect(await leftovers(cluster, app)).toEqual([]);
    expect(await app.identities()).toEqual(identities);
    await cluster.kubectl('rollout', 'status', app.ref);
    await app.keptPromises();
  });

  test("brings a StatefulSet's lost pod back on its own template, and rolls back", async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const cache = await cluster.deploy(manifestOf('StatefulSet'));
    const { spec } = await cache.get<StatefulSet>();
    const run = await cache.rollout(NEW, CANARY, { worker });
    await run.reaches('Waiting');
    expect(await isHeld(cluster, cache)).toBe(true);

    const [lost] = await cache.identities();
    await cache.deletePod('cache-0');
    await cache.until(
      ({ pods }) => pods.length === 3 && pods.every((pod) => pod.metadata.uid !== lost.uid),
    );
    expect(await cache.images()).toEqual(AT_CANARY);
    await cache.until(
      ({ workload: { metadata, status } }) =>
        status.observedGeneration === metadata.generation && status.readyReplicas === 3,
    );

    await run.abort();
    await run.reaches('RolledBack');
    expect((await cache.get()).spec).toEqual(spec);
    expect(await leftovers(cluster, cache)).toEqual([]);
    await cache.keptPromises({ disruptions: 2, partition: 1 });
  });

  test("keeps another's template from the pods, until the next rollout takes it through its steps", async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const web = await cluster.deploy(manifestOf('Deployment', { replicas: 3 }));
    const identities = await web.identities();
    const run = await web.rollout(NEW, CANARY, { worker });
    await run.reaches('Waiting');
    await cluster.kubectl('patch', web.ref, '-p', '{"spec":{"paused":false}}');
    await setImage(cluster, web, 'app:3');
    expect((await run.reaches('Stalled')).message).toContain('changed the template');
    await run.supersede();
    await run.reaches('Superseded');
    expect(await sortedImages(web)).toEqual(AT_CANARY);

    await (await web.rollout(undefined, { maxUnavailable: 1 }, { worker })).reaches('Succeeded');
    expect(await sortedImages(web)).toEqual(['app:3', 'app:3', 'app:3']);
    expect(await web.identities()).toEqual(identities);
    expect(await leftovers(cluster, web)).toEqual([]);
  });

  test.for([
    ['a later template', (cluster, cache) => setImage(cluster, cache, 'app:3'), 'app:3'],
    [
      'release --force',
      (_, cache, worker) => cache.start('release', { force: true }, { worker }),
      'app:2',
    ],
    [
      'the deletion of its RoleBinding',
      (cluster, cache) => cluster.kubectl('delete', 'rolebinding', guardName(cache.target)),
      'app:2',
    ],
  ] as const)('that stays for a skipped pod goes with %s', async ([, end, image], { cluster }) => {
    const worker = await cluster.startWorker();
    const cache = await cluster.deploy(manifestOf('StatefulSet'));
    const run = await cache.rollout(NEW, { skip: ['cache-0'] }, { worker });
    expect(await run.reaches('Succeeded')).toMatchObject({ held: true });
    expect(await isHeld(cluster, cache)).toBe(true);

    await end(cluster, cache, worker);
    await expectLeftToKubernetes(cluster, cache, image);
  });

  test('is taken over by another installation, which holds in the spec', async ({ cluster }) => {
    const first = await cluster.startWorker();
    const cache = await cluster.deploy(manifestOf('StatefulSet'));
    const identities = await cache.identities();
    const run = await cache.rollout(NEW, CANARY, { worker: first });
    await run.reaches('Waiting');
    expect(await isHeld(cluster, cache)).toBe(true);
    await first.stop();
    await run.terminate();

    const worker = await cluster.startWorker(['--guard-name', cluster.namespace, '--no-guard']);
    const refused = await (await cache.rollout(NEW, {}, { worker })).reaches('Refused');
    expect(refused.message).toContain('--take-over');
    const taken = await cache.rollout(NEW, { takeOver: true }, { worker });
    await taken.reaches('Succeeded');
    expect(await leftovers(cluster, cache)).toEqual([]);
    expect(await cache.identities()).toEqual(identities);
    await cache.keptPromises();
  });
});
