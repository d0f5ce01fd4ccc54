import { describe } from 'vitest';
import { expect, statefulSet, test } from '../../harness/index.js';
import { json, stayput } from './stayput.js';

const onDelete = { updateStrategy: { type: 'OnDelete' } };
const image = (tag: string) => ({
  spec: { template: { spec: { containers: [{ name: 'app', image: `cache:${tag}` }] } } },
});

describe.concurrent('wait', () => {
  test('never takes an earlier rollout for that of the present template', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1, spec: onDelete }));
    expect(await json(cluster, 'wait sts/cache')).toMatchObject({ phase: 'Succeeded' });
    await (await cache.rollout({ images: { app: 'cache:2' } })).reaches('Succeeded');
    await cache.patch(image('3'));
    const { message } = await json(cluster, 'wait sts/cache', 1);
    expect(message).toMatch(/not up to date.*stayput rollout sts\/cache/);
  });

  test("waits for a worker to start a managed workload's rollout", async ({ cluster }) => {
    const metadata = { annotations: { 'stayput.dev/rollout': '{}' } };
    const cache = await cluster.deploy(statefulSet({ replicas: 2, spec: onDelete, metadata }));
    const { taskQueue } = await cluster.startWorker(['--no-watch']);
    await cache.patch(image('2'));
    const waiting = stayput(cluster, `wait sts/cache --task-queue ${taskQueue}`);
    await waiting.prints('for a worker to start the rollout');
    await cluster.startWorker();
    expect(await waiting).toMatchObject({ code: 0 });
    expect(await cache.images()).toEqual(['cache:2', 'cache:2']);
  });

  test('gives up at once on a bad annotation', async ({ cluster }) => {
    const metadata = { annotations: { 'stayput.dev/rollout': '{"steps":["soon"]}' } };
    const cache = await cluster.deploy(statefulSet({ replicas: 1, spec: onDelete, metadata }));
    await cache.patch(image('2'));
    expect((await json(cluster, 'wait sts/cache', 1)).message).toContain('steps[0]');
  });
});
