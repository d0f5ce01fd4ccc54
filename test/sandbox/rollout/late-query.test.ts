import { msToTs, tsToMs } from '@temporalio/common';
import { vi } from 'vitest';
import { PATIENCE_MS } from '../../harness/changes.js';
import { expect, statefulSet, test } from '../../harness/index.js';

const STICKY = 2;

test('a query that waited for a dead worker does not run the workflow ahead', async ({
  cluster,
}) => {
  const worker = await cluster.startWorker(['--no-watch']);
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const rollout = await cache.rollout({ images: { app: 'cache:2-missing' } }, {}, { worker });
  await rollout.reaches('Stalled');
  await cluster.startWorker(['--no-watch']);
  await worker.kill();

  // The test takes the query from the dead worker's sticky queue and never answers it. So the query
  // times out there before the signal's task does, and reaches the other worker with the signal in it.
  const taskQueue = (await rollout.history()).events
    .map((event) => event.workflowTaskScheduledEventAttributes?.taskQueue)
    .findLast((queue) => queue?.normalName);
  const { connection, workflowService, options } = cluster.temporal;
  const taking = connection.withDeadline(Date.now() + 30_000, () =>
    workflowService.pollWorkflowTaskQueue({ namespace: options.namespace, taskQueue }),
  );
  const asking = rollout.status().catch((error: Error) => error);
  expect((await taking).query?.queryType).toBe('status');
  await rollout.advance();
  expect(String(await asking)).toContain('ahead of a workflow task');

  const retry = async () => {
    const { events } = await rollout.history();
    const signalled = events.findIndex((event) => event.workflowExecutionSignaledEventAttributes);
    const desired = events
      .slice(signalled)
      .flatMap((event) => event.activityTaskScheduledEventAttributes?.input.payloads[0] ?? [])
      .map(({ data }) => JSON.parse(Buffer.from(data).toString()))
      .find((input) => 'retriedAt' in input);
    return desired && { at: desired.retriedAt, signalledAt: tsToMs(events[signalled].eventTime) };
  };
  // An abort in the same workflow task as the advance would clear the time of the retry.
  const { at, signalledAt } = await vi.waitUntil(retry, PATIENCE_MS);
  expect(at).toBeGreaterThanOrEqual(signalledAt);
  await rollout.abort();
  await rollout.reaches('RolledBack');
});

test('runs that are queried and signalled as they begin go on under the next worker', async ({
  cluster,
}) => {
  const worker = await cluster.startWorker(['--no-watch']);
  const caches = await Promise.all(
    [...'abcdefghijkl'].map((name) => cluster.deploy(statefulSet({ name, replicas: 1 }))),
  );
  // With no worker, each query waits, and is then sent along with the run's first workflow task.
  await worker.kill();
  const rollouts = await Promise.all(
    caches.map((cache) =>
      cache.rollout({ images: { app: 'cache:2' } }, { steps: [0, 'pause'] }, { worker }),
    ),
  );
  const signalDuringFirstTask = async (rollout) => {
    const asking = rollout.status();
    const hasBegun = async () => (await rollout.history()).events.length > 2;
    await expect.poll(hasBegun, { timeout: PATIENCE_MS }).toBe(true);
    await Promise.all([rollout.resume(), asking]);
    await rollout.reaches('Waiting');
  };
  await Promise.all([...rollouts.map(signalDuringFirstTask), worker.start()]);

  await worker.restart();
  for (const rollout of rollouts) {
    expect(await rollout.status()).toMatchObject({ phase: 'Waiting' });
  }
});

test("a query does not run the workflow ahead on another worker's task", async ({ cluster }) => {
  const worker = await cluster.startWorker(['--no-watch']);
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const { connection, workflow, workflowService: service, options } = cluster.temporal;
  const { namespace } = options;
  const { taskQueue } = worker;
  const workflowId = cache.workflowId({ worker });
  const args = [
    { target: cache.target, change: { images: { app: 'cache:2' } }, steps: [0, 'pause'] },
  ];
  await workflow.start('rollout', { workflowId, taskQueue, args, workflowTaskTimeout: '2m' });
  const rollout = cache.attach({ worker });
  await rollout.reaches('Waiting');
  await worker.stop();
  // The test is about to complete a task with no commands, so none may be left that needs any.
  while ((await rollout.handle.describe()).raw.pendingWorkflowTask) {
    await worker.start();
    await rollout.status();
    await worker.stop();
  }

  // The test plays a worker that has the run on its sticky queue, and is lost in the next task.
  const sticky = { name: `sticky-${taskQueue}`, kind: STICKY, normalName: taskQueue };
  const take = (queue, ms = 60_000) =>
    connection.withDeadline(Date.now() + ms, () =>
      service.pollWorkflowTaskQueue({ namespace, taskQueue: queue }),
    );
  await service.resetStickyTaskQueue({ namespace, execution: { workflowId } });
  await rollout.handle.signal('unknown');
  const first = await take({ name: taskQueue });
  const stickyAttributes = { workerTaskQueue: sticky, scheduleToStartTimeout: msToTs('5s') };
  await service.respondWorkflowTaskCompleted({
    taskToken: first.taskToken,
    namespace,
    stickyAttributes,
  });
  // Temporal passes over a sticky queue that nobody has polled.
  await take(sticky, 5000).catch(() => undefined);
  const asking = rollout.status().catch((error: Error) => error);
  expect((await take(sticky)).query?.queryType).toBe('status');
  const [{ taskToken }] = await Promise.all([take(sticky), rollout.advance()]);

  await worker.start();
  expect(String(await asking)).toContain('ahead of a workflow task');
  await service.respondWorkflowTaskFailed({ namespace, taskToken });
  await rollout.reaches('Succeeded');
  // A query makes the next worker replay the whole history.
  await worker.restart();
  expect(await rollout.status()).toMatchObject({ phase: 'Succeeded', inPlace: 1 });
});
