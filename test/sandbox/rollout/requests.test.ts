import { expect, statefulSet, test } from '../../harness/index.js';
import { newImage, templatePatch } from './changes.js';

test.concurrent(
  'bad requests are refused with their cause, and nothing is written',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1, claims: ['data'] }));
    const refusals = [
      [{ change: { images: { ap: 'cache:2' } } }, 'has no container ap. It has: app.'],
      [{ step: [1] }, 'unknown key step'],
      [{ steps: ['soon'] }, 'steps[0] must be a count'],
      [{ timeout: '10 minutes' }, 'timeout must be a duration'],
      [{ change: { revision: 7 } }, 'has no revision 7. It has: 1.'],
      [{ change: { revision: 'previous', restart: true } }, 'stand alone'],
      [{ change: { patch: { spec: { replicas: 2 } } } }, 'never writes spec.replicas'],
      [{ change: { patch: { spec: { serviceName: 'other' } } } }, 'spec.serviceName'],
      [
        { change: templatePatch({ spec: { restartPolicy: 'Never' } }) },
        'spec.template.spec.restartPolicy',
      ],
      [{ change: templatePatch({ spec: { hostNetwrk: true } }) }, 'hostNetwrk'],
      [{ change: templatePatch({ spec: { serviceAccountName: 'nobody' } }) }, 'would reject a pod'],
      [
        { change: { manifest: statefulSet({ name: 'other' }) } },
        'The manifest is of StatefulSet other',
      ],
    ];
    for (const [spec, cause] of refusals) {
      expect((await (await cache.start('rollout', spec)).reaches('Refused')).message).toContain(
        cause,
      );
    }
    const start = async (id, input) =>
      (await (await cluster.start('rollout', id, input)).reaches('Refused')).message;
    expect(await start(`${cluster.namespace}-mine`, { target: cache.target })).toContain(
      `must have the ID ${cache.workflowId()}`,
    );
    expect(await start(`${cluster.namespace}-empty`, undefined)).toContain('Invalid spec');
    expect(
      await start(`${cache.workflowId()}s`, { target: { ...cache.target, name: 'caches' } }),
    ).toContain('There is no StatefulSet');
    const writes = cluster
      .workerRequests()
      .filter(({ verb, dryRun }) => !['get', 'list', 'watch'].includes(verb) && !dryRun);
    expect(writes).toEqual([]);
  },
);

test.concurrent('a workload that an operator controls needs allowOwned', async ({ cluster }) => {
  const { metadata: owner } = await cluster.create('configmaps', {
    metadata: { name: 'operator' },
  });
  const ownerReferences = [
    { apiVersion: 'v1', kind: 'ConfigMap', name: 'operator', uid: owner.uid, controller: true },
  ];
  const cache = await cluster.deploy(statefulSet({ replicas: 1, metadata: { ownerReferences } }));
  expect((await (await cache.rollout(newImage)).reaches('Refused')).message).toContain(
    'controlled by ConfigMap operator',
  );
  await (await cache.rollout(newImage, { allowOwned: true })).reaches('Succeeded');
  await cache.keptPromises();
});

test.concurrent('every form of change rolls out', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const roll = async (change, options) => {
    await cache.mark();
    const { pods } = await (await cache.rollout(change, options)).reaches('Succeeded');
    await cache.keptPromises();
    return [pods[0].method, pods[0].why, ...(await cache.images())];
  };
  expect(await roll({ manifest: statefulSet({ replicas: 9, image: 'cache:2' }) })).toEqual([
    'InPlace',
    'image of app',
    'cache:2',
  ]);
  expect(await roll({ revision: 'previous' })).toEqual(['InPlace', 'image of app', 'cache:1']);
  expect(await roll({ revision: 2 }, { strategy: 'Recreate' })).toEqual([
    'Recreate',
    'image of app; the strategy is Recreate',
    'cache:2',
  ]);
  expect(await roll({ restart: true })).toEqual(['Recreate', 'a restart', 'cache:2']);
  expect(await roll({ restart: true, images: { app: 'cache:3' } })).toMatchObject({
    0: 'InPlace',
    2: 'cache:3',
  });
  expect((await cache.get()).spec.replicas).toBe(1);
});

test.concurrent(
  "a manifest's strategy and other fields are handed back, and undone by a rollback",
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const before = (await cache.get()).spec;
    const spec = { updateStrategy: { type: 'OnDelete' }, revisionHistoryLimit: 3 };
    const manifest = statefulSet({ image: 'cache:2', spec });
    const aborted = await cache.rollout({ manifest }, { steps: [1, 'pause'] });
    await aborted.reaches('Waiting');
    await aborted.abort();
    await aborted.reaches('RolledBack');
    expect((await cache.get()).spec).toEqual(before);
    await (await cache.rollout({ manifest })).reaches('Succeeded');
    expect((await cache.get()).spec).toMatchObject(spec);
  },
);

test.concurrent(
  'with no change, the template that the workload already has is rolled out',
  async ({ cluster }) => {
    const cache = await cluster.deploy(
      statefulSet({ replicas: 2, spec: { updateStrategy: { type: 'OnDelete' } } }),
    );
    await cache.patch({
      spec: { template: { spec: { containers: [{ name: 'app', image: 'cache:2' }] } } },
    });
    expect(await (await cache.rollout()).reaches('Succeeded')).toMatchObject({ inPlace: 2 });
    await cache.keptPromises();
  },
);

test.concurrent('a manifest that names no pull policy keeps the live one', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1, image: 'cache:latest' }));
  const manifest = statefulSet({ replicas: 1, image: 'cache:2' });
  const rollOut = async () => (await cache.rollout({ manifest })).reaches('Succeeded');
  expect(await rollOut()).toMatchObject({ inPlace: 1 });
  expect((await rollOut()).message).toContain('up to date');
  manifest.spec.template.spec.containers[0].imagePullPolicy = 'IfNotPresent';
  expect(await rollOut()).toMatchObject({ recreated: 1 });
});
