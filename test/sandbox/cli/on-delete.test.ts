import { describe } from 'vitest';
import type { StatefulSet } from '../../../core/objects/objects.js';
import { expect, statefulSet, test } from '../../harness/index.js';
import { APPLIERS, helmIn } from '../kinds/appliers.js';
import { newImage, onDelete } from '../kinds/changes.js';
import { eventOf, startedFor } from '../kinds/watching.js';
import { json, text } from './stayput.js';

describe.concurrent('a managed workload', () => {
  for (const [tool, open] of Object.entries(APPLIERS)) {
    test(`is made of an existing StatefulSet by the recipe, with ${tool}`, async ({ cluster }) => {
      const owner = await open(cluster);
      await owner.apply(statefulSet({ replicas: 1 }));
      const cache = await cluster.workload('StatefulSet', 'cache');
      const before = await cache.identities();
      const patch = '{"spec":{"updateStrategy":{"type":"RollingUpdate","rollingUpdate":null}}}';
      await cluster.kubectl('patch', 'sts/cache', '-p', patch);
      await owner.apply(statefulSet({ replicas: 1, image: 'cache:2', ...onDelete() }));
      await (await cache.rollout()).reaches('Succeeded');
      expect(await cache.identities()).toEqual(before);

      await owner.apply(statefulSet({ replicas: 1, image: 'cache:2' }));
      expect((await cache.get<StatefulSet>()).spec.updateStrategy?.type).toBe('RollingUpdate');
    });
  }

  test('says at an undo to revert at the source, and Helm goes on', async ({ cluster }) => {
    const helm = await helmIn(cluster);
    const version = (image: string) => statefulSet({ replicas: 1, image, ...onDelete() });
    await helm.apply(version('cache:1'));
    const cache = await cluster.workload('StatefulSet', 'cache');
    await helm.apply(version('cache:2'));
    await (await cache.rollout()).reaches('Succeeded');
    expect(await text(cluster, 'undo sts/cache')).toContain('Revert at its source too');
    expect(await cache.images()).toEqual(['cache:1']);
    await helm.apply(version('cache:3'));
  });

  test("is planned with the options of its annotation, or the file's", async ({ cluster }) => {
    const own = onDelete({ steps: [1, 'pause'], maxUnavailable: 2 });
    const cache = await cluster.deploy(statefulSet({ replicas: 2, ...own }));
    const planFile = (options: Parameters<typeof statefulSet>[0]) => {
      const stdin = JSON.stringify(statefulSet({ replicas: 2, ...own, ...options }));
      return json(cluster, 'plan -f -', 0, { stdin });
    };
    const env = { MODE: 'new' };
    const [stepped, strict] = await Promise.all([
      planFile({ env }),
      planFile({ env, ...onDelete({ strategy: 'InPlaceOnly' }) }),
    ]);
    expect(stepped).toMatchObject({
      steps: [{ step: '1' }, { step: 'pause' }, { step: '100%' }],
      maxUnavailable: 2,
    });
    expect(stepped.warnings.join()).toContain('A rollback would stall');
    expect(strict.refused).toContain('InPlaceOnly');

    await cache.patch(newImage('cache:2'));
    expect(await json(cluster, 'plan sts/cache --max-unavailable 1')).toMatchObject({
      steps: { length: 3 },
      maxUnavailable: 1,
    });
  });

  test('is described as it is now, not as its last rollout left it', async ({
    cluster,
    expect,
  }) => {
    const [worker, cache] = await Promise.all([
      cluster.startWorker(),
      cluster.deploy(statefulSet({ replicas: 2, ...onDelete({ steps: [1, 'pause'] }) })),
    ]);
    const ask = (line: string) => json(cluster, `${line} --task-queue ${worker.taskQueue}`);
    await cache.patch(newImage('cache:2'));
    const rollout = await startedFor(cache, worker);
    await rollout.reaches('Waiting');
    await rollout.abort();
    await rollout.reaches('RolledBack');
    await cache.deletePod('cache-0');
    await cache.until(({ pods }) =>
      pods.some(({ spec }) => spec.containers[0].image === 'cache:2'),
    );
    expect(await ask('status sts/cache')).toMatchObject({
      phase: 'RolledBack',
      message: expect.stringContaining('1 of 2 run the template that was rolled back: cache-0'),
    });

    await cache.patch({ ...newImage('cache:3'), metadata: onDelete({ stepz: [1] }).metadata });
    await eventOf(cluster, 'InvalidAnnotation');
    const now = { phase: 'Stalled', updated: 0, message: expect.stringContaining('stepz') };
    expect(await ask('status sts/cache')).toMatchObject(now);
    await expect.poll(() => ask('list'), { timeout: 30_000 }).toMatchObject([now]);

    const keys = Array.from({ length: 45_000 }, (_, n) => n.toString(36));
    await cache.patch({ metadata: { annotations: { 'stayput.dev/rollout': `{${keys}}` } } });
    await eventOf(cluster, 'InvalidAnnotation', 'larger than 32 KiB');
  });
});
