import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { findPrograms } from '../../../sandbox/index.js';
import { daemonSet, expect, statefulSet, test } from '../../harness/index.js';
import { newEnv, newImage, onDelete } from './changes.js';
import { eventOf, startedFor, startsBy } from './watching.js';

test.concurrent('helm upgrade, then stayput wait', async ({ cluster }) => {
  const [{ helm }, worker] = await Promise.all([findPrograms(['helm']), cluster.startWorker()]);
  const chart = join(cluster.sandbox.dir, `chart-${cluster.namespace}`);
  await mkdir(join(chart, 'templates'), { recursive: true });
  await writeFile(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: cache\nversion: 1.0.0\n');
  const options = onDelete({ onFailure: 'Rollback', timeout: '3s' });
  const manifest = statefulSet({ replicas: 2, image: 'cache:{{ .Values.tag }}', ...options });
  await writeFile(join(chart, 'templates', 'cache.yaml'), stringify(manifest));
  const upgrade = async (tag: string) => {
    const args = ['upgrade', '--install', 'cache', chart, '-n', cluster.namespace];
    const { code, stderr } = await cluster.run(helm, [...args, '--set', `tag=${tag}`]);
    expect(code, stderr).toBe(0);
  };
  const wait = () =>
    cluster.stayput(['wait', 'sts/cache'], { env: { STAYPUT_TASK_QUEUE: worker.taskQueue } });

  await upgrade('1');
  const cache = await cluster.workload('StatefulSet', 'cache');
  const before = await cache.identities();
  await upgrade('2');
  expect(await wait()).toMatchObject({ code: 0 });
  expect(await cache.images()).toEqual(['cache:2', 'cache:2']);
  await cache.keptPromises();

  await upgrade('3-crash');
  expect(await wait()).toMatchObject({ code: 1 });
  expect(await cache.images()).toEqual(['cache:2', 'cache:2']);
  expect(await cache.identities()).toEqual(before);
  // Each generation is one of Helm's: Stayput never wrote the spec.
  expect((await cache.get()).metadata.generation).toBe(3);
  expect(startsBy(worker)).toBe(2);
});

test.concurrent(
  'two workers pick up a change made before them, and supersede it once',
  async ({ cluster }) => {
    const agent = await cluster.deploy(daemonSet(onDelete({ steps: [1, 'pause'] })));
    const before = await agent.identities();
    await agent.patch(newImage('agent:2'));
    const workers = await Promise.all([cluster.startWorker(), cluster.startWorker()]);
    await (await startedFor(agent, workers[0])).reaches('Waiting');
    await agent.patch(newImage('agent:3'));
    const second = await startedFor(agent, workers[0]);
    await second.reaches('Waiting');
    await second.advance();
    await second.reaches('Succeeded');
    await agent.keptPromises({ disruptions: 2 });
    expect(await agent.identities()).toEqual(before);
    expect(startsBy(...workers)).toBe(2);
  },
);

test.concurrent(
  'a template that was rejected, terminated or refused is left until it changes',
  async ({ cluster }) => {
    const options = { steps: [1, 'pause'], strategy: 'InPlaceOnly' };
    const [worker, cache] = await Promise.all([
      cluster.startWorker(),
      cluster.deploy(statefulSet({ replicas: 2, ...onDelete(options) })),
    ]);
    const change = async (patch: object) => {
      await cache.patch(patch);
      return startedFor(cache, worker);
    };
    const rejected = await change(newImage('cache:2'));
    await rejected.reaches('Waiting');
    await rejected.abort();
    await rejected.reaches('RolledBack');
    expect(await cache.images()).toEqual(['cache:1', 'cache:1']);

    await cache.patch(newImage('cache:1'));
    await cache.until(({ workload }) => !workload.metadata.annotations?.['stayput.dev/handled']);
    await cache.patch(newImage('cache:2'));
    await cache.until(({ pods }) =>
      pods.some(({ spec }) => spec.containers[0]?.image === 'cache:2'),
    );
    const terminated = cache.attach({ worker });
    await terminated.reaches('Waiting');
    await terminated.terminate();
    await cache.patch({ spec: { revisionHistoryLimit: 7 } });
    await worker.restart();

    await (await change(newEnv().patch)).reaches('Refused');
    expect((await eventOf(cluster, 'RolloutRefused')).message).toContain('env');

    const last = await change(newImage('cache:4')).then((run) => run.reaches('Refused'));
    expect(last.step).toBe(0);
    await cache.patch({ metadata: onDelete().metadata });
    await cache.ready();
    await cache.attach({ worker }).reaches('Succeeded');
    expect(await cache.images()).toEqual(['cache:4', 'cache:4']);
    expect(startsBy(worker)).toBe(5);
  },
);

test.concurrent(
  'a bad annotation is an Event, and a rollback that needs recreation stalls',
  async ({ cluster }) => {
    const [worker, cache] = await Promise.all([
      cluster.startWorker(),
      cluster.deploy(statefulSet({ replicas: 2, ...onDelete({ stepz: [1] }) })),
    ]);
    await cache.patch(newEnv().patch);
    expect(await eventOf(cluster, 'InvalidAnnotation')).toMatchObject({
      type: 'Warning',
      message: expect.stringContaining('stepz'),
    });
    expect(startsBy(worker)).toBe(0);

    await cache.patch({ metadata: onDelete({ steps: [1, 'pause'] }).metadata });
    const rollout = await startedFor(cache, worker);
    await rollout.reaches('Waiting');
    await rollout.abort();
    expect((await rollout.reaches('Stalled')).message).toContain(
      'revert the template at its source',
    );
    await cache.patch({
      spec: { template: { spec: { containers: [{ name: 'app', env: null }] } } },
    });
    await (await startedFor(cache, worker)).reaches('Succeeded');
    await cache.keptPromises({ disruptions: 2 });
    expect(cache.restartedPods()).toEqual(['cache-1']);
  },
);

test.concurrent(
  'a group moves one workload at a time, while the others are ready',
  async ({ cluster }) => {
    const zone = (name: string) =>
      cluster.deploy(
        statefulSet({ name, replicas: 2, image: 'db:1', ...onDelete({ group: 'db' }) }),
      );
    const [worker, a, b, c] = await Promise.all([
      cluster.startWorker(),
      zone('a'),
      zone('b'),
      zone('c'),
    ]);
    await cluster.nodes.makeUnready('c-0');
    await c.until(
      ({ workload }) => (workload.status as { readyReplicas: number }).readyReplicas < 2,
    );
    await Promise.all([a, b].map((set) => set.patch(newImage('db:2'))));
    const runs = await Promise.all([a, b].map((set) => startedFor(set, worker)));
    for (const run of runs) await run.reaches(({ message }) => message.includes('c, of group db'));
    expect([...a.restartedPods(), ...b.restartedPods()]).toEqual([]);

    await cluster.nodes.makeReady('c-0');
    await Promise.all(runs.map((run) => run.reaches('Succeeded')));
    const moves = cluster.journal.entries.filter(({ image }) => image === 'db:2');
    expect(moves.map(({ pod }) => pod[0]).join('')).toMatch(/^(a+b+|b+a+)$/);
    await Promise.all([a, b].map((set) => set.keptPromises()));
  },
);
