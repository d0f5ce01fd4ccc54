import { readFile, readdir, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, inject } from 'vitest';
import { parse } from 'yaml';
import { queryRange } from '../../../activities/checks/prometheus.js';
import type { Check } from '../../../core/api/spec.js';
import { CheckEvaluator } from '../../../core/hooks/checks.js';
import { freePort } from '../../../sandbox/index.js';
import { startWorker } from '../../../sandbox/worker.js';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';
import { type Prometheus, startGateway, startPrometheus } from './prometheus.js';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const next = { images: { app: 'cache:2' } };
const worker = { taskQueue: `checks-${process.pid}` };
let prometheus: Prometheus;

beforeAll(async () => {
  prometheus = await startPrometheus();
  const { env, workerKubeconfig } = inject('sandbox');
  await startWorker(prometheus.processes, {
    name: 'worker',
    args: ['--task-queue', worker.taskQueue, '--no-watch', '--prometheus-url', prometheus.url],
    env: { ...env, KUBECONFIG: workerKubeconfig },
  });
});
afterAll(() => prometheus?.stop());

async function canary(cluster: Cluster, query: string, time: string, options = {}, via = worker) {
  const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
  const checks = [{ name: 'errors', query, max: 0.01 }];
  const spec = { steps: [1, time], checks, ...options };
  return { cache, rollout: await cache.rollout(next, spec, { worker: via }) };
}

test.concurrent('a check within its bounds lets the rollout go on', async ({ cluster }) => {
  await prometheus.set('healthy', 0);
  const { cache, rollout } = await canary(cluster, 'healthy', '2s');
  await rollout.reaches('Succeeded');
  const [first, second] = cluster.journal.all({ type: 'started', image: 'cache:2' });
  expect(second!.time - first!.time).toBeGreaterThanOrEqual(2000);
  await cache.keptPromises();
});

test.concurrent('a check that turns bad midway rolls back at once', async ({ cluster }) => {
  await prometheus.set('worsening', 0);
  const { cache, rollout } = await canary(cluster, 'worsening', '1m', { onFailure: 'Rollback' });
  await rollout.reaches('Waiting');
  await prometheus.set('worsening', 0.25);
  expect((await rollout.reaches('RolledBack')).message).toMatch(
    /check errors was 0.25 for \{.*job="test"\}, above its max of 0.01/,
  );
  expect(cache.disruptions()).toEqual({ 'cache-1': 2 });
  await cache.keptPromises({ disruptions: 2 });
});

/** Every check that the manual or an example shows. */
async function documentedChecks(): Promise<Check[]> {
  const files = await Promise.all(
    ['docs', 'examples'].map(async (folder) =>
      (await readdir(join(ROOT, folder), { recursive: true })).map((name) => join(folder, name)),
    ),
  );
  const texts = await Promise.all(
    ['README.md', ...files.flat()]
      .filter((file) => /\.(md|yaml|sh|ts)$/.test(file))
      .map(async (file) => ({ file, text: await readFile(join(ROOT, file), 'utf8') })),
  );
  return texts.flatMap(({ file, text }) =>
    [...text.matchAll(/\{ name: \w+, query: '.*?'.*?\}/g)].map(([check], index) => ({
      ...parse(check),
      name: `${basename(file).replace(/\W/g, '-')}-${index}`,
    })),
  );
}

test.concurrent(
  "the manual's checks pass a service that has had no error, and fail one that has many",
  async ({ cluster }) => {
    const checks = await documentedChecks();
    expect(checks.map(({ name }) => name)).toContain('first-workload-md-0');
    const { cache, rollout } = await canary(cluster, '', '2s', { checks, onFailure: 'Rollback' });
    await rollout.reaches('Succeeded');

    await prometheus.set('cache_errors_total', 1);
    await prometheus.set('cache_errors_total', 1000);
    const now = Math.floor(Date.now() / 1000) * 1000;
    const times = { first: now, last: now, every: 1000 };
    for (const check of checks) {
      const series = await queryRange(prometheus, check.query, times, AbortSignal.timeout(60_000));
      expect(new CheckEvaluator(check, 0).failureIn(series, times)).toContain('above its max');
    }
    await cache.keptPromises();
  },
);

for (const [query, why] of [
  ['never_exported', 'had no data'],
  ['0 / 0', 'was NaN'],
] as const) {
  test.concurrent(`a check that ${why} does not pass`, async ({ cluster }) => {
    const { cache, rollout } = await canary(cluster, query, '2s');
    expect((await rollout.reaches('Stalled')).message).toContain(`check errors ${why}`);
    expect(cache.restartedPods()).toEqual(['cache-1']);
  });
}

test.concurrent('advance after a failed check judges the step again', async ({ cluster }) => {
  await prometheus.set('recovering', 1);
  const { cache, rollout } = await canary(cluster, 'recovering', '2s');
  await rollout.reaches('Stalled');
  await prometheus.set('recovering', 2);
  await rollout.advance();
  await rollout.reaches(({ phase, message }) => phase === 'Stalled' && message.includes('was 2'));
  expect(cache.restartedPods()).toEqual(['cache-1']);
  await prometheus.set('recovering', 0);
  await rollout.advance();
  await rollout.reaches('Succeeded');
  await cache.keptPromises();
});

test.concurrent('advance ends a timed step that is being judged', async ({ cluster }) => {
  const { cache, rollout } = await canary(cluster, 'vector(0)', '1h');
  await rollout.reaches('Waiting');
  await rollout.advance();
  await rollout.reaches('Succeeded');
  await cache.keptPromises();
});

test.concurrent('a query that Prometheus rejects is refused unwritten', async ({ cluster }) => {
  const { cache, rollout } = await canary(cluster, 'rate(errors[', '1s');
  expect((await rollout.reaches('Refused')).message).toMatch(/checks\[0\].query.*parse error/);
  expect((await cache.get()).metadata.generation).toBe(1);
});

test.concurrent('a Prometheus that does not answer is not a pass', async ({ cluster }) => {
  const alone = await cluster.startWorker([
    '--prometheus-url',
    `http://127.0.0.1:${await freePort()}`,
  ]);
  const { cache, rollout } = await canary(cluster, 'vector(0)', '1s', {}, alone);
  expect((await rollout.reaches('Stalled')).message).toContain('no answer from Prometheus');
  expect(cache.restartedPods()).toEqual(['cache-1']);
});

test.concurrent('a spike while no worker was alive is judged afterwards', async ({ cluster }) => {
  const [killable] = await Promise.all([
    cluster.startWorker(['--prometheus-url', prometheus.url]),
    prometheus.set('spiking', 0),
  ]);
  const { cache, rollout } = await canary(cluster, 'spiking', '1m', {}, killable);
  await rollout.reaches('Waiting');
  await killable.kill();
  await prometheus.set('spiking', 1);
  await prometheus.set('spiking', 0);
  await killable.start();
  expect((await rollout.reaches('Stalled')).message).toContain('check errors was 1 ');
  expect(cache.restartedPods()).toEqual(['cache-1']);
});

test.concurrent(
  'a hosted Prometheus gets a token that rotates, and a partial answer is no pass',
  async ({ cluster }) => {
    const gateway = await startGateway(prometheus, 'second-token', 'team-a');
    cluster.afterwards(gateway.close);
    const tokenFile = join(cluster.sandbox.dir, `${cluster.namespace}.token`);
    await writeFile(tokenFile, 'first-token\n');
    const hosted = await cluster.startWorker(
      ['--no-watch', '--prometheus-url', gateway.url, '--prometheus-token-file', tokenFile],
      { STAYPUT_PROMETHEUS_HEADERS: 'X-Scope-OrgID: team-a' },
    );
    const steps = [1, 'pause', '1s'];
    const { cache, rollout: refused } = await canary(cluster, 'vector(0)', '', { steps }, hosted);
    const { message } = await refused.reaches('Refused');
    expect(message).toContain('cannot query Prometheus: HTTP 401');
    expect(message).not.toContain('first-token');
    expect((await cache.get()).metadata.generation).toBe(1);

    await writeFile(tokenFile, 'second-token\n');
    const checks = [{ name: 'errors', query: 'vector(0)', max: 0.01 }];
    const rollout = await cache.rollout(next, { steps, checks }, { worker: hosted });
    await rollout.reaches('Waiting');
    gateway.warnings = ['a store is away'];
    await rollout.advance();
    expect((await rollout.reaches('Stalled')).message).toMatch(/not judged.*a store is away/);
    expect(cache.restartedPods()).toEqual(['cache-1']);
    gateway.warnings = ['PromQL info: metric might not be a counter'];
    await rollout.advance();
    await rollout.reaches('Succeeded');
  },
);
