import { Client } from '@temporalio/client';
import type { PayloadCodec } from '@temporalio/common';
import { describe } from 'vitest';
import type { StatefulSet } from '../../../core/objects/objects.js';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';
import { faultyWorker } from './faulty-api.js';

const next = { images: { app: 'cache:2' } };
const canary = { steps: [1, 'pause'] };

/** A client whose payloads no worker can decode. */
function foreignClient({ temporal }: Cluster): Client {
  const codec: PayloadCodec = {
    encode: async (payloads) =>
      payloads.map(({ data }) => ({ metadata: { encoding: Buffer.from('binary/other') }, data })),
    decode: async (payloads) => payloads,
  };
  return new Client({ connection: temporal.connection, dataConverter: { payloadCodecs: [codec] } });
}

describe.concurrent('no input leaves a workflow stuck', () => {
  test('what the worker cannot decode is refused or ignored, and abort gets through', async ({
    cluster,
  }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const { workflow } = foreignClient(cluster);
    await workflow.start('rollout', {
      workflowId: cache.workflowId(),
      taskQueue: cluster.sandbox.taskQueue,
      args: [{ target: cache.target }],
    });
    expect((await cache.attach().reaches('Refused')).message).toContain('cannot be decoded');

    const rollout = await cache.rollout(next, canary);
    await rollout.reaches('Waiting');
    const foreign = workflow.getHandle(cache.workflowId());
    await foreign.signal('advance', { step: 2 });
    expect(await foreign.query('status', 'stray')).toMatchObject({
      phase: 'Waiting',
      notes: expect.arrayContaining([
        expect.stringMatching(/^advance ignored: .*cannot be decoded/),
      ]),
    });
    await foreign.signal('abort', 'stray');
    await rollout.reaches('RolledBack');
  });

  test('advance after a foreign template makes the canary good before it waits', async ({
    cluster,
  }) => {
    const cache = await cluster.deploy(statefulSet());
    const rollout = await cache.rollout(next, canary);
    await rollout.reaches('Waiting');
    await cache.patch({
      spec: { template: { spec: { containers: [{ name: 'app', image: 'cache:3' }] } } },
    });
    await rollout.reaches('Stalled');
    await cache.until(({ pods }) =>
      pods.some(({ spec }) => spec.containers[0]?.image === 'cache:3'),
    );
    await rollout.advance();
    expect(await rollout.reaches('Waiting')).toMatchObject({ step: 2, updated: 1 });
    expect(await cache.images()).toEqual(['cache:1', 'cache:1', 'cache:2']);
  });

  test('a scale that waits for a pod hears abort', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const ready = await cluster.nodes.hold('ready', 'cache:1');
    const request = { target: cache.target, replicas: 4 };
    const run = await cluster.start('scale', `${cache.workflowId()}/scale`, request);
    await ready.reached();
    await run.abort();
    expect((await run.result()).message).toMatch(/^Stopped at 2 replicas .*it was aborted/);
  });
});

describe.concurrent('with an API server that fails', () => {
  const WORKLOAD_WRITE = /^PATCH .*statefulsets\/cache(?!.*dryRun)/;

  test('abort gets through while the hold cannot be written', async ({ cluster }) => {
    const [cache, api] = await Promise.all([
      cluster.deploy(statefulSet({ replicas: 1 })),
      faultyWorker(cluster),
    ]);
    const failed = api.answer(WORKLOAD_WRITE, 500);
    const rollout = await cache.rollout(next, {}, api);
    await failed;
    await rollout.abort();
    expect((await rollout.reaches('RolledBack')).message).toBe('nothing was changed (aborted)');
  });

  test('an answer that makes no sense ends in a stall, and advance goes on', async ({
    cluster,
  }) => {
    const [cache, api] = await Promise.all([
      cluster.deploy(statefulSet({ replicas: 1 })),
      faultyWorker(cluster),
    ]);
    void api.answer(/^PATCH .*pods\/cache-0/, 200);
    const rollout = await cache.rollout(next, { onFailure: 'Rollback' }, api);
    expect((await rollout.reaches('Stalled')).message).toContain('unexpected error (TypeError');
    api.heal();
    await rollout.advance();
    await rollout.reaches('Succeeded');
  });

  test('supersede gets through while a rollback cannot be written', async ({ cluster }) => {
    const [cache, api] = await Promise.all([
      cluster.deploy(statefulSet({ replicas: 2 })),
      faultyWorker(cluster),
    ]);
    const rollout = await cache.rollout(next, canary, api);
    await rollout.reaches('Waiting');
    const failed = api.answer(WORKLOAD_WRITE, 503);
    await rollout.abort();
    await failed;
    await rollout.supersede();
    expect(await rollout.reaches('Superseded')).toMatchObject({ held: true });
  });

  test('a run that is being superseded never reads Stalled', async ({ cluster }) => {
    const [cache, api] = await Promise.all([
      cluster.deploy(statefulSet({ replicas: 2 })),
      faultyWorker(cluster),
    ]);
    const rollout = await cache.rollout(next, { ...canary, pin: 'Preferred' }, api);
    await rollout.reaches('Waiting');
    // Ending its pins is the run's last step, so this keeps it just short of its end.
    const failed = api.answer(/^GET .*persistentpodstates\//, 503);
    await rollout.supersede();
    await failed;
    expect(await rollout.status()).toMatchObject({
      phase: 'Progressing',
      message: '1 of 2 updated; stopping',
    });
    api.heal();
    await rollout.reaches('Superseded');
  });

  test('an abort while the StatefulSet object is replaced names what stays', async ({
    cluster,
  }) => {
    const [cache, api] = await Promise.all([
      cluster.deploy(statefulSet({ replicas: 1 })),
      faultyWorker(cluster),
    ]);
    const failed = api.answer(/^POST .*statefulsets(?!.*dryRun)/, 503);
    const change = { patch: { spec: { podManagementPolicy: 'Parallel' } } };
    const rollout = await cache.rollout(change, {}, api);
    await failed;
    await rollout.abort();
    api.heal();
    expect((await rollout.reaches('RolledBack')).message).toBe(
      'no pod was changed (aborted); the StatefulSet keeps podManagementPolicy Parallel, which no rollback undoes',
    );
    expect((await cache.get<StatefulSet>()).spec.podManagementPolicy).toBe('Parallel');
  });
});
