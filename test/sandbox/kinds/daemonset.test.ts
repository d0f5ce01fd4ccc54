import { daemonSet, expect, test } from '../../harness/index.js';
import { newEnv } from './changes.js';

const image = { images: { app: 'agent:2' } };

test.concurrent('a DaemonSet goes in place, in steps, and kubectl agrees', async ({ cluster }) => {
  const agent = await cluster.deploy(daemonSet());
  const before = await agent.identities();
  const rollout = await agent.rollout(image, { steps: [1, 'pause'], order: { first: ['n2'] } });
  await rollout.reaches('Waiting');
  expect(agent.restartedPods()).toEqual(['n2']);
  await rollout.advance();
  expect(await rollout.reaches('Succeeded')).toMatchObject({ total: 3, inPlace: 3, recreated: 0 });
  await agent.keptPromises();
  expect(await agent.identities()).toEqual(before);
  expect(await cluster.kubectl('rollout', 'status', agent.ref)).toContain('successfully');
  await cluster.kubectl('rollout', 'undo', agent.ref);
  await agent.ready();
  expect(await agent.images()).toEqual(Array(3).fill('agent:1'));
});

test.concurrent(
  'recreated pods are tracked by node, and abort returns them',
  async ({ cluster }) => {
    const agent = await cluster.deploy(daemonSet());
    const rollout = await agent.rollout(newEnv(), { steps: [2, 'pause'] });
    expect(await rollout.reaches('Waiting')).toMatchObject({ total: 3, updated: 2, recreated: 2 });
    await agent.keptPromisesSoFar({ partition: 2 });
    await rollout.abort();
    await rollout.reaches('RolledBack');
    await agent.keptPromises({ disruptions: 2 });
    expect(Object.values(agent.disruptions())).toEqual([2, 2]);

    await agent.mark();
    const again = await agent.rollout(newEnv(), { maxUnavailable: 2 });
    expect(await again.reaches('Succeeded')).toMatchObject({ total: 3, recreated: 3 });
    await agent.keptPromises();
  },
);

test.concurrent(
  'a crashing image stops at one node and is rolled back in place',
  async ({ cluster }) => {
    const agent = await cluster.deploy(daemonSet());
    const before = await agent.identities();
    const crashing = { images: { app: 'agent:2-crash' } };
    const rollout = await agent.rollout(crashing, { onFailure: 'Rollback', timeout: '3s' });
    await rollout.reaches('RolledBack');
    expect(agent.restartedPods()).toHaveLength(1);
    expect(await agent.identities()).toEqual(before);
    await agent.keptPromises({ disruptions: 2 });
  },
);

test.concurrent('a skipped node keeps the set held until the next rollout', async ({ cluster }) => {
  const agent = await cluster.deploy(daemonSet());
  const status = await (await agent.rollout(image, { skip: ['n2'] })).reaches('Succeeded');
  expect(status.held).toBe(true);
  expect(status.pods.filter(({ state }) => state === 'Skipped')).toMatchObject([{ node: 'n2' }]);
  expect(agent.restartedPods().sort()).toEqual(['n1', 'n3']);
  expect(await (await agent.rollout()).reaches('Succeeded')).toMatchObject({ held: false });
  await agent.keptPromises();
});
