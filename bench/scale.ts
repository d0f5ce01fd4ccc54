import type { WorkflowHandle } from '@temporalio/client';
import { type Rig, peakMemory, type Scenario } from './rig.js';

interface HistorySize {
  events: number;
  payload: number;
}

function largestPayload(value: unknown): number {
  if (value instanceof Uint8Array) return value.length;
  return typeof value === 'object' && value
    ? Object.values(value).reduce<number>((most, each) => Math.max(most, largestPayload(each)), 0)
    : 0;
}

/**
 * The most events and the largest payload in any run of a workflow that may have continued as new.
 */
async function historySizeOf(rig: Rig, workflowId: string, runId?: string): Promise<HistorySize> {
  const events =
    (await rig.temporal.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
  const before = events[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
  const earlier = before ? await historySizeOf(rig, workflowId, before) : undefined;
  return {
    events: Math.max(events.length, earlier?.events ?? 0),
    payload: Math.max(largestPayload(events), earlier?.payload ?? 0),
  };
}

/** The library does not return a plan's workflow ID. It begins with that of the workload's rollout. */
async function planIdOf(rig: Rig, rollout: WorkflowHandle): Promise<string> {
  const plans = rig.temporal.workflow.list({ query: "WorkflowType = 'plan'" });
  for await (const { workflowId } of plans) {
    if (workflowId.startsWith(`${rollout.workflowId}/`)) return workflowId;
  }
  throw new Error(`Temporal lists no plan for ${rollout.workflowId}.`);
}

async function measure(
  rig: Rig,
  pods: number,
): Promise<HistorySize & { time: number; memory: number }> {
  const target = await rig.deploy({ pods, realistic: true });
  const worker = await rig.startWorker();
  const options = { change: rig.newImage(), maxUnavailable: 100 };
  await rig.plan(target, options);
  const rollout = await rig.rollout(target, options);
  const time = await rig.profile(`${pods.toLocaleString('en')} realistic pods`, () =>
    rollout.result(),
  );
  const memory = peakMemory(worker);
  await worker.kill();
  const [planned, rolled] = [
    await historySizeOf(rig, await planIdOf(rig, rollout)),
    await historySizeOf(rig, rollout.workflowId),
  ];
  return {
    time,
    memory,
    events: rolled.events,
    payload: Math.max(planned.payload, rolled.payload),
  };
}

/** Each size runs once, on a new worker, so that the peak memory is that of one rollout. */
export const large: Scenario = async function* (rig) {
  const [small, big] = [await measure(rig, 500), await measure(rig, 5000)];
  const work = '500 and 5,000 pods of realistic size';
  const growth = big.time / small.time;
  yield {
    work: `${work}: time`,
    measured: `${small.time.toFixed(1)} s; ${big.time.toFixed(1)} s, ${growth.toFixed(1)} ×`,
  };
  yield {
    work: `${work}: worker's peak memory`,
    measured: `${small.memory.toFixed(0)} MB; ${big.memory.toFixed(0)} MB`,
  };
  yield {
    work: `${work}: most events in a run`,
    measured: `${small.events}; ${big.events}`,
  };
  const [less, more] = [small, big].map(({ payload }) => Math.round(payload / 1024)) as [
    number,
    number,
  ];
  yield {
    work: `${work}: largest payload`,
    measured: `${less} KiB; ${more} KiB`,
  };
};
