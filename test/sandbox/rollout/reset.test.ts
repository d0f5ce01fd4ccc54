import { randomUUID } from 'node:crypto';
import { type Cluster, type Run, expect, statefulSet, test } from '../../harness/index.js';
import { damageHistory } from '../../harness/played-worker.js';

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
    await rollout.reaches(({ phase, step }) => phase === 'Waiting' && step === 4);
    expect((await rollout.handle.describe()).runId).not.toBe(runId);
    await cache.keptPromisesSoFar({ partition: 2 });
    await rollout.advance();
    await rollout.reaches('Succeeded');
    await cache.keptPromises();
  },
);
