import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, describe, inject, vi } from 'vitest';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';
import { deployManaged, setImage, sortedImages, startedFor } from '../managed/managing.js';
import type { drive } from './parent-workflows.js';

const QUEUE = 'users-own-workflows';
const STEPS = { steps: [1, 'pause', 2, 'pause'] };
let stop: () => Promise<void>;

beforeAll(async () => {
  const connection = await NativeConnection.connect({ address: inject('sandbox').temporalAddress });
  const workflowsPath = fileURLToPath(new URL('./parent-workflows.ts', import.meta.url));
  const worker = await Worker.create({ connection, taskQueue: QUEUE, workflowsPath });
  const running = worker.run();
  stop = async () => {
    worker.shutdown();
    await running;
    await connection.close();
  };
});
afterAll(() => stop());

let count = 0;
function parent(cluster: Cluster, ...args: Parameters<typeof drive>) {
  const workflowId = `ship-${cluster.namespace}-${count++}`;
  return cluster.temporal.workflow.start<typeof drive>('drive', {
    workflowId,
    taskQueue: QUEUE,
    args,
  });
}

const answersOf = async (started: ReturnType<typeof parent>) =>
  (await (await started).result()).answers;

describe.concurrent.for(['start', 'follow'] as const)('a parent that uses %sRollout', (how) => {
  async function changed(cluster: Cluster) {
    const worker = await cluster.startWorker();
    const { taskQueue } = worker;
    if (how === 'start') {
      const cache = await cluster.deploy(statefulSet({ image: 'app:1' }));
      const spec = { target: cache.target, change: { images: { app: 'app:2' } }, ...STEPS };
      return { cache, spec: spec as Parameters<typeof drive>[1], taskQueue };
    }
    const cache = await deployManaged(cluster, 'StatefulSet', STEPS);
    await setImage(cluster, cache, 'app:2');
    return { cache, spec: { target: cache.target }, taskQueue };
  }

  test('sees each pause once, and hears whether its signals counted', async ({ cluster }) => {
    const { cache, spec, taskQueue } = await changed(cluster);
    const started = await parent(cluster, how, spec, taskQueue, [
      ...(['waiting', 'resume', 'advance', 'waiting', 'advance', 'waiting'] as const),
      ...(['result', 'abort'] as const),
    ]);
    expect(await started.result()).toEqual({
      answers: [
        ...['Waiting 1', expect.stringContaining('not paused'), true, 'Waiting 2', true],
        ...['Succeeded 3', 'Succeeded', 'the run has ended'],
      ],
      phases: expect.arrayContaining(['Progressing', 'Waiting']),
    });
    expect(await sortedImages(cache)).toEqual(['app:2', 'app:2', 'app:2']);
  });

  test('aborts under its own name, and its result is the failure', async ({ cluster }) => {
    const { cache, spec, taskQueue } = await changed(cluster);
    const actions = ['waiting', 'abort', 'waiting', 'result'] as const;
    expect(await answersOf(parent(cluster, how, spec, taskQueue, [...actions]))).toEqual([
      ...['Waiting 1', true, 'RolledBack 0'],
      expect.stringMatching(/^RolledBack: .*aborted by ship-/),
    ]);
    expect(await sortedImages(cache)).toEqual(['app:1', 'app:1', 'app:1']);
  });

  test('takes its own rollout back if it closes first, and no other', async ({ cluster }) => {
    const { cache, spec, taskQueue } = await changed(cluster);
    await answersOf(parent(cluster, how, spec, taskQueue, ['waiting']));
    const run = cache.attach({ worker: { taskQueue } });
    if (how === 'start') return void (await run.reaches('RolledBack'));
    const followers = `WorkflowType = 'follow' AND TaskQueue = '${taskQueue}'`;
    const closed = () => cluster.workflows(`${followers} AND ExecutionStatus = 'Canceled'`);
    await vi.waitUntil(async () => (await closed()).length > 0, { timeout: PATIENCE_MS });
    expect(await run.reaches('Waiting')).toMatchObject({ updated: 1 });
  });
});

describe.concurrent('with a rollout that a worker has started', () => {
  test('startRollout follows it, unless it asks for something of its own', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const cache = await deployManaged(cluster, 'StatefulSet', { steps: [1, 'pause'] });
    const { target } = cache;
    await setImage(cluster, cache, 'app:2');
    await (await startedFor(cache, worker)).reaches('Waiting');
    const other = { target, change: { images: { app: 'app:3' } } };
    await expect(answersOf(parent(cluster, 'start', other, worker.taskQueue, []))).rejects.toThrow(
      'Workflow execution failed',
    );
    const following = parent(cluster, 'start', { target }, worker.taskQueue, ['advance', 'result']);
    expect(await answersOf(following)).toEqual([true, 'Succeeded']);
    // It has ended by now, and is still the rollout of the present template.
    const late = parent(cluster, 'follow', { target }, worker.taskQueue, ['waiting', 'result']);
    expect(await answersOf(late)).toEqual(['Succeeded 3', 'Succeeded']);
  });

  test('followRollout outlives a worker, and ends when a later change supersedes it', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const cache = await deployManaged(cluster, 'StatefulSet', { steps: [1, 'pause'] });
    await setImage(cluster, cache, 'app:2');
    const actions = ['waiting', 'pause', 'result'] as const;
    const following = parent(cluster, 'follow', { target: cache.target }, worker.taskQueue, [
      ...actions,
    ]);
    await (await startedFor(cache, worker)).reaches('Paused');
    await worker.stop();
    await setImage(cluster, cache, 'app:3');
    await worker.start();
    expect(await answersOf(following)).toEqual([
      ...['Waiting 1', true],
      expect.stringMatching(/^Superseded: /),
    ]);
  });
});

test.concurrent('a workload that does not exist is a refusal', async ({ cluster }) => {
  const target = { kind: 'StatefulSet', name: 'none', namespace: cluster.namespace } as const;
  for (const how of ['start', 'follow'] as const) {
    const started = parent(cluster, how, { target }, cluster.sandbox.taskQueue, [
      'waiting',
      'result',
    ]);
    expect(await answersOf(started)).toEqual([
      'Refused 0',
      expect.stringMatching(/^Refused: .*none/),
    ]);
  }
});
