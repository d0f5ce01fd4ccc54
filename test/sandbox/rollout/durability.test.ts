import { vi } from 'vitest';
import { expect, statefulSet, test } from '../../harness/index.js';
import { summariesOf } from '../safety/history.js';
import { newEnv, newImage } from './changes.js';

const once = { 'cache-0': 1, 'cache-1': 1, 'cache-2': 1 };

test.concurrent.for([
  ['patched', newImage],
  ['recreated', { ...newEnv, ...newImage }],
])(
  'a worker killed while a pod is being %s, and again in a pause, restarts no pod twice',
  async ([, change], { cluster }) => {
    const [worker, cache] = await Promise.all([
      cluster.startWorker(['--no-watch']),
      cluster.deploy(statefulSet()),
    ]);
    const pull = await cluster.nodes.hold('pull', 'cache:2');
    const rollout = await cache.rollout(change, { steps: [2, 'pause'] }, { worker });
    await pull.reached();
    await worker.kill();
    await pull.release();
    await worker.start();
    await rollout.reaches('Waiting');

    await worker.kill();
    expect((await rollout.memo()).status).toMatchObject({ phase: 'Waiting', updated: 2 });
    await rollout.advance();
    await worker.start();
    expect(await rollout.reaches('Succeeded')).toMatchObject({ updated: 3 });
    expect(cache.disruptions()).toEqual(once);
    await cache.keptPromises();
    expect(await worker.stop()).toBe('ended with code 0');
  },
);

test.concurrent(
  'a workflow terminated just after a patch is continued by the next, within the budget',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const pull = await cluster.nodes.hold('pull', 'cache:2');
    const first = await cache.rollout(newImage);
    await pull.reached();
    await first.terminate();
    const second = await cache.rollout();
    await second.reaches(({ message }) => message.includes('waiting for cache-2'));
    await pull.release();
    await second.reaches('Succeeded');
    expect(cache.disruptions()).toEqual(once);
    await cache.keptPromises();
  },
);

test.concurrent(
  'the history tells which pod, which method, why, and what is waited for',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const rollout = await cache.rollout(newImage, { steps: [1, 'pause'] });
    const summaries = () => summariesOf(rollout);
    await vi.waitUntil(
      async () => (await summaries()).includes('Wait for the signal advance'),
      60_000,
    );
    expect(await summaries()).toEqual(
      expect.arrayContaining([
        'Hold the workload: app cache:1 → cache:2',
        'cache-1: in place, app cache:1 → cache:2',
      ]),
    );
  },
);
