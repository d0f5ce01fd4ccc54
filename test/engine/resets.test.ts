// When a worker resets a run. The tests play the workers that wrote the histories.
import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import type { PayloadCodec } from '@temporalio/common';
import { pino } from 'pino';
import { afterAll, describe, expect, inject, test, vi } from 'vitest';
import type { Runtime } from '../../activities/runtime.js';
import { activityIdOf } from '../../core/api/release.js';
import { MOST_RESETS } from '../../worker/resets/reset-run.js';
import { Resets } from '../../worker/resets/resets.js';
import {
  STRAY_TIMER,
  playWorkflowTask,
  resetToStart,
  scheduleActivity,
} from '../harness/played-worker.js';

const connection = Connection.lazy({ address: inject('temporalAddress') });
const client = new Client({ connection });
afterAll(() => connection.close());

const reversing: PayloadCodec = {
  encode: async (payloads) =>
    payloads.map(({ data }) => ({
      metadata: { encoding: Buffer.from('binary/reversed') },
      data: data!.toReversed(),
    })),
  decode: async (payloads) =>
    payloads.map(({ data }) => ({
      metadata: { encoding: Buffer.from('json/plain') },
      data: data!.toReversed(),
    })),
};

const encoding = new Client({ connection, dataConverter: { payloadCodecs: [reversing] } });

function installation() {
  const taskQueue = `resets-${randomUUID()}`;
  const logs: { msg: string }[] = [];
  const log = pino({}, { write: (line) => logs.push(JSON.parse(line)) });
  // No namespace is in its scope, so it writes no Event.
  const runtime = { policy: { namespaces: ['other'] } } as Runtime;
  return {
    taskQueue,
    logs,
    worker: (...payloadCodecs: PayloadCodec[]) =>
      new Resets({ runtime, client, taskQueue, log }, { payloadCodecs }),
    /** A run whose first task has scheduled an activity with this ID. */
    async begin(name: string, activityId?: string, starter = client) {
      const workflowId = `${taskQueue}/default/statefulset/${name}`;
      const handle = await starter.workflow.start('rollout', {
        workflowId,
        taskQueue,
        args: [{}],
        memo: { reason: 'a test' },
      });
      if (activityId) {
        await playWorkflowTask(client, taskQueue, scheduleActivity(activityId, 'wait', taskQueue));
      }
      return { workflowId, runId: handle.firstExecutionRunId };
    },
  };
}

async function current({ workflowId }: { workflowId: string }) {
  const request = { namespace: 'default', execution: { workflowId } };
  const { workflowExecutionInfo } = await client.workflowService.describeWorkflowExecution(request);
  return { workflowId, runId: workflowExecutionInfo!.execution!.runId! };
}

describe.concurrent('a worker', () => {
  test("resets another release's idle runs when it starts, and no other", async () => {
    const { begin, worker, taskQueue } = installation();
    const early = await begin('early', '1');
    const later = await begin('later', '99.0.0/1');
    const own = await begin('own', activityIdOf(1, false));
    const encoded = await begin('encoded', '1', encoding);
    const waiting = await begin('waiting');
    const query = `TaskQueue = '${taskQueue}'`;
    await vi.waitUntil(async () => (await client.workflow.count(query)).count === 5, 30_000);
    await worker().resetRunsOfOtherReleases();
    for (const run of [early, later]) expect(await current(run)).not.toEqual(run);
    for (const run of [own, encoded, waiting]) expect(await current(run)).toEqual(run);
  });

  test('makes one reset together with other workers, and sends no signal again', async () => {
    const { begin, worker, logs } = installation();
    const run = await begin('cache', '1');
    await client.workflow.getHandle(run.workflowId).signal('advance');
    await Promise.all([1, 2, 3, 4].map(() => worker().replayFailed(run, 'a test')));
    const { runId } = await current(run);
    await worker().replayFailed(run, 'a test');
    expect(runId).not.toBe(run.runId);
    expect(await current(run)).toMatchObject({ runId });
    expect(logs).toMatchObject([{ newRunId: runId }]);
    const { events } = await client.workflow.getHandle(run.workflowId).fetchHistory();
    expect(events!.filter((event) => event.workflowExecutionSignaledEventAttributes)).toEqual([]);
  });

  test('does not bring back a run that has closed', async () => {
    const { begin, worker } = installation();
    const run = await begin('cache', '1');
    await client.workflow.getHandle(run.workflowId).terminate();
    await worker().replayFailed(run, 'a test');
    expect(await current(run)).toEqual(run);
  });

  test('leaves a run to the workers that have its codec', async () => {
    const { begin, worker, logs } = installation();
    const run = await begin('cache', '1', encoding);
    await worker().replayFailed(run, 'a test');
    expect(await current(run)).toEqual(run);
    expect(logs).toMatchObject([{ msg: expect.stringContaining('codec cannot decode it') }]);
    await worker(reversing).replayFailed(run, 'a test');
    expect(await current(run)).not.toEqual(run);
  });

  test('gives up on a run that never replays, until someone resets it by hand', async () => {
    const { begin, worker, logs, taskQueue } = installation();
    let run = await begin('cache', activityIdOf(1, false));
    const resetsAgain = async () => {
      await worker().replayFailed(run, 'a test');
      const before = run;
      run = await current(run);
      if (run.runId !== before.runId) await playWorkflowTask(client, taskQueue, STRAY_TIMER);
      return run.runId !== before.runId;
    };
    for (let count = 0; count < MOST_RESETS; count++) expect(await resetsAgain()).toBe(true);
    expect(await resetsAgain()).toBe(false);
    expect(logs.at(-1)?.msg).toMatch(/reset it 5 times.*left as it is/);

    await resetToStart(client, run.workflowId);
    run = await current(run);
    await playWorkflowTask(client, taskQueue, STRAY_TIMER);
    expect(await resetsAgain()).toBe(true);
  });
});
