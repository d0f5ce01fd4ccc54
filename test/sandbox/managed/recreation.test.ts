import { describe } from 'vitest';
import type { Pod } from '../../../core/objects/objects.js';
import { type Workload, expect, test } from '../../harness/index.js';
import { isReady } from '../../harness/observer/workloads.js';
import {
  annotated,
  deployManaged,
  eventOf,
  expectNoWriteTo,
  setImage,
  startedFor,
  verdictsOn,
} from './managing.js';

const isNew = ({ spec }: Pod) => spec.containers[0].env?.[0]?.value === 'new';

function settlesAt(workload: Workload, old: number, updated: number) {
  return workload.until(
    ({ pods }) =>
      pods.length === old + updated && pods.filter(isNew).length === updated && pods.every(isReady),
  );
}

describe.concurrent('a managed change that cannot go in place', () => {
  test('a surged canary holds its step through changes of replicas', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const web = await deployManaged(
      cluster,
      'Deployment',
      { steps: [1, 'pause'] },
      { replicas: 4 },
    );
    await cluster.kubectl('set', 'env', web.ref, 'MODE=new');
    const run = await startedFor(web, worker);
    await run.reaches('Waiting');
    await settlesAt(web, 3, 1);
    await web.keptPromisesSoFar({ managed: true, partition: 1 });
    const canary = (await web.pods()).find(isNew)!.metadata.uid;

    const newPods = new Set<string>();
    await cluster.watch<Pod>('pods', (pod) => pod && isNew(pod) && newPods.add(pod.metadata.uid));
    for (const replicas of [8, 2, 5]) {
      await web.scale(replicas);
      await settlesAt(web, replicas - 1, 1);
      expect(await verdictsOn(web)).toEqual([false, false]);
    }
    expect([...newPods]).toEqual([canary]);

    await web.mark();
    await run.advance();
    await cluster.kubectl('rollout', 'status', web.ref);
    await run.reaches('Succeeded');
    await web.keptPromises({ managed: true });
    expectNoWriteTo(cluster, web);
  });

  test('pods are recreated step by step, whatever the strategy', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const rolling = (rollingUpdate?: object) => ({ type: 'RollingUpdate', rollingUpdate });
    const cases = [
      ['StatefulSet', 'plain', {}],
      ['StatefulSet', 'bare', { updateStrategy: rolling() }],
      ['DaemonSet', 'agent', {}],
      ['Deployment', 'no-surge', { strategy: rolling({ maxSurge: 0, maxUnavailable: 1 }) }],
    ] as const;
    await Promise.all(
      cases.map(async ([kind, name, spec]) => {
        const workload = await deployManaged(
          cluster,
          kind,
          { steps: [1, 'pause'] },
          { name, spec },
        );
        await cluster.kubectl('set', 'env', workload.ref, 'MODE=new');
        const run = await startedFor(workload, worker);
        await run.reaches('Waiting');
        await settlesAt(workload, 2, 1);
        await run.advance();
        expect(await run.reaches('Succeeded')).toMatchObject({ updated: 3, recreated: 3 });
        await workload.keptPromises({ managed: true });
        expectNoWriteTo(cluster, workload);
      }),
    );
  });

  test('Recreate, a surging DaemonSet and a mistyped nodeSelector', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const recreate = async () => {
      const spec = { strategy: { type: 'Recreate' } };
      const gpu = await deployManaged(
        cluster,
        'Deployment',
        {},
        { name: 'gpu', replicas: 1, spec },
      );
      const identities = await gpu.identities();
      await setImage(cluster, gpu, 'app:2');
      await (await startedFor(gpu, worker)).reaches('Succeeded');
      expect(await gpu.identities()).toEqual(identities);
      await gpu.mark();
      await cluster.kubectl('set', 'env', gpu.ref, 'MODE=new');
      await (await startedFor(gpu, worker)).reaches('Succeeded');
      await gpu.keptPromises({ managed: true });
      const order = gpu.journal().filter(({ type }) => type === 'gone' || type === 'added');
      expect(order.map(({ type }) => type)).toEqual(['gone', 'added']);
    };
    const surge = async () => {
      const spec = { updateStrategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } };
      const agent = await deployManaged(cluster, 'DaemonSet', {}, { spec });
      await setImage(cluster, agent, 'app:2');
      const { recreated, notes } = await (await startedFor(agent, worker)).reaches('Succeeded');
      expect(recreated).toBe(3);
      expect(notes.join()).toContain('never updated in place');
      await agent.keptPromises({ managed: true });
    };
    const mistype = async () => {
      const logs = await deployManaged(
        cluster,
        'DaemonSet',
        { steps: [1, 'pause'] },
        { name: 'logs' },
      );
      const identities = await logs.identities();
      await logs.patch({ spec: { template: { spec: { nodeSelector: { no: 'such' } } } } });
      await eventOf(cluster, 'RolloutRefused', 'set allowRemoval');
      expect(await logs.identities()).toEqual(identities);
      // With no steps to get around, it does as its twin does.
      await logs.patch(annotated());
      await logs.until(({ pods }) => pods.length === 0);
    };
    await Promise.all([recreate(), surge(), mistype()]);
  });
});
