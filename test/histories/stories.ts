import { fleetId } from '../../core/api/contract.js';
import { daemonSet, deployment, statefulSet } from '../harness/builders.js';
import type { Cluster, Run } from '../harness/index.js';
import { save } from './store.js';

const NEW = { images: { app: 'app:2' } };
const small = { name: 'app', replicas: 2 };

async function keep(name: string, run: Run, phase = 'Succeeded'): Promise<void> {
  const result = await run.result();
  if ('phase' in result && result.phase !== phase)
    throw new Error(`${name} ended as ${result.phase}: ${result.message}`);
  await save(name, run);
}

/** Each runs in a namespace of its own, and saves the histories that it makes. */
export const STORIES: Record<string, (cluster: Cluster) => Promise<void>> = {
  async 'steps, signals and hooks'(cluster) {
    const app = await cluster.deploy(statefulSet(small));
    const hook = [{ exec: { command: ['true'] } }];
    const hooks = { beforeUpdate: hook, afterReady: hook };
    const run = await app.rollout(NEW, { steps: [1, 'pause', '1s'], hooks, prePull: true });
    await run.reaches('Waiting');
    await run.pause();
    await run.reaches('Paused');
    await run.resume();
    await run.advance();
    await keep('rollout-steps', run);
  },

  async 'a stall and a rollback'(cluster) {
    const app = await cluster.deploy(daemonSet({ name: 'app' }));
    const run = await app.rollout({ images: { app: 'app:2-missing' } });
    await run.reaches('Stalled');
    await run.abort();
    await keep('rollout-rollback', run, 'RolledBack');
  },

  async 'a recreation, and a refusal'(cluster) {
    const app = await cluster.deploy(deployment(small));
    await keep('rollout-recreate', await app.rollout(NEW, { strategy: 'Recreate' }));
    await keep('rollout-refused', await app.rollout({ images: { nope: 'app:3' } }), 'Refused');
  },

  async 'a run that continues as new'(cluster) {
    const app = await cluster.deploy(statefulSet(small));
    const run = await app.rollout(NEW, { steps: [1, 'pause'] });
    await run.reaches('Waiting');
    const { runId } = await run.handle.describe();
    // An ignored signal is the cheapest way to fill a history.
    while ((await run.handle.describe()).runId === runId) {
      await Promise.all(Array.from({ length: 50 }, () => run.resume()));
      await run.pause();
      await run.resume();
      await run.status();
    }
    await run.advance();
    await keep('rollout-continued', run);
  },

  async 'a superseded rollout, and its release'(cluster) {
    const app = await cluster.deploy(statefulSet(small));
    const run = await app.rollout(NEW, { steps: [1, 'pause'] });
    await run.reaches('Waiting');
    await run.supersede();
    await keep('rollout-superseded', run, 'Superseded');
    await keep('release', await app.start('release', { force: true }));
  },

  async 'the other commands'(cluster) {
    const app = await cluster.deploy(statefulSet(small));
    const requests = {
      plan: { change: NEW },
      inspect: {},
      pin: {},
      unpin: {},
      scale: { replicas: 4 },
    };
    for (const [type, request] of Object.entries(requests)) {
      const id = `${app.workflowId()}/${type}`;
      await keep(type, await cluster.start(type, id, { target: app.target, ...request }));
    }
    await keep('replace', await app.start('replace', { pods: ['app-1'] }));
  },

  async 'a fleet'(cluster) {
    const [first, second] = await Promise.all([
      cluster.deploy(statefulSet({ name: 'first', replicas: 1 })),
      cluster.deploy(statefulSet({ name: 'second', replicas: 1 })),
    ]);
    const waves = [first, second].map(({ target }, index) => ({
      members: [{ spec: { target, change: NEW } }],
      ...(index === 0 && { then: '1s' }),
    }));
    const id = fleetId(cluster.sandbox.taskQueue, 'all');
    await keep('fleet', await cluster.start('fleet', id, { name: 'all', waves }));
    await keep('rollout-in-fleet', first.attach());
  },
};
