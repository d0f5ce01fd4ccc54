import { describe, vi } from 'vitest';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, type Run, expect, statefulSet, test } from '../../harness/index.js';
import { startRelayedWorker } from '../../harness/relayed-worker.js';
import { newEnv, newImage } from './changes.js';
import { describeRequest } from './counted-requests.js';

const WRITES = ['updateInPlace', 'recreate'];
const ONE_UPDATED = ['cache:1', 'cache:1', 'cache:2'];

/** The run's activities that write pods, as `InPlace cache-1: completed`. */
async function writesOf(run: Run) {
  const events = (await run.history()).events ?? [];
  const endOf = (id) =>
    ['Completed', 'Failed', 'TimedOut', 'Canceled'].find((end) =>
      events.some((each) => each[`activityTask${end}EventAttributes`]?.scheduledEventId.equals(id)),
    );
  return events.flatMap(({ eventId, activityTaskScheduledEventAttributes: scheduled }) => {
    if (!WRITES.includes(scheduled?.activityType?.name ?? '')) return [];
    const actions = JSON.parse(Buffer.from(scheduled!.input!.payloads![1]!.data!).toString());
    return `${actions.map(({ pod }) => pod)} ${endOf(eventId) ?? 'open'}`;
  });
}

/** Resolves once a worker runs the activity of those pods. */
async function untilAhead(run: Run, pods: string) {
  await vi.waitUntil(async () => {
    const { raw } = await run.handle.describe();
    const isRunning = raw.pendingActivities?.some((each) => each.lastStartedTime);
    return isRunning && (await writesOf(run)).includes(`${pods} open`);
  }, PATIENCE_MS);
}

/** The first pod restarts until it is released, and the second one's activity waits for room. */
async function waitingAhead(cluster: Cluster, via = {}, options = {}) {
  const cache = await cluster.deploy(statefulSet());
  const first = await cluster.nodes.hold('ready', 'cache:2', { pod: 'cache-2' });
  const run = await cache.rollout(newImage, options, via);
  await first.reached();
  await untilAhead(run, 'cache-1');
  return { cache, first, run };
}

describe.concurrent('the next activity, scheduled ahead', () => {
  test('waits for room, and then writes', async ({ cluster }) => {
    const { cache, first, run } = await waitingAhead(cluster);
    expect(await run.status()).toMatchObject({ phase: 'Progressing', updated: 0 });
    expect(await cache.images()).toEqual(ONE_UPDATED);
    await first.release();
    expect(await run.reaches('Succeeded')).toMatchObject({ inPlace: 3 });
    expect(await writesOf(run)).toEqual([2, 1, 0].map((n) => `cache-${n} Completed`));
    await cache.keptPromises();
  });

  test('recreates too', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const first = await cluster.nodes.hold('ready', 'cache:1', { pod: 'cache-2' });
    const run = await cache.rollout(newEnv);
    await untilAhead(run, 'cache-1');
    await first.release();
    expect(await run.reaches('Succeeded')).toMatchObject({ recreated: 3 });
    expect(await writesOf(run)).toEqual([2, 1, 0].map((n) => `cache-${n} Completed`));
    await cache.keptPromises();
  });

  test('gives a freed place to the next pod while the rest of its batch restarts', async ({
    cluster,
  }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 4, policy: 'Parallel' }));
    const [slow, quick, third] = await Promise.all(
      [3, 2, 1].map((n) => cluster.nodes.hold('ready', 'cache:2', { pod: `cache-${n}` })),
    );
    const run = await cache.rollout(newImage, { maxUnavailable: 2 });
    await untilAhead(run, 'cache-1,cache-0');
    await quick.release();
    await third.reached();
    expect(await cache.images()).toEqual(['cache:1', 'cache:2', 'cache:2', 'cache:2']);
    await Promise.all([slow.release(), third.release()]);
    expect(await run.reaches('Succeeded')).toMatchObject({ inPlace: 4 });
    await cache.keptPromises();
  });

  test('writes nothing after a pause', async ({ cluster }) => {
    const { cache, first, run } = await waitingAhead(cluster);
    await run.pause();
    await first.release();
    const status = await run.reaches(({ updated }) => updated > 0);
    expect(status).toMatchObject({ phase: 'Paused', updated: 1, inPlace: 1 });
    expect(status.pods.map(({ state }) => state)).toEqual(['Pending', 'Pending', 'Updated']);
    await cache.keptPromisesSoFar({ partition: 1 });
    expect(await cache.images()).toEqual(ONE_UPDATED);
    await run.resume();
    await run.reaches('Succeeded');
    await cache.keptPromises();
  });

  test('writes nothing after an abort', async ({ cluster }) => {
    const { cache, first, run } = await waitingAhead(cluster);
    await run.abort();
    await first.release();
    await run.reaches('RolledBack');
    expect(new Set(cache.restartedPods())).toEqual(new Set(['cache-2']));
  });

  test('writes nothing after a termination', async ({ cluster }) => {
    const worker = await cluster.startWorker(['--no-watch']);
    const { cache, first, run } = await waitingAhead(cluster, { worker });
    await run.terminate();
    await first.release();
    await cache.until(({ workload }) => workload.status.readyReplicas === 3);
    // A worker that is told to stop ends its activities first.
    await worker.stop();
    expect(await cache.images()).toEqual(ONE_UPDATED);
  });

  test('is taken up again after its worker was killed', async ({ cluster }) => {
    const worker = await cluster.startWorker(['--no-watch']);
    const { cache, first, run } = await waitingAhead(cluster, { worker });
    await worker.kill();
    await first.release();
    await worker.start();
    expect(await run.reaches('Succeeded')).toMatchObject({ inPlace: 3 });
    await cache.keptPromises();
  });

  test('gives way to the failure of the pod before it', async ({ cluster }) => {
    const { cache, run } = await waitingAhead(cluster, {}, { timeout: '3s' });
    const { message } = await run.reaches('Stalled');
    expect(message).toMatch(/cache-2 .*not ready/);
    expect(await writesOf(run)).toEqual(['cache-2 Completed', 'cache-1 Failed']);
    expect(await cache.images()).toEqual(ONE_UPDATED);
  });

  test('sees a pod that failed, although its watch is behind', async ({ cluster }) => {
    // The watch delivers the first pod's readiness, and what follows only once a write is sent.
    let [isArmed, seen, held] = [false, '', undefined as Promise<void> | undefined];
    let [letFirstPass, letRestPass] = [() => {}, () => {}];
    const worker = await startRelayedWorker(cluster, {
      onRequest: (asked) => (describeRequest(asked) === 'patch pods' && letRestPass(), false),
      holdBack(asked, part) {
        if (!isArmed || describeRequest(asked) !== 'watch pods') return undefined;
        seen += part;
        if (held || !/"type":"Ready"[^}]*"status":"True".*\n/.test(seen)) return held;
        held = new Promise((resolve) => (letRestPass = resolve));
        return new Promise<void>((resolve) => (letFirstPass = resolve));
      },
    });
    const { cache, first, run } = await waitingAhead(cluster, { worker });
    isArmed = true;
    await first.release();
    await vi.waitUntil(() => held !== undefined, PATIENCE_MS);
    await cache.until(({ workload }) => workload.status.readyReplicas === 3);
    await cache.excuse('cache-2');
    await cluster.nodes.makeUnready('cache-2', { lasting: true });
    await cache.until(({ workload }) => workload.status.readyReplicas === 2);
    letFirstPass();
    await held;
    await vi.waitUntil(
      async () =>
        !(await writesOf(run)).includes('cache-1 open') || (await cache.images())[1] === 'cache:2',
      PATIENCE_MS,
    );
    expect(await cache.images()).toEqual(ONE_UPDATED);
    await cluster.nodes.makeReady('cache-2');
    await run.reaches('Succeeded');
  });
});
