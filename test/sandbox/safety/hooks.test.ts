import type { ServerResponse } from 'node:http';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import type { HookInput } from '../../../core/progress/hook-calls.js';
import { freePort } from '../../../sandbox/index.js';
import {
  type Cluster,
  container,
  daemonSet,
  deployment,
  expect,
  path,
  statefulSet,
  test,
} from '../../harness/index.js';
import { protect } from './disruption-budget.js';
import { answersOf, currentDetailsOf, summariesOf } from './history.js';
import { servePods } from './pod-servers.js';

const next = { images: { app: 'cache:2' } };

Runtime.install({ logger: new DefaultLogger('ERROR') });

async function usersWorker(cluster: Cluster, taskQueue: string, activities: object) {
  const connection = await NativeConnection.connect({ address: cluster.sandbox.temporalAddress });
  cluster.afterwards(() => connection.close());
  return Worker.create({ connection, taskQueue, activities });
}

test.concurrent('http hooks run in order around each restart', async ({ cluster }) => {
  const port = await freePort();
  const app = { ports: [{ name: 'admin', containerPort: port }] };
  const cache = await cluster.deploy(statefulSet({ replicas: 2, app }));
  const { calls } = await servePods(cluster, cache, (call, reply) => reply.end(call.pod), port);
  const handOff = { port: 'admin', path: '/step-down', method: 'POST' as const, body: 'now' };
  const hooks = {
    beforeUpdate: [{ http: { ...handOff, headers: { 'X-Why': 'rollout' } } }, { http: { port } }],
    afterReady: [{ http: { port, path: '/synced?lag=0' } }],
  };
  const rollout = await cache.rollout(next, { hooks });
  await rollout.reaches('Succeeded');
  expect(calls.map(({ pod, method, url, image }) => `${pod} ${image} ${method} ${url}`)).toEqual(
    ['cache-1', 'cache-0'].flatMap((pod) => [
      `${pod} cache:1 POST /step-down`,
      `${pod} cache:1 GET /`,
      `${pod} cache:2 GET /synced?lag=0`,
    ]),
  );
  expect(calls[0]).toMatchObject({ body: 'now', headers: { 'x-why': 'rollout' } });
  expect(await answersOf(rollout, 'callHook')).toEqual(calls.map(({ pod }) => `200 ${pod}`));
  await cache.keptPromises();
});

test.concurrent('a ready pod that has not caught up holds the next', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
  await protect(cluster, { maxUnavailable: 1 }, 1);
  let synced = false;
  const { port, calls } = await servePods(cluster, cache, (_, reply) =>
    reply.writeHead(synced ? 200 : 503).end(),
  );
  const rollout = await cache.rollout(next, { hooks: { afterReady: [{ http: { port } }] } });
  await cluster.until(() => calls.length >= 3);
  expect(cache.restartedPods()).toEqual(['cache-1']);
  expect((await rollout.status()).message).toContain('cache-1 to pass its afterReady hooks');
  await expect(cache.evictPod('cache-0')).rejects.toMatchObject({ code: 429 });
  synced = true;
  await rollout.reaches('Succeeded');
  await cache.keptPromises();
});

test.concurrent('a hook out of retries stalls, and advance tries it again', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  let status = 409;
  const { port, calls } = await servePods(cluster, cache, (_, reply) =>
    reply.writeHead(status).end('no\n[successor](x)'),
  );
  const beforeUpdate = [{ http: { port, path: '/*step*_down' }, retries: 1 }];
  const rollout = await cache.rollout(next, { hooks: { beforeUpdate } });
  expect((await rollout.reaches('Stalled')).message).toContain(
    'cache-0 failed its beforeUpdate hook GET /*step*_down: 409 no [successor](x)',
  );
  // The Temporal UI renders both of these as Markdown, which a hair space turns off in a summary.
  expect(await summariesOf(rollout)).toContain(
    'cache-0: beforeUpdate hook GET /*\u200astep*\u200a_\u200adown',
  );
  expect(await currentDetailsOf(rollout)).toContain(
    String.raw`GET /\*step\*\_down: 409 no \[successor\](x)`,
  );
  expect(calls).toHaveLength(2);
  expect(cache.restartedPods()).toEqual([]);
  status = 204;
  await rollout.advance();
  await rollout.reaches('Succeeded');
  await cache.keptPromises();
});

test.concurrent('a hand-off from before a stall is made again', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
  await protect(cluster, { minAvailable: 1 }, 1);
  const quorum = path('poddisruptionbudgets', cluster.namespace, 'quorum');
  const allow = (minAvailable: number) => cluster.kube.patch(quorum, { spec: { minAvailable } });
  const { port, calls } = await servePods(cluster, cache, async (_, reply) => {
    if (calls.length === 1) await allow(2);
    reply.end();
  });
  const hooks = { beforeUpdate: [{ http: { port } }] };
  const rollout = await cache.rollout(next, { hooks, timeout: '3s', steps: [1, 'pause'] });
  await rollout.reaches('Stalled');
  await allow(1);
  await rollout.advance();
  await rollout.reaches('Waiting');
  expect(calls.map(({ pod }) => pod)).toEqual(['cache-1', 'cache-1']);
});

test.concurrent('a hook that never answers fails at its deadline', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
  const { port } = await servePods(cluster, cache, ({ image }, reply) => {
    if (image === 'cache:1') reply.end();
  });
  const hooks = { afterReady: [{ http: { port }, timeout: '2s' }] };
  const rollout = await cache.rollout(next, { hooks, onFailure: 'Rollback' });
  expect((await rollout.reaches('RolledBack')).message).toContain('no answer in 2s');
  expect(cache.disruptions()).toEqual({ 'cache-1': 2 });
  await cache.keptPromises({ disruptions: 2 });
});

test.concurrent('a redirect is not followed, and an endless answer is cut', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const { port, calls } = await servePods(cluster, cache, ({ url }, reply) =>
    url === '/log' ? reply.write('x'.repeat(1e6)) : reply.writeHead(302, { Location: '/' }).end(),
  );
  const beforeUpdate = ['/log', '/moved'].map((path) => ({ http: { port, path }, retries: 0 }));
  const rollout = await cache.rollout(next, { hooks: { beforeUpdate } });
  expect((await rollout.reaches('Stalled')).message).toContain('GET /moved: 302');
  expect(calls.map(({ url }) => url)).toEqual(['/log', '/moved']);
  expect(await answersOf(rollout, 'callHook')).toEqual([`200 ${'x'.repeat(2048)}…`]);
});

test.concurrent('a pod that is lost during its hook fails nothing', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const { port, calls } = await servePods(cluster, cache, () => undefined);
  const rollout = await cache.rollout(next, { hooks: { beforeUpdate: [{ http: { port } }] } });
  await cluster.until(() => calls.length > 0);
  await cache.deletePod('cache-0');
  await rollout.reaches('Succeeded');
  expect(await cache.images()).toEqual(['cache:2']);
});

test.concurrent(
  'a plain worker refuses exec, and reruns a hook after being killed',
  async ({ cluster }) => {
    const [worker, cache] = await Promise.all([
      cluster.startWorker(),
      cluster.deploy(statefulSet({ replicas: 1 })),
    ]);
    const replies: ServerResponse[] = [];
    const { port } = await servePods(cluster, cache, (_, reply) => {
      replies.push(reply);
      cluster.changes.notify();
    });
    const exec = { afterReady: [{ exec: { command: ['true'] } }] };
    const refused = await (
      await cache.rollout(next, { hooks: exec }, { worker })
    ).reaches('Refused');
    expect(refused.message).toContain('--allow-exec');

    const hooks = { beforeUpdate: [{ http: { port }, retries: 0 }] };
    const rollout = await cache.rollout(next, { hooks }, { worker });
    await cluster.until(() => replies[0]);
    await worker.restart();
    const second = await cluster.until(() => replies[1]);
    expect(cache.restartedPods()).toEqual([]);
    second.end();
    await rollout.reaches('Succeeded');
    await cache.keptPromises();
  },
);

test.concurrent('exec hooks run in the container, and show how they ended', async ({ cluster }) => {
  await cluster.grant('exec');
  const cache = await cluster.deploy(
    statefulSet({ replicas: 1, containers: [container('tools', 'tools:1')] }),
  );
  const hooks = {
    beforeUpdate: [{ exec: { command: ['echo', 'a b', '&c=d'] } }],
    afterReady: [{ exec: { command: ['synced'], container: 'tools' }, retries: 0 }],
  };
  const rollout = await cache.rollout(next, { hooks });
  expect((await rollout.reaches('Stalled')).message).toContain(
    'cache-0 failed its afterReady hook exec synced: exec: "synced": executable file not found',
  );
  expect(cluster.journal.all({ type: 'exec' })).toMatchObject([
    { container: 'app', image: 'cache:1', command: ['echo', 'a b', '&c=d'] },
    { container: 'tools', command: ['synced'] },
  ]);
  expect(await answersOf(rollout, 'callHook')).toEqual(['exit 0 a b &c=d']);
});

test.concurrent("an activity hook runs on the user's own worker", async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const taskQueue = `ops-${cluster.namespace}`;
  const inputs: HookInput[] = [];
  const handOff = async (input: HookInput) => {
    if (inputs.push(input) === 1) throw new Error('election in progress');
    return 'handed off';
  };
  const theirs = await usersWorker(cluster, taskQueue, { handOff });
  const hooks = {
    beforeUpdate: [{ activity: { name: 'handOff', taskQueue, input: { to: 'any' } } }],
    afterReady: [{ activity: { name: 'synced', taskQueue: `no-${taskQueue}` }, timeout: '1s' }],
  };
  const rollout = await cache.rollout(next, { hooks });
  expect((await theirs.runUntil(rollout.reaches('Stalled'))).message).toContain(
    `activity synced: no answer in 1s from a worker on task queue no-${taskQueue}`,
  );
  const { name: pod, uid, node, ip } = (await cache.identities())[0]!;
  const facts = { target: cache.target, rollingBack: false, input: { to: 'any' } };
  expect(inputs).toEqual(Array(2).fill({ stage: 'beforeUpdate', pod, uid, node, ip, ...facts }));
  expect(await answersOf(rollout, 'handOff')).toEqual(['handed off']);
});

test.concurrent('hooks and checks that cannot work are refused unwritten', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const { generation } = (await cache.get()).metadata;
  const refusalOf = async (options: Parameters<typeof cache.rollout>[1]) =>
    (await (await cache.rollout(next, options)).reaches('Refused')).message;
  const exec = { command: ['true'], container: 'tools' };
  expect(await refusalOf({ hooks: { afterReady: [{ exec }] } })).toContain(
    'hooks.afterReady[0].exec',
  );
  expect(await refusalOf({ hooks: { beforeUpdate: [{ http: { port: 'admin' } }] } })).toContain(
    'hooks.beforeUpdate[0].http.port',
  );
  const checks = [{ name: 'up', query: 'up', min: 1 }];
  expect(await refusalOf({ steps: ['1s'], checks })).toContain('--prometheus-url');
  expect((await cache.get()).metadata.generation).toBe(generation);
});

test.concurrent('hooks surround the recreation of every kind of pod', async ({ cluster }) => {
  const taskQueue = `ops-${cluster.namespace}`;
  const inputs: HookInput[] = [];
  const theirs = await usersWorker(cluster, taskQueue, {
    note: async (input: HookInput) => void inputs.push(input),
  });
  const note = [{ activity: { name: 'note', taskQueue } }];
  const options = {
    strategy: 'Recreate' as const,
    hooks: { beforeUpdate: note, afterReady: note },
  };
  const recreate = async (manifest: Parameters<Cluster['deploy']>[0]) => {
    const workload = await cluster.deploy(manifest);
    const uids = async () => (await workload.identities()).map(({ uid }) => uid).sort();
    const called = (stage: string) =>
      inputs
        .filter((input) => input.target.kind === manifest.kind && input.stage === stage)
        .map(({ uid }) => uid)
        .sort();
    const old = await uids();
    await (await workload.rollout({ images: { app: 'app:2' } }, options)).reaches('Succeeded');
    expect(called('beforeUpdate'), manifest.kind).toEqual(old);
    expect(called('afterReady'), manifest.kind).toEqual(await uids());
  };
  const manifests = [statefulSet({ replicas: 1 }), deployment({ replicas: 2 }), daemonSet()];
  await theirs.runUntil(Promise.all(manifests.map(recreate)));
});
