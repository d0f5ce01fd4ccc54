/* The tests' Temporal takes IDs of at most 255 bytes, as one on MySQL or PostgreSQL does. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { describe } from 'vitest';
import { Stayput } from '../../../client/index.js';
import type { Notification } from '../../../core/api/notification.js';
import { type Target, lockId } from '../../../core/api/target.js';
import { rolloutName } from '../../../core/guard/objects.js';
import type { RolloutObject } from '../../../core/objects/rollout-object.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { Cluster } from '../../harness/cluster.js';
import { deployment, statefulSet, test } from '../../harness/index.js';
import { annotated, guardedAs, setImage } from '../managed/managing.js';
import { startPrometheus } from '../safety/prometheus.js';

const patiently = { timeout: PATIENCE_MS, interval: 200 };
const change = { images: { app: 'app:2' } };

/** A namespace of 63 characters, and a worker for it on a task queue of 240. */
async function withLongNames(parent: Cluster, workerArgs: string[] = []) {
  const namespace = parent.namespace.padEnd(63, 'n');
  const cluster = await Cluster.open(parent.sandbox, parent.temporal, namespace);
  parent.afterwards(() => cluster.close());
  const notified: Notification[] = [];
  const receiver = createServer(async (request, response) => {
    notified.push((await json(request)) as Notification);
    response.end();
    cluster.changes.notify();
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  cluster.afterwards(() => receiver.close().closeAllConnections());
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  const taskQueue = namespace.padEnd(240, 'q');
  await cluster.startWorker(['--task-queue', taskQueue, '--notify-url', url, ...workerArgs]);
  const stayput = new Stayput(cluster.temporal, { taskQueue, workerTimeoutMs: PATIENCE_MS });
  return { cluster, taskQueue, stayput, notified };
}

/** Its name has 253 characters, and only the last tells it from another. */
function longDeployment(last: string, metadata: object = {}) {
  const strategy = { rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } };
  return deployment({
    name: last,
    image: 'app:1',
    replicas: 2,
    spec: { strategy },
    metadata: { ...metadata, name: last.padStart(253, 'w') },
  });
}

async function objectOf(cluster: Cluster, target: Target) {
  const objects = await cluster.watch<RolloutObject>('rollouts');
  return () => objects.values().find(({ metadata }) => metadata.name === rolloutName(target));
}

describe.concurrent('with the longest names', () => {
  test('a managed workload is rolled out, checked, steered, found and notified', async ({
    cluster: own,
    expect,
  }) => {
    const prometheus = await startPrometheus();
    own.afterwards(() => prometheus.stop());
    const { cluster, stayput, notified } = await withLongNames(own, [
      `--prometheus-url=${prometheus.url}`,
    ]);
    const checks = [{ name: 'errors', query: 'vector(0)', max: 1 }];
    const { metadata } = annotated({ steps: [1, 'pause', '1s'], checks });
    const web = await cluster.deploy(longDeployment('a', metadata));
    const { target } = web;
    await guardedAs(cluster, web);
    const object = await objectOf(cluster, target);
    await setImage(cluster, web, 'app:2');
    await cluster.until(() => object()?.status?.accepts?.includes('advance'));

    // The worker learns a status just before Temporal has stored it.
    await expect
      .poll(() => stayput.status(target), patiently)
      .toMatchObject({ phase: 'Waiting', target });
    await expect.poll(() => stayput.list(), patiently).toMatchObject([{ target }]);
    const advance = await cluster.stayput(['advance', web.ref, '--via', 'kubernetes']);
    expect(advance).toMatchObject({ code: 0 });
    expect(await stayput.wait(target)).toMatchObject({ phase: 'Succeeded', inPlace: 2, target });
    expect((await stayput.history(target)).runs).toMatchObject([{ phase: 'Succeeded', target }]);
    await cluster.until(() => notified.some(({ event }) => event === 'Succeeded'));
    expect(notified[0]).toMatchObject({ event: 'Started', target });
    expect(await cluster.kubectl('get', 'events', '-o=jsonpath={..reason}')).toContain(
      'RolloutSucceeded',
    );

    const { id } = (await stayput.status(target)).run!;
    const { searchAttributes } = await cluster.temporal.workflow.getHandle(id).describe();
    expect(searchAttributes.StayputNamespace).toEqual([target.namespace]);
    expect(searchAttributes.StayputWorkload).toEqual([expect.stringMatching(/^.{255}$/)]);
  });

  test('a fleet rolls out two workloads whose IDs begin alike', async ({
    cluster: own,
    expect,
  }) => {
    const { cluster, stayput, notified } = await withLongNames(own, ['--no-watch']);
    const webs = await Promise.all(['a', 'b'].map((last) => cluster.deploy(longDeployment(last))));
    const members = webs.map(({ target }) => ({ spec: { target, change, steps: [1, 'pause'] } }));
    const fleet = 'f'.repeat(253);
    const started = await stayput.fleet({ name: fleet, waves: [{ members }] });
    // A fleet learns that its members wait only from their signals.
    await expect
      .poll(() => stayput.status({ fleet }), patiently)
      .toMatchObject({ fleet, members: [{ phase: 'Waiting' }, { phase: 'Waiting' }] });
    for (const { target } of webs) await stayput.signal(target, 'advance');
    expect(await stayput.follow(started)).toMatchObject({ phase: 'Succeeded', fleet });
    for (const web of webs) expect(await web.images()).toEqual(['app:2', 'app:2']);
    await cluster.until(() => notified.some((each) => each.fleet === fleet));
  });

  test('any client is told the ID, which is the lock, and every command works', async ({
    cluster: own,
    expect,
  }) => {
    const { cluster, stayput, taskQueue } = await withLongNames(own);
    // The controller cannot make the pods of a StatefulSet whose name is longer.
    const name = 's'.repeat(52);
    const { target } = await cluster.deploy(statefulSet({ name, image: 'app:1', replicas: 1 }));
    const request = { target: { ...target, kind: 'statefulset' }, change, steps: ['pause'] };
    const guessed = await cluster.start(
      'rollout',
      `${cluster.namespace}/guess`,
      request,
      taskQueue,
    );
    const id = lockId(taskQueue, target);
    expect((await guessed.reaches('Refused')).message).toContain(`must have the ID ${id}, `);

    const object = await objectOf(cluster, target);
    const run = await cluster.start('rollout', id, request, taskQueue);
    await cluster.until(() => object()?.status?.phase === 'Waiting');
    await expect(stayput.replace({ target, pods: [`${name}-0`] })).rejects.toThrow('is running');
    await run.terminate();
    await cluster.until(() => object()?.status?.phase === 'Terminated');

    expect(await stayput.plan({ target, change })).toMatchObject({ pods: [{ method: 'InPlace' }] });
    for (const start of [
      () => stayput.start({ target, change }),
      () => stayput.scale({ target, replicas: 2 }),
      () => stayput.replace({ target, pods: [`${name}-1`] }),
    ]) {
      expect(await stayput.follow(await start())).toMatchObject({ phase: 'Succeeded', target });
    }
    expect(await stayput.unpin({ target })).toMatchObject({ policy: 'None' });
  });
});
