// Rollouts that the released worker begins and this one finishes.
import { expect } from 'vitest';
import { type Workload, daemonSet, deployment, statefulSet } from '../../harness/index.js';
import { isReady } from '../../harness/observer/workloads.js';
import { newEnv, newImage, rolling, onDelete } from '../../sandbox/kinds/changes.js';
import { protect } from '../../sandbox/safety/disruption-budget.js';
import { servePods } from '../../sandbox/safety/pod-servers.js';
import type { Story } from './stage.js';

export const small = { name: 'app', replicas: 2 };
export const image = (app: string) => ({ images: { app } });

/** Every pod runs the image, the promises were kept, and no pod was disrupted more than once. */
export async function expectUpdatedOnce(app: Workload, wanted = 'app:2'): Promise<void> {
  await app.keptPromises();
  const images = await app.images();
  expect(new Set(images)).toEqual(new Set([wanted]));
  expect(Object.values(app.disruptions())).toEqual(images.map(() => 1));
}

const KINDS = {
  StatefulSet: statefulSet(small),
  DaemonSet: daemonSet(small),
  Deployment: deployment({ ...small, spec: rolling(1, 1) }),
};

function storiesOf([kind, manifest]: [string, (typeof KINDS)[keyof typeof KINDS]]) {
  const stories: Record<string, Story> = {
    async [`a ${kind} at a pause`]({ cluster, worker, upgrade }) {
      const app = await cluster.deploy(manifest);
      const before = await app.identities();
      const run = await app.rollout(image('app:2'), { steps: [1, 'pause'] }, { worker });
      await run.reaches('Waiting');
      await upgrade();
      expect(await run.reaches('Waiting')).toMatchObject({ step: 2, updated: 1, held: true });
      await app.keptPromisesSoFar({ partition: 1 });
      await run.advance({ step: 2 });
      expect(await run.reaches('Succeeded')).toMatchObject({ inPlace: before.length, held: false });
      await expectUpdatedOnce(app);
      expect(await app.identities()).toEqual(before);
    },

    async [`a ${kind} that has stalled`]({ cluster, worker, upgrade }) {
      const app = await cluster.deploy(manifest);
      const run = await app.rollout(image('app:2-missing'), {}, { worker });
      await run.reaches('Stalled');
      await upgrade();
      await run.reaches('Stalled');
      await cluster.nodes.makePullable('app:2-missing');
      await run.advance();
      await run.reaches('Succeeded');
      await expectUpdatedOnce(app, 'app:2-missing');
    },

    async [`a ${kind} with a pod that is restarting`]({ cluster, worker, upgrade }) {
      const app = await cluster.deploy(manifest);
      const pull = await cluster.nodes.hold('pull', 'app:2');
      const run = await app.rollout(image('app:2'), {}, { worker });
      await pull.reached();
      await upgrade();
      await run.reaches(({ pods }) => pods.some(({ state }) => state === 'Updating'));
      await pull.release();
      expect(await run.reaches('Succeeded')).toMatchObject({ recreated: 0 });
      await expectUpdatedOnce(app);
    },
  };
  return Object.entries(stories);
}

const surging = deployment({ ...small, spec: rolling(1, 0) });

export const ROLLOUTS: Record<string, Story> = {
  ...Object.fromEntries(Object.entries(KINDS).flatMap(storiesOf)),

  async 'a StatefulSet with a pod that is being recreated'({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(KINDS.StatefulSet);
    const ready = await cluster.nodes.hold('ready', 'app:2');
    const run = await app.rollout(newEnv('new', 'app:2'), {}, { worker });
    await ready.reached();
    await upgrade();
    await ready.release();
    expect(await run.reaches('Succeeded')).toMatchObject({ recreated: 2 });
    await expectUpdatedOnce(app);
  },

  async 'a surge whose extra pod is starting'({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(surging);
    const ready = await cluster.nodes.hold('ready', 'app:2');
    const run = await app.rollout(image('app:2'), {}, { worker });
    await ready.reached();
    await upgrade();
    await run.reaches(({ pods }) => pods.some(({ state }) => state === 'Updating'));
    expect(app.restartedPods()).toEqual([]);
    await ready.release();
    expect(await run.reaches('Succeeded')).toMatchObject({ recreated: 2, held: false });
    await expectUpdatedOnce(app);
  },

  async 'a surge at a pause'({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(surging);
    const run = await app.rollout(image('app:2'), { steps: [1, 'pause'] }, { worker });
    await run.reaches('Waiting');
    await upgrade();
    // This worker keeps the Deployment's rolling update, and with it one extra pod through a pause.
    await app.until(({ pods }) => pods.length === 3 && pods.every(isReady));
    await run.reaches('Waiting');
    expect((await app.images()).sort()).toEqual(['app:1', 'app:1', 'app:2']);
    await app.keptPromisesSoFar({ partition: 1 });
    const canary = (await app.pods()).find(({ spec }) => spec.containers[0]?.image === 'app:2');
    await run.advance();
    expect(await run.reaches('Succeeded')).toMatchObject({ updated: 2, held: false });
    // Each of the three old pods went once: the two replicas, and the extra one.
    expect(Object.values(app.disruptions())).toEqual([1, 1, 1]);
    expect((await app.pods()).map(({ metadata }) => metadata.uid)).toContain(canary?.metadata.uid);
    await app.keptPromises({ disruptions: 2 });
    expect(await app.images()).toEqual(['app:2', 'app:2']);
  },

  async 'a surge that has stalled is aborted'({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(surging);
    const before = await app.identities();
    const run = await app.rollout(image('app:2-missing'), {}, { worker });
    await run.reaches('Stalled');
    await upgrade();
    await run.abort();
    await run.reaches('RolledBack');
    await app.keptPromises();
    expect(await app.identities()).toEqual(before);
  },

  async 'a rollback that is under way'({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(KINDS.StatefulSet);
    const run = await app.rollout(image('app:2'), { steps: [1, 'pause'] }, { worker });
    await run.reaches('Waiting');
    const pull = await cluster.nodes.hold('pull', 'app:1');
    await run.abort();
    await pull.reached();
    await upgrade();
    await pull.release();
    await run.reaches('RolledBack');
    await app.keptPromises({ disruptions: 2 });
    expect(app.disruptions()).toEqual({ 'app-1': 2 });
    expect(await app.images()).toEqual(['app:1', 'app:1']);
  },

  async 'a hook that has not answered, under a disruption budget'({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(KINDS.StatefulSet);
    const budget = await protect(cluster, { maxUnavailable: 1 }, 1, { app: 'app' });
    // The second call is the first pod's afterReady, and the released worker dies waiting for it.
    const { port, calls } = await servePods(cluster, app, (call, response) => {
      if (call !== calls[1]) response.end();
    });
    const hooks = {
      beforeUpdate: [{ http: { port, path: '/step-down' } }],
      afterReady: [{ http: { port, path: '/synced' } }],
    };
    const run = await app.rollout(image('app:2'), { hooks }, { worker });
    await cluster.until(() => calls.length === 2);
    await upgrade();
    await run.reaches('Succeeded');
    expect(calls.map(({ pod, url }) => `${pod} ${url}`)).toEqual([
      'app-1 /step-down',
      'app-1 /synced',
      'app-1 /synced',
      'app-0 /step-down',
      'app-0 /synced',
    ]);
    await expectUpdatedOnce(app);
    await cluster.until(() => budget()?.disruptionsAllowed === 1);
  },

  async 'a pre-pull that is under way'({ cluster, worker, upgrade }) {
    await cluster.grant('createPods');
    const app = await cluster.deploy(KINDS.StatefulSet);
    const pods = await cluster.watch('pods');
    const pull = await cluster.nodes.hold('pull', 'app:2');
    const run = await app.rollout(image('app:2'), { prePull: true }, { worker });
    await pull.reached();
    await upgrade();
    expect(app.restartedPods()).toEqual([]);
    await pull.release();
    await run.reaches('Succeeded');
    await expectUpdatedOnce(app);
    await cluster.until(() => pods.values().length === 2);
  },

  async 'a managed workload at a pause'({ cluster, worker, upgrade }) {
    const options = onDelete({ steps: [1, 'pause'] });
    const app = await cluster.deploy(statefulSet({ ...small, ...options }));
    await app.patch(newImage('app:2'));
    await cluster.journal.sees({ type: 'started', image: 'app:2' });
    const run = app.attach({ worker });
    await run.reaches('Waiting');
    await upgrade();
    await run.reaches('Waiting');
    await run.advance();
    await run.reaches('Succeeded');
    await expectUpdatedOnce(app);
  },

  async 'a hold whose run was terminated is taken over'({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(surging);
    const first = await app.rollout(image('app:2'), { steps: [1, 'pause'] }, { worker });
    await first.reaches('Waiting');
    await first.terminate();
    await upgrade();
    await (await app.rollout(undefined, {}, { worker })).reaches('Succeeded');
    await expectUpdatedOnce(app);
  },
};
