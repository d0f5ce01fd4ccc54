import { setImmediate } from 'node:timers/promises';
import { vi } from 'vitest';
import {
  LONG_HEARTBEAT_TIMEOUT_MS,
  heartbeatIntervalFor,
} from '../../../core/progress/heartbeats.js';
import { Informers } from '../../../kube/informers/informers.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Run, expect, statefulSet, test } from '../../harness/index.js';
import { newImage } from './changes.js';

/** The run's one pending activity, once a worker has it. */
function waitOf(run: Run) {
  return vi.waitFor(
    async () => {
      const { pendingActivities } = (await run.handle.describe()).raw;
      expect(pendingActivities).toMatchObject([{ activityType: { name: 'wait' }, state: 2 }]);
      return pendingActivities![0];
    },
    { timeout: PATIENCE_MS, interval: 200 },
  );
}

const tomorrow = new Date(Date.now() + 2 * 86_400_000).toLocaleString('en', {
  weekday: 'short',
  timeZone: 'UTC',
});

test.concurrent.for([
  ['a pause', { steps: [1, 'pause'] }, 'cache:2', 'Waiting'],
  ['a timer', { steps: [1, '1d'] }, 'cache:2', 'Waiting'],
  [
    'a window',
    { windows: [{ days: [tomorrow], from: '01:00', to: '02:00' }] },
    'cache:2',
    'Waiting',
  ],
  ['a stall', {}, 'cache:2-crash', 'Stalled'],
])(
  'in %s, heartbeats cost fewer than 1,500 actions a day',
  async ([, options, image, phase], { cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const run = await cache.rollout({ images: { app: image } }, options);
    await run.reaches(phase);
    const { activityId } = await waitOf(run);
    const scheduled = (await run.history()).events!.map(
      (event) => event.activityTaskScheduledEventAttributes,
    );
    const { heartbeatTimeout } = scheduled.find((each) => each?.activityId === activityId)!;
    expect(
      86_400_000 / heartbeatIntervalFor(Number(heartbeatTimeout!.seconds) * 1000),
    ).toBeLessThan(1500);
  },
);

test.concurrent(
  "after a waiting rollout's worker has died, another sees a lost pod and tampering",
  async ({ cluster }) => {
    // So a test that waited for the heartbeat timeout would fail.
    expect(PATIENCE_MS).toBeLessThan(LONG_HEARTBEAT_TIMEOUT_MS / 2);
    const first = await cluster.startWorker(['--no-watch']);
    const cache = await cluster.deploy(statefulSet());
    const run = await cache.rollout(newImage, { steps: [1, 'pause'] }, { worker: first });
    await run.reaches('Waiting');
    const before = await waitOf(run);

    // A worker that starts takes the wait, although nothing has changed.
    await first.restart();
    await vi.waitFor(
      async () =>
        expect((await waitOf(run)).lastWorkerIdentity).not.toBe(before.lastWorkerIdentity),
      PATIENCE_MS,
    );

    const second = await cluster.startWorker(['--no-watch']);
    const ready = await cluster.nodes.hold('ready', 'cache:2');
    await cache.deletePod('cache-2');
    await run.reaches(({ updated }) => updated === 0);
    await ready.release();
    await run.reaches(({ phase, updated }) => phase === 'Waiting' && updated === 1);

    const { lastWorkerIdentity } = await waitOf(run);
    await [first, second].find(({ pid }) => lastWorkerIdentity!.startsWith(`${pid}@`))!.kill();
    await cluster.kubectl('set', 'image', cache.ref, 'app=cache:3');
    expect((await run.reaches('Stalled')).message).toContain('kubectl-set');
  },
);

test('a wait that was cancelled before it began ends at once', async ({ cluster }) => {
  const { target } = await cluster.deploy(statefulSet({ replicas: 0 }));
  const informers = new Informers(cluster.kube);
  cluster.afterwards(() => informers.stop());
  const first = await informers.use(target, (informer) => {
    const waiting = informer.changed(LONG_HEARTBEAT_TIMEOUT_MS, AbortSignal.abort());
    return Promise.race([waiting.then(() => 'ended'), setImmediate('still waiting')]);
  });
  expect(first).toBe('ended');
});
