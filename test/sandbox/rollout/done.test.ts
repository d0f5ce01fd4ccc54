import { PATIENCE_MS } from '../../harness/changes.js';
import { container, expect, sidecar, statefulSet, test } from '../../harness/index.js';
import { newImage, templatePatch } from './changes.js';
import { mutateNewPods } from './webhook.js';

const containerIds = async (cache, name) =>
  (await cache.pods()).map(
    ({ status }) => status.containerStatuses.find((each) => each.name === name).containerID,
  );

test.concurrent.for([
  ['a new tag with the old digest', 'cache:1-alias', {}],
  ['the same, with the first status never seen', 'cache:1-alias', { mergedStatus: true }],
  ['a status that spells the image otherwise', 'redis:7', {}],
  ['late statuses', 'cache:2', { lateStatus: 300 }],
  ['a node that reports no generation', 'cache:2', { observedGeneration: false }],
])('%s completes', async ([, image, knobs], { cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1, knobs }));
  const rollout = await cache.rollout({ images: { app: image } }, { timeout: '8s' });
  expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 1 });
  await cache.keptPromises();
});

test.concurrent.for([true, false])(
  'a pod that still says Ready after the patch counts as down (probe: %s)',
  async (probe, { cluster }) => {
    const cache = await cluster.deploy(statefulSet({ probe }));
    const pull = await cluster.nodes.hold('pull', 'cache:2');
    const rollout = await cache.rollout(newImage);
    await pull.reached();
    const status = await rollout.reaches(({ message }) =>
      message.includes('waiting for cache-2 to be ready'),
    );
    expect(status.pods.map(({ state }) => state)).toEqual(['Pending', 'Pending', 'Updating']);
    expect((await cache.pods())[2].status.conditions).toContainEqual(
      expect.objectContaining({ type: 'Ready', status: 'True' }),
    );
    await pull.release();
    await rollout.reaches('Succeeded');
    await cache.keptPromises();
  },
);

test.concurrent(
  'a container that is ready for a moment and then crashes fails under minReady',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const rollout = await cache.rollout({ images: { app: 'cache:2-flaky' } }, { minReady: '3s' });
    expect((await rollout.reaches('Stalled')).message).toContain('cache-2 has app crashing');
    // Between two crashes the container runs, and the pod then reads as Updating.
    await rollout.reaches(({ phase, pods }) => phase === 'Stalled' && pods[2].state === 'Failed');
    expect(cache.updatedPods()).toEqual(['cache-2']);
  },
);

test.concurrent(
  'a stalled run that last saw its pod between two crashes shows the next one',
  async ({ cluster, expect }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const rollout = await cache.rollout({ images: { app: 'cache:2-flaky' } }, { minReady: '3s' });
    await rollout.reaches('Stalled');
    const probe = await cluster.nodes.hold('ready', 'cache:2-flaky');
    await probe.reached();
    // A signal makes the run look at its pods again.
    const look = async () => {
      await rollout.pause();
      await rollout.resume();
      return (await rollout.status()).pods[0].state;
    };
    await expect.poll(look, { timeout: PATIENCE_MS, interval: 500 }).toBe('Updating');
    await probe.release();
    const { pods } = await rollout.reaches(({ pods }) => pods[0].state === 'Failed');
    expect(pods[0].detail).toContain('crashing');
  },
);

test.concurrent(
  'a new image for a native sidecar leaves the others running',
  async ({ cluster }) => {
    const cache = await cluster.deploy(
      statefulSet({ replicas: 2, initContainers: [sidecar('proxy', 'proxy:1')] }),
    );
    const before = await containerIds(cache, 'app');
    expect(
      await (await cache.rollout({ images: { proxy: 'proxy:2' } })).reaches('Succeeded'),
    ).toMatchObject({ inPlace: 2 });
    expect(await containerIds(cache, 'app')).toEqual(before);
    await cache.keptPromises();
  },
);

test.concurrent(
  'labels, live annotations and tolerations change with no restart and no budget',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ labels: { old: 'yes' } }));
    const toleration = { key: 'spot', operator: 'Exists' };
    const metadata = {
      labels: { tier: 'gold', old: null },
      annotations: { 'prometheus.io/port': '9090' },
    };
    const rollout = await cache.rollout(
      templatePatch({ metadata, spec: { tolerations: [toleration] } }),
    );
    expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 3 });
    for (const pod of await cache.pods()) {
      expect(pod.metadata).toMatchObject({
        labels: { tier: 'gold' },
        annotations: metadata.annotations,
      });
      expect(pod.metadata.labels).not.toHaveProperty('old');
      expect(pod.spec.tolerations).toContainEqual(toleration);
    }
    expect(cache.restartedPods()).toEqual([]);
    await cache.keptPromises();
  },
);

test.concurrent(
  'containers are matched by name when a webhook puts its own first',
  async ({ cluster }) => {
    await mutateNewPods(cluster, () => [
      { op: 'add', path: '/spec/containers/0', value: container('mesh', 'mesh:1') },
    ]);
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const before = await containerIds(cache, 'mesh');
    expect(await (await cache.rollout(newImage)).reaches('Succeeded')).toMatchObject({
      inPlace: 2,
    });
    expect(await cache.images()).toEqual(['cache:2', 'cache:2']);
    expect(await containerIds(cache, 'mesh')).toEqual(before);
  },
);

test.concurrent(
  "a pod ends on the mirror's image when a webhook rewrites new pods' images",
  async ({ cluster }) => {
    const mirrored = (image) => `mirror.example/${image}`;
    await mutateNewPods(cluster, ({ spec }) => [
      {
        op: 'replace',
        path: '/spec/containers/0/image',
        value: mirrored(spec.containers[0].image),
      },
    ]);
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    expect(await (await cache.rollout(newImage)).reaches('Succeeded')).toMatchObject({
      inPlace: 2,
    });
    expect(await cache.images()).toEqual(Array(2).fill('mirror.example/cache:2'));
    await cache.keptPromises({ admitted: mirrored });
  },
);
