// Rollouts that are children: of a user's workflow, and of a fleet.
import { defaultPayloadConverter } from '@temporalio/common';
import { expect, vi } from 'vitest';
import { fleetId } from '../../../core/api/contract.js';
import type { FleetStatus } from '../../../core/api/status.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { statefulSet } from '../../harness/index.js';
import { playWorkflowTask } from '../../harness/played-worker.js';
import { expectUpdatedOnce, image, small } from './rollouts.js';
import type { Stage, Story } from './stage.js';

const START_CHILD = 11;

/** Two waves of one member each, with a pause between them. */
async function startFleet({ cluster, worker: { taskQueue } }: Stage, optionsOfSecond = {}) {
  const apps = await Promise.all(
    ['first', 'second'].map((name) =>
      cluster.deploy(statefulSet({ name, replicas: 1, image: 'app:1' })),
    ),
  );
  const waves = apps.map(({ target }, index) => ({
    members: [{ spec: { target, change: image('app:2'), ...(index > 0 && optionsOfSecond) } }],
    then: 'pause',
  }));
  const name = cluster.namespace;
  const run = await cluster.start('fleet', fleetId(taskQueue, name), { name, waves }, taskQueue);
  return { apps, run };
}

const phasesIn = (status: object) => (status as FleetStatus).members.map(({ phase }) => phase);

export const PARENTS: Record<string, Story> = {
  async "a user's workflow gets the result of its child"({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(statefulSet(small));
    const { namespace, temporal } = cluster;
    const [workflowId, taskQueue] = [`ship-${namespace}`, `shipping-${namespace}`];
    const parent = await temporal.workflow.start('ship', { workflowId, taskQueue });
    const spec = { target: app.target, change: image('app:2'), steps: [1, 'pause'] };
    await playWorkflowTask(temporal, taskQueue, {
      commandType: START_CHILD,
      startChildWorkflowExecutionCommandAttributes: {
        workflowId: app.workflowId({ worker }),
        workflowType: { name: 'rollout' },
        taskQueue: { name: worker.taskQueue },
        input: { payloads: [defaultPayloadConverter.toPayload(spec)] },
      },
    });
    const outcomeOfChild = async (kind: string) =>
      (await parent.fetchHistory()).events?.find((event) => event[kind])?.[kind];
    await vi.waitUntil(
      () => outcomeOfChild('childWorkflowExecutionStartedEventAttributes'),
      PATIENCE_MS,
    );
    const run = app.attach({ worker });
    await run.reaches('Waiting');
    await upgrade();
    await run.reaches('Waiting');
    await run.advance();
    const { result } = await vi.waitUntil(
      () => outcomeOfChild('childWorkflowExecutionCompletedEventAttributes'),
      { timeout: PATIENCE_MS, interval: 300 },
    );
    expect(defaultPayloadConverter.fromPayload(result.payloads[0])).toMatchObject({
      phase: 'Succeeded',
      inPlace: 2,
    });
    await expectUpdatedOnce(app);
  },

  async 'a fleet in its first wave goes on to the pause after it'(stage) {
    const pull = await stage.cluster.nodes.hold('pull', 'app:2');
    const { apps, run } = await startFleet(stage);
    await pull.reached();
    await stage.upgrade();
    await pull.release();
    expect(phasesIn(await run.reaches('Waiting'))).toEqual(['Succeeded', 'Pending']);
    await run.advance();
    expect(await run.reaches('Succeeded')).toMatchObject({ total: 2, updated: 2 });
    for (const app of apps) await expectUpdatedOnce(app);
  },

  async 'a fleet that has continued as new takes an advance between its waves'(stage) {
    const { apps, run } = await startFleet(stage);
    await run.reaches('Waiting');
    // Release 0.1.0 counted only events, and 8,000 of them take too long to send.
    if (stage.version !== '0.1.0') await run.outgrowHistory();
    await run.reaches('Waiting');
    await stage.upgrade(() => run.advance());
    expect(await run.reaches('Succeeded')).toMatchObject({ total: 2, updated: 2 });
    for (const app of apps) await expectUpdatedOnce(app);
  },

  async 'a fleet in its second wave can still undo its first'(stage) {
    const { apps, run } = await startFleet(stage, { steps: [1, 'pause'] });
    const waitsInSecond = (status: object) => phasesIn(status).join() === 'Succeeded,Waiting';
    await run.reaches('Waiting');
    await run.advance();
    await run.reaches(waitsInSecond);
    await stage.upgrade();
    expect(await run.reaches(waitsInSecond)).toMatchObject({ step: 2, phase: 'Waiting' });
    await run.abort();
    expect(phasesIn(await run.reaches('RolledBack'))).toEqual(['RolledBack', 'RolledBack']);
    for (const app of apps) {
      expect(await app.images()).toEqual(['app:1']);
      await app.keptPromises({ disruptions: 2 });
    }
  },
};
