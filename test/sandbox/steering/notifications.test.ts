import { describe } from 'vitest';
import { expect, statefulSet, test } from '../../harness/index.js';
import { SECRET, startReceiver } from './receiver.js';

const readable = (history: object) =>
  JSON.stringify(history, (key, value) =>
    key === 'data' && typeof value === 'string' ? Buffer.from(value, 'base64').toString() : value,
  );

describe.concurrent('notifications', () => {
  test('hold no rollout up, and arrive in order after a worker is killed', async ({ cluster }) => {
    const receiver = await startReceiver(cluster);
    receiver.answer = () => (receiver.attempts.length === 0 ? 503 : undefined);
    const [worker, cache] = await Promise.all([
      cluster.startWorker(['--no-watch', '--ui-url=https://ui.example/'], {
        STAYPUT_NOTIFY_URL: receiver.url,
      }),
      cluster.deploy(statefulSet({ replicas: 2 })),
    ]);
    const run = await cache.rollout(
      { images: { app: 'cache:2' } },
      { steps: [1, 'pause'] },
      { worker },
    );
    await run.reaches('Waiting');
    await run.advance();
    await run.reaches('Succeeded');
    await cluster.until(() => receiver.attempts.length >= 2);
    expect(receiver.delivered).toEqual([]);
    const notifying = cluster.temporal.workflow.getHandle(`${run.handle.workflowId}/notify`);
    const pending = JSON.stringify((await notifying.describe()).raw);
    expect(pending).toContain('A notification was not delivered');

    await worker.kill();
    receiver.answer = () => 200;
    await worker.start();
    await notifying.result();
    const { delivered, attempts } = receiver;
    expect(delivered.map(({ event }) => event)).toEqual(['Started', 'Waiting', 'Succeeded']);
    expect(attempts[0]).toEqual(delivered[0]);
    const { runId } = await run.handle.describe();
    expect(delivered[1]).toMatchObject({
      target: cache.target,
      phase: 'Waiting',
      message: expect.stringMatching(/advance/),
      text: expect.stringMatching(/cache is waiting/),
      link: `https://ui.example/namespaces/default/workflows/${encodeURIComponent(run.handle.workflowId)}/${runId}/user-metadata`,
    });
    const histories = [await run.history(), await notifying.fetchHistory()].map(readable);
    const objects = await cluster.kubectl('get', 'stay,events', '-o=json');
    for (const kept of [...histories, pending, objects, worker.output()]) {
      expect(kept).not.toContain(SECRET);
    }
  });

  test('tell of a stall once, with its evidence, and of the rollback', async ({ cluster }) => {
    await cluster.grant('logs');
    const receiver = await startReceiver(cluster);
    const app = { terminationMessagePolicy: 'FallbackToLogsOnError' };
    const [worker, cache] = await Promise.all([
      cluster.startWorker(['--no-watch', '--notify-url', receiver.url]),
      cluster.deploy(statefulSet({ replicas: 2, app, knobs: { backOff: 100 } })),
    ]);
    const run = await cache.rollout({ images: { app: 'cache:2-crash' } }, {}, { worker });
    await run.reaches('Stalled');
    const restarts = async () =>
      (await cache.pods())[1]!.status!.containerStatuses![0]!.restartCount;
    const crashesAgain = async (times: number) => {
      const goal = (await restarts()) + times;
      await cache.until(({ pods }) =>
        pods.some(({ status }) => status!.containerStatuses![0]!.restartCount >= goal),
      );
    };
    const rows = async () =>
      (await run.history()).events!.filter((event) => event.activityTaskScheduledEventAttributes)
        .length;
    await cluster.until(() => receiver.delivered.length === 2);
    await crashesAgain(1);
    await run.reaches(({ pods }) => pods[1]!.state === 'Failed');
    const before = await rows();
    await crashesAgain(2);
    expect(await rows()).toBe(before);

    await run.handle.signal('abort', { by: 'bob', reason: '<!channel> again' });
    await cluster.until(() => receiver.delivered.length === 3);
    const [, stalled, rolledBack] = receiver.delivered;
    expect(stalled).toMatchObject({ event: 'Stalled', phase: 'Stalled' });
    expect(stalled!.evidence).toEqual([
      {
        pod: 'cache-1',
        container: 'app',
        exitCode: 1,
        reason: 'Error',
        terminationMessage: expect.stringContaining('is made to crash'),
        events: [expect.stringMatching(/^BackOff: Back-off restarting failed container app/)],
        log: ['starting cache:2-crash', 'fatal: cache:2-crash is made to crash'],
      },
    ]);
    expect(stalled!.text).toContain('cache-1: app exited with code 1');
    expect(rolledBack).toMatchObject({
      event: 'RolledBack',
      text: expect.stringMatching(/aborted by bob: &lt;!channel&gt;/),
    });
  });

  test('a URL that is none is refused without being quoted', async ({ cluster }) => {
    const args = ['worker', '--notify-url', `hooks.example/${SECRET}`];
    const { code, stderr } = await cluster.stayput(args, { namespace: false });
    expect([code, stderr]).toEqual([2, expect.stringContaining('must be an http or https URL')]);
    expect(stderr).not.toContain(SECRET);
  });
});
