import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { request as forward } from 'node:https';
import { join } from 'node:path';
import { vi } from 'vitest';
import { Kube } from '../../../kube/client.js';
import { Watch } from '../../../kube/watch.js';
import { expect, path, statefulSet, test } from '../../harness/index.js';
import { newImage } from './changes.js';

/** A line to the real API server that a test can disturb. */
async function openLine(cluster) {
  const line = {
    connections: 0,
    refusals: [],
    /** Answers for the next requests that open a watch. */
    watchRefusals: [],
    requests: [],
    watches: new Set(),
    muted: new Set(),
    kubeconfig: join(cluster.sandbox.dir, `${cluster.namespace}.kubeconfig`),
  };
  const { agent, headers } = await cluster.kube.connection.credentials();
  const server = createServer((request, response) => {
    const query = new URL(request.url, 'http://line').searchParams;
    line.requests.push({ at: Date.now(), query: Object.fromEntries(query) });
    if (query.has('watch') && line.watchRefusals.length > 0) {
      return response.writeHead(line.watchRefusals.shift(), { 'Retry-After': 1 }).end();
    }
    const refusal = line.refusals.shift();
    if (refusal === 'silence') return;
    if (refusal) return response.writeHead(refusal).end();
    const options = {
      agent,
      method: request.method,
      headers: { ...request.headers, ...headers, host: '127.0.0.1' },
    };
    const upstream = forward(cluster.kube.connection.server + request.url, options, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      if (request.url.includes('watch=true') && request.url.includes('/pods')) {
        line.watches.add(response);
      }
      answer.on(
        'data',
        (chunk) => line.muted.has(response) || response.writableEnded || response.write(chunk),
      );
      answer.on('end', () => response.end()).on('error', () => response.destroy());
    });
    response.on('close', () => line.watches.delete(response) && upstream.destroy());
    request.pipe(upstream.on('error', () => response.destroy()));
  });
  server.on('connection', () => line.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cluster.afterwards(() => server.close().closeAllConnections());
  const address = `http://127.0.0.1:${server.address().port}`;
  const config = {
    'current-context': 'line',
    contexts: [{ name: 'line', context: { cluster: 'line', user: 'line' } }],
    users: [{ name: 'line', user: {} }],
  };
  await writeFile(
    line.kubeconfig,
    JSON.stringify({
      ...config,
      clusters: [{ name: 'line', cluster: { server: address, 'insecure-skip-tls-verify': true } }],
    }),
  );
  return line;
}

test.concurrent(
  'requests share a connection, and outlast 429, 5xx and silence',
  async ({ cluster }) => {
    const line = await openLine(cluster);
    const kube = new Kube({ kubeconfig: line.kubeconfig, timeoutMs: 3000 });
    const read = () => kube.get(path('namespaces', undefined, cluster.namespace));
    for (let count = 0; count < 5; count++) await read();
    expect(line.connections).toBe(1);
    line.refusals.push(429, 503, 'silence');
    expect((await read()).metadata.name).toBe(cluster.namespace);
    line.refusals.push(403);
    await expect(read()).rejects.toMatchObject({ code: 403 });
  },
);

test.concurrent('a watch that falls silent lists again', async ({ cluster }) => {
  const line = await openLine(cluster);
  const onChange = () => cluster.changes.notify();
  const watch = new Watch(
    new Kube({ kubeconfig: line.kubeconfig }),
    path('pods', cluster.namespace),
    { idleMs: 1500, onChange },
  );
  cluster.afterwards(() => watch.stop());
  line.muted.has = (response) => line.watches.has(response);
  await watch.ready;
  await cluster.deploy(statefulSet({ replicas: 1 }));
  await cluster.until(() => watch.items.size === 1);
  expect(watch.values()[0].metadata.name).toBe('cache-0');
});

/** A watch on ConfigMaps that records what it holds each time it says that it is live. */
async function watchThrough(line, cluster) {
  const at = path('configmaps', cluster.namespace);
  const states = [];
  const kube = new Kube({ kubeconfig: line.kubeconfig });
  const watch = new Watch(kube, at, {
    query: { labelSelector: 'watched' },
    onState(error) {
      states.push(error ? (error.code ?? error.name) : watch.items.size);
      cluster.changes.notify();
    },
  });
  cluster.afterwards(() => watch.stop());
  const create = (name, labels = { watched: 'yes' }) =>
    cluster.kube.create(at, { metadata: { name, labels } });
  const lists = () => line.requests.filter(({ query }) => query.labelSelector && !query.watch);
  return { watch, kube, states, create, lists };
}

test.concurrent(
  'after a 429 or 503, a watch waits as told and does not list',
  async ({ cluster }) => {
    const line = await openLine(cluster);
    line.watchRefusals.push(429, 503);
    const { watch, states, create, lists } = await watchThrough(line, cluster);
    await cluster.until(() => states.includes(429));
    expect(watch.live).toBe(false);
    // Until the changes have been made, the watch must stay refused.
    line.watchRefusals.push(...Array(100).fill(503));
    await create('first');
    const { metadata } = await create('second');
    await create('unwatched', {});
    await cluster.until(() => states.includes(503));
    expect(watch.hasSeen(metadata.resourceVersion)).toBe(false);
    line.watchRefusals.length = 0;

    await cluster.until(() => watch.live);
    expect(states.filter((state) => state < 400)).toEqual([0, 2]);
    expect(watch.hasSeen(metadata.resourceVersion)).toBe(true);
    expect(lists()).toHaveLength(1);
    const [first, second] = line.requests.filter(({ query }) => query.watch);
    expect(second.at - first.at).toBeGreaterThanOrEqual(990);
    expect(second.query.resourceVersion).toBe(first.query.resourceVersion);
  },
);

test.concurrent(
  'a watch resumes after a dropped connection, and lists after a 410',
  async ({ cluster }) => {
    const line = await openLine(cluster);
    const { watch, kube, states, create, lists } = await watchThrough(line, cluster);
    const { agent } = await kube.connection.credentials();
    await create('first');
    await vi.waitUntil(() => watch.items.size === 1 && line.requests.length > 1, 60_000);
    agent.destroy();
    await cluster.until(() => states.includes('Unreachable') && watch.live);
    expect(lists()).toHaveLength(1);

    line.watchRefusals.push(410);
    agent.destroy();
    await cluster.until(() => states.includes(410) && watch.live);
    expect(lists()).toHaveLength(2);
    expect(watch.items.size).toBe(1);
  },
);

test.concurrent(
  'a watch that ends or lags neither hangs a rollout nor lets it decide on old news',
  async ({ cluster }) => {
    const line = await openLine(cluster);
    const worker = await cluster.startWorker(['--no-watch'], { KUBECONFIG: line.kubeconfig });
    const cache = await cluster.deploy(statefulSet());
    const pull = await cluster.nodes.hold('pull', 'cache:2');
    const rollout = await cache.rollout(newImage, { steps: [1, 'pause'] }, { worker });
    await pull.reached();
    for (const watch of line.watches) watch.end();
    await pull.release();
    await rollout.reaches('Waiting');
    await cache.until(
      ({ workload }) => workload.spec.updateStrategy.rollingUpdate?.partition === 2,
    );
    await rollout.advance({ to: 2 });
    await rollout.reaches(({ phase, updated }) => phase === 'Waiting' && updated === 2);

    // From here the worker's copy says that all is well, while cache-2 is down.
    await vi.waitUntil(() => line.watches.size === 1, 60_000);
    for (const watch of line.watches) line.muted.add(watch);
    await cluster.nodes.makeUnready('cache-2');
    await cache.until(({ workload }) => workload.status.readyReplicas === 2);
    await rollout.advance();
    await rollout.reaches(({ message }) => message.includes('cache-2 to be ready'));
    expect(cache.restartedPods()).toEqual(['cache-2', 'cache-1']);
    await cluster.nodes.makeReady('cache-2');
    await rollout.reaches('Succeeded');
    await cache.keptPromises();
  },
);
