import { randomUUID } from 'node:crypto';
import { pino } from 'pino';
import { vi } from 'vitest';
import { storedHold } from '../../../core/stored/read-hold.js';
import { MOST_RESETS } from '../../../worker/resets/reset-run.js';
import { Resets } from '../../../worker/resets/resets.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import {
  type Cluster,
  type Run,
  deployment,
  expect,
  statefulSet,
  test,
} from '../../harness/index.js';
import { STRAY_TIMER, damageHistory, playWorkflowTask } from '../../harness/played-worker.js';
import { codecFile, text } from '../cli/stayput.js';

/** As the Temporal UI does, to the `nth` workflow task. Later signals are sent again. */
async function reset({ temporal }: Cluster, rollout: Run, nth: number): Promise<void> {
  const { events } = await rollout.history();
  const tasks = events?.filter((event) => event.workflowTaskCompletedEventAttributes) ?? [];
  await temporal.workflowService.resetWorkflowExecution({
    namespace: temporal.options.namespace,
    workflowExecution: { workflowId: rollout.handle.workflowId },
    workflowTaskFinishEventId: tasks[nth - 1]?.eventId,
    requestId: randomUUID(),
  });
}

test.concurrent.for([1, 2])(
  'a rollback that is reset to before the hold (task %i) still rolls back',
  async (nth, { cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const rollout = await cache.rollout({ images: { app: 'cache:2' } }, { steps: [2, 'pause'] });
    await rollout.reaches('Waiting');
    const back = await cluster.nodes.hold('ready', 'cache:1');
    await rollout.abort();
    await back.reached();
    await reset(cluster, rollout, nth);
    await back.release();
    expect(await cache.attach().reaches('RolledBack')).toMatchObject({ held: false });
    expect(await cache.images()).toEqual(Array(3).fill('cache:1'));
    await cache.keptPromises({ disruptions: 2 });
  },
);

test.concurrent(
  'a run with a damaged history goes on by itself, at its step',
  async ({ cluster }) => {
    const worker = await cluster.startWorker(['--no-watch']);
    const cache = await cluster.deploy(statefulSet());
    const steps = [1, 'pause', 2, 'pause'];
    const rollout = await cache.rollout({ images: { app: 'cache:2' } }, { steps }, { worker });
    await rollout.reaches('Waiting');
    const { workflowId, runId } = await rollout.handle.describe();
    await worker.stop();
    await damageHistory(cluster.temporal, worker.taskQueue, workflowId);
    await rollout.advance();
    await worker.start();
    await vi.waitUntil(async () => (await rollout.handle.describe()).runId !== runId, PATIENCE_MS);
    await rollout.reaches(({ phase, step }) => phase === 'Waiting' && step === 4);
    await cache.keptPromisesSoFar({ partition: 2 });
    await rollout.advance();
    await rollout.reaches('Succeeded');
    await cache.keptPromises();
  },
);

test.concurrent.for([statefulSet(), deployment({ replicas: 3 })])(
  'a new workflow goes on from the hold of a $kind, at its step and still paused',
  async (manifest, { cluster }) => {
    const workload = await cluster.deploy(manifest);
    const start = () =>
      workload.rollout({ images: { app: 'app:2' } }, { steps: [1, 'pause', 2, 'pause'] });
    const lost = await start();
    await lost.reaches('Waiting');
    await lost.advance();
    await lost.reaches(({ phase, step }) => phase === 'Waiting' && step === 4);
    await lost.pause();
    await workload.until((seen) => storedHold({ workload: seen.workload })?.progress?.paused);
    await lost.terminate();
    const run = await start();
    expect(await run.reaches('Paused')).toMatchObject({ step: 4, updated: 2 });
    await run.resume();
    await run.reaches('Waiting');
    await workload.keptPromisesSoFar({ partition: 2 });
    await run.advance();
    // The Deployment surges. Either way, the pods of the first run are counted too.
    const method = manifest.kind === 'Deployment' ? 'recreated' : 'inPlace';
    expect(await run.reaches('Succeeded')).toMatchObject({ updated: 3, [method]: 3 });
    await workload.keptPromises();
  },
);

test.concurrent(
  'a run that is reset after someone removed its hold can still roll back',
  async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const { updateStrategy } = (await cache.get()).spec;
    const rollout = await cache.rollout({ images: { app: 'cache:2' } }, { steps: [1, 'pause'] });
    await rollout.reaches('Waiting');
    await cache.patch({ metadata: { annotations: { 'stayput.dev/hold': null } } });
    await rollout.reaches('Stalled');
    await reset(cluster, rollout, 1);
    await rollout.abort();
    await rollout.reaches('RolledBack');
    expect(await cache.images()).toEqual(['cache:1', 'cache:1']);
    expect((await cache.get()).spec.updateStrategy).toEqual(updateStrategy);
  },
);

test.concurrent(
  'a damaged run with a codec is reset only by a worker that has it',
  async ({ cluster }) => {
    const codec = ['--codec', codecFile(cluster)];
    const worker = await cluster.startWorker(['--no-watch', ...codec]);
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const flags = `--task-queue ${worker.taskQueue} ${codec.join(' ')}`;
    const steps = '--steps 1,pause --until waiting';
    await text(cluster, `rollout sts/cache --image app=cache:2 ${steps} ${flags}`);
    await worker.stop();
    await damageHistory(cluster.temporal, worker.taskQueue, cache.workflowId({ worker }));
    await cache.attach({ worker }).advance();
    const without = await cluster.startWorker(['--no-watch']);
    await vi.waitUntil(() => without.output().includes('left to another worker'), PATIENCE_MS);
    await without.stop();
    expect(without.output()).not.toContain('goes on as a new run');
    await worker.start();
    expect(await text(cluster, `wait sts/cache ${flags}`)).toContain('Succeeded');
    await cache.keptPromises();
  },
);

test.concurrent(
  "a run that no reset helps says so in the workload's Events",
  async ({ cluster }) => {
    const { temporal: client, kube } = cluster;
    const taskQueue = `played-${cluster.namespace}`;
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const run = await cache.rollout({ images: { app: 'cache:2' } }, {}, { worker: { taskQueue } });
    const runtime = { kube, policy: {} } as never;
    const resets = new Resets({ runtime, client, taskQueue, log: pino({ enabled: false }) }, {});
    for (let count = 0; count <= MOST_RESETS; count++) {
      await playWorkflowTask(client, taskQueue, STRAY_TIMER);
      const { workflowId, runId } = await run.handle.describe();
      await resets.replayFailed({ workflowId, runId }, 'a test');
    }
    const events = await cluster.kubectl(
      'get',
      'events',
      '--field-selector',
      'reason=ReplayFailed',
    );
    expect(events).toMatch(/Warning.*statefulset\/cache.*reset it 5 times/);
  },
);
