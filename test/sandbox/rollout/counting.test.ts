import { expect, statefulSet, test } from '../../harness/index.js';
import { newEnv, newImage } from './changes.js';

const isReady = (pod) =>
  pod?.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
const parked = (cache) =>
  cache.until(
    ({ workload }) =>
      workload.spec.updateStrategy.rollingUpdate?.partition > 0 &&
      workload.status.observedGeneration === workload.metadata.generation,
  );

async function loseAndRegain(cache, index) {
  const { metadata } = (await cache.pods())[index];
  await cache.deletePod(metadata.name);
  await cache.until(({ pods }) =>
    pods.some(
      (pod) =>
        pod.metadata.name === metadata.name && pod.metadata.uid !== metadata.uid && isReady(pod),
    ),
  );
}

test.concurrent('recreation with a window of two works under OrderedReady', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 5 }));
  expect(
    await (await cache.rollout(newEnv, { maxUnavailable: 2 })).reaches('Succeeded'),
  ).toMatchObject({ recreated: 5 });
  await cache.keptPromises();
});

test.concurrent('a pod lost during a pause comes back on its own side', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet());
  const rollout = await cache.rollout(newImage, { steps: [1, 'pause'] });
  await rollout.reaches('Waiting');
  await parked(cache);
  await loseAndRegain(cache, 0);
  await loseAndRegain(cache, 2);
  expect(await cache.images()).toEqual(['cache:1', 'cache:1', 'cache:2']);
  await rollout.advance();
  await rollout.reaches('Succeeded');
  await cache.keptPromises();
});

test.concurrent(
  'where the set cannot be parked, a pod that comes back updated is reported',
  async ({ cluster }) => {
    const cache = await cluster.deploy(
      statefulSet({ spec: { updateStrategy: { type: 'OnDelete' } } }),
    );
    const rollout = await cache.rollout(newImage, { steps: [1, 'pause', 2, 'pause'] });
    await rollout.reaches('Waiting');
    await loseAndRegain(cache, 0);
    const { notes } = await rollout.reaches(({ updated }) => updated === 2);
    expect(notes).toContain('Kubernetes itself brought back cache-0 on this template.');
    await rollout.advance();
    await rollout.reaches(({ step, phase }) => step === 4 && phase === 'Waiting');
    expect(await cache.images()).toEqual(['cache:2', 'cache:1', 'cache:2']);
  },
);

test.concurrent(
  'steps follow a scale-up, and nothing waits for a pod that was scaled away',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 3, policy: 'Parallel' }));
    await cluster.nodes.hold('ready', 'cache:2', { pod: 'cache-2' }).then(async (held) => {
      const rollout = await cache.rollout(newImage, { steps: [1, 'pause', '75%', 'pause'] });
      await held.reached();
      await cache.scale(2);
      await rollout.reaches(({ phase, total }) => phase === 'Waiting' && total === 2);
      await held.release();
      await cache.scale(8);
      await rollout.reaches(({ updated }) => updated === 7);
      await rollout.advance();
      await rollout.reaches(({ step, phase }) => step === 4 && phase === 'Waiting');
      expect((await cache.images())[0]).toBe('cache:1');
      await rollout.advance();
      expect(await rollout.reaches('Succeeded')).toMatchObject({ total: 8, updated: 8 });
    });
    await cache.keptPromises();
  },
);

test.concurrent(
  'a pod that cannot be scheduled uses budget, and the status names it',
  async ({ cluster }) => {
    const apart = {
      labelSelector: { matchLabels: { app: 'cache' } },
      topologyKey: 'kubernetes.io/hostname',
    };
    const affinity = {
      podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] },
    };
    const cache = await cluster.deploy(statefulSet({ policy: 'Parallel', podSpec: { affinity } }));
    await cache.scale(4);
    await cache.until(({ pods }) => pods[3]?.status.conditions?.length);
    const { message } = await (await cache.rollout(newImage, { timeout: '3s' })).reaches('Stalled');
    expect(message).toMatch(/cache-3 .*cannot be scheduled/);
    expect((await cache.images()).slice(0, 3)).toEqual(Array(3).fill('cache:1'));
  },
);
