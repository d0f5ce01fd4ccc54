import { deployment, expect, statefulSet, test } from '../../harness/index.js';
import { eventOf } from './watching.js';

const LABEL = 'stayput.dev/replace';

test.concurrent(
  'labelled pods are replaced in turn, after the running rollout',
  async ({ cluster }) => {
    const [worker, cache] = await Promise.all([
      cluster.startWorker(),
      cluster.deploy(statefulSet({ claims: ['data'] })),
    ]);
    const [before, claims] = await Promise.all([cache.identities(), cache.claims()]);
    const rollout = await cache.rollout(
      { images: { app: 'cache:2' } },
      { steps: [1, 'pause'] },
      { worker },
    );
    await rollout.reaches('Waiting');
    await cluster.kubectl('label', 'pod', 'cache-0', 'cache-2', `${LABEL}=true`);
    await rollout.advance();
    const old = [before[0]!.uid, before[2]!.uid];
    await cache.until(({ pods }) => !pods.some(({ metadata }) => old.includes(metadata.uid)));
    await cache.attach({ worker }).reaches('Succeeded');
    // The replacements come after the rollout's hand-back, and are meant to.
    await cache.keptPromises({ disruptions: 2, handBack: false });
    expect(cache.disruptions()).toEqual({ 'cache-0': 2, 'cache-1': 1, 'cache-2': 2 });
    expect(await cache.claims()).toEqual(claims);
  },
);

test.concurrent('a refusal becomes an Event, and the label is taken off', async ({ cluster }) => {
  const owner = await cluster.create<{ metadata: { uid: string } }>('configmaps', {
    metadata: { name: 'operator' },
  });
  const ownerReferences = [
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      name: 'operator',
      uid: owner.metadata.uid,
      controller: true,
    },
  ];
  const [web] = await Promise.all([
    cluster.deploy(deployment({ replicas: 1, metadata: { ownerReferences } })),
    cluster.startWorker(),
  ]);
  const before = await web.identities();
  await cluster.kubectl('label', 'pod', before[0]!.name, `${LABEL}=true`);
  expect((await eventOf(cluster, 'NotReplaced')).message).toContain('allowOwned');
  await web.until(({ pods }) => !pods[0]?.metadata.labels?.[LABEL]);
  expect(await web.identities()).toEqual(before);
});
