import { describe } from 'vitest';
import type { RolloutObject } from '../../../core/objects/rollout-object.js';
import { expect, path, statefulSet, test } from '../../harness/index.js';
import { deployManaged, setImage } from '../managed/managing.js';
import { LUA, argoHealthOf, kstatusOf, shows, stay } from './objects.js';

const to = (image: string) => ({ images: { app: image } });

describe.concurrent('the Rollout object', () => {
  test('follows a run for kubectl and kstatus, with few writes', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 4 }));
    const run = await cache.rollout(to('cache:2'), { steps: [1, 'pause'] });
    await cluster.kubectl('wait', '--for=create', stay(cache));
    await cluster.kubectl('wait', '--for=jsonpath={.status.phase}=Waiting', stay(cache));
    const { message } = await run.status();
    const table = (await cluster.run('kubectl', ['get', 'stay', '-A'])).stdout.split('\n');
    expect(table[0]).toMatch(
      /^NAMESPACE +NAME +PHASE +UPDATED +GUARDED +AGE +REPORTED +MESSAGE +BLOCKED$/,
    );
    const row = table.find((line) => line.startsWith(cluster.namespace));
    expect(row).toMatch(/ statefulset-cache +Waiting +1\/4 /);
    expect(row).toContain(message);

    const waiting = await shows(cluster, cache, 'Waiting');
    expect(kstatusOf(waiting)).toBe('InProgress');
    expect(waiting.metadata.ownerReferences).toMatchObject([
      { kind: 'StatefulSet', name: 'cache' },
    ]);
    expect(waiting.status).toMatchObject({
      run: (await run.handle.describe()).runId,
      step: 2,
      accepts: ['advance', 'abort'],
      change: 'app cache:1 → cache:2',
    });
    expect(waiting.status.pods?.map(({ state }) => state)).toEqual([
      ...Array(3).fill('Pending'),
      'Updated',
    ]);

    const started = Date.now();
    const writes = () =>
      cluster.workerRequests().filter(({ resource }) => resource === 'rollouts/status').length;
    const before = writes();
    await run.advance();
    await cluster.kubectl('wait', '--for=condition=Ready', stay(cache), '--timeout=120s');
    // The signal, two changes of phase and a write in flight come on top of one write a second.
    expect(writes() - before).toBeLessThanOrEqual(4 + Math.ceil((Date.now() - started) / 1000));
    const done = await shows(cluster, cache, 'Succeeded');
    expect(done.status).toMatchObject({ progress: '4/4', inPlace: 4, held: false });
    expect(kstatusOf(done)).toBe('Current');
    await cache.keptPromises();
  });

  test('tells of a stall, a termination and a release', async ({ cluster }) => {
    await cluster.grant('logs');
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const run = await cache.rollout(to('cache:2-crash'));
    const stalled = await shows(cluster, cache, 'Stalled');
    expect(kstatusOf(stalled)).toBe('Failed');
    expect(stalled.status.evidence).toMatchObject([{ pod: 'cache-1', exitCode: 1 }]);
    // Its readers may have no right to read logs.
    expect((await run.status()).evidence?.[0]?.log).toContain('starting cache:2-crash');
    expect(stalled.status.evidence?.[0]).not.toHaveProperty('log');

    await run.terminate();
    const terminated = await shows(cluster, cache, 'Terminated');
    expect(terminated.status).toMatchObject({ held: true, message: expect.stringMatching(/held/) });
    expect(terminated.status).not.toHaveProperty('accepts');

    await (await cache.rollout(to('cache:3'))).reaches('Succeeded');
    const { status } = await shows(cluster, cache, 'Succeeded');
    expect(status.run).not.toBe(stalled.status.run);
    expect(status).not.toHaveProperty('evidence');
  });

  test('is not written for a refused request', async ({ cluster }) => {
    const [refused, other] = await Promise.all(
      ['refused', 'other'].map((name) => cluster.deploy(statefulSet({ name, replicas: 1 }))),
    );
    await (await refused!.rollout({ images: { nope: 'cache:2' } })).reaches('Refused');
    await other!.rollout(to('cache:2'));
    await shows(cluster, other!, 'Succeeded');
    const objects = await cluster.kube.list<RolloutObject>(path('rollouts', cluster.namespace));
    expect(objects.map(({ metadata }) => metadata.name)).toEqual(['statefulset-other']);
  });

  test('of a managed workload comes back, also after a worker is lost', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const web = await deployManaged(cluster, 'Deployment', { steps: [1, 'pause'] });
    const idle = await shows(cluster, web, 'Succeeded');
    expect(idle.status).toMatchObject({
      progress: '3/3',
      message: expect.stringMatching(/is up to date/),
    });
    await setImage(cluster, web, 'app:2');
    const { status } = await shows(cluster, web, 'Waiting');
    expect(status.workloadGeneration).toBe((await web.get()).metadata.generation);

    await worker.kill();
    await cluster.kubectl('delete', stay(web));
    await worker.start();
    expect((await shows(cluster, web, 'Waiting')).status.run).toBe(status.run);
    await web.attach({ worker }).abort();
    expect(kstatusOf(await shows(cluster, web, 'RolledBack'))).toBe('Failed');
    await setImage(cluster, web, 'app:1');
    await shows(cluster, web, ({ phase, held }) => phase === 'Succeeded' && !held);
  });

  test.skipIf(!LUA)("has the right health under Argo CD's rule", async ({ cluster }) => {
    const bare = { apiVersion: 'stayput.dev/v1alpha1', kind: 'Rollout', metadata: { name: 'new' } };
    const unfilled = await cluster.create<RolloutObject>('rollouts', bare);
    expect([argoHealthOf(unfilled).status, kstatusOf(unfilled)]).toEqual([
      'Progressing',
      'InProgress',
    ]);
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const healthAt = async (phase: Parameters<typeof shows>[2]) => {
      const object = await shows(cluster, cache, phase);
      const { status, message } = argoHealthOf(object);
      expect(message).toBe(object.status.message);
      return status;
    };
    const good = await cache.rollout(to('cache:2'), { steps: [1, 'pause'] });
    expect(await healthAt('Waiting')).toBe('Suspended');
    await good.advance();
    expect(await healthAt('Succeeded')).toBe('Healthy');
    const bad = await cache.rollout(to('cache:3-missing'));
    expect(await healthAt('Stalled')).toBe('Degraded');
    await bad.abort();
    expect(await healthAt('RolledBack')).toBe('Degraded');
    await cache.rollout(to('cache:4'), { minReady: '1h' });
    expect(await healthAt('Progressing')).toBe('Progressing');
  });
});
