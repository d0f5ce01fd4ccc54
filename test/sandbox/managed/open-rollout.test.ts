import { randomInt } from 'node:crypto';
import { expect, test } from '../../harness/index.js';
import { annotated, deployManaged, setImage, sortedImages, startedFor } from './managing.js';

test.concurrent(
  'changed steps apply to the open rollout, at its present step',
  async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const app = await deployManaged(cluster, 'StatefulSet', { steps: [1, 'pause'] });
    await setImage(cluster, app, 'app:2');
    const run = await startedFor(app, worker);
    await run.reaches('Waiting');
    const { runId } = await run.handle.describe();

    await app.patch(annotated({ steps: [2, 'pause'] }));
    expect(
      await run.reaches(({ phase, updated }) => phase === 'Waiting' && updated === 2),
    ).toMatchObject({ step: 2 });
    await app.patch(annotated());
    expect(await run.reaches('Succeeded')).toMatchObject({ inPlace: 3 });
    expect((await run.handle.describe()).runId).toBe(runId);
  },
);

test.concurrent.for([
  ['the options', annotated({ timeout: '5s', maxUnavailable: 1 })],
  ['the strategy', { spec: { strategy: { rollingUpdate: { maxUnavailable: 1 } } } }],
])(
  'a surge that is stuck on a host port goes on in place after a change of %s',
  async ([, change], { cluster }) => {
    const worker = await cluster.startWorker();
    const port = randomInt(10_000, 60_000);
    const ports = [{ containerPort: 80, hostPort: port }];
    const app = await deployManaged(cluster, 'Deployment', { timeout: '5s' }, { app: { ports } });
    const before = await app.identities();
    await setImage(cluster, app, 'app:2');
    const run = await startedFor(app, worker);
    const { message, notes } = await run.reaches('Stalled');
    expect(message).toContain('cannot be scheduled');
    expect(notes.join()).toContain(`An extra pod needs host port ${port}`);

    await app.patch({ ...annotated({ timeout: '5s' }), ...(change as object) });
    expect(await run.reaches('Succeeded')).toMatchObject({ inPlace: 3 });
    expect(await app.identities()).toEqual(before);
  },
);

test.concurrent.for([
  [{}, 'Succeeded'],
  [{ onFailure: 'Pause' }, 'Stalled'],
] as const)(
  'with %j, a stall whose image arrives late is then %s',
  async ([options, phase], { cluster }) => {
    const worker = await cluster.startWorker();
    const app = await deployManaged(cluster, 'StatefulSet', options);
    await setImage(cluster, app, 'app:2-missing');
    const run = await startedFor(app, worker);
    await run.reaches('Stalled');
    await cluster.nodes.makePullable('app:2-missing');
    await run.reaches(
      (status) => status.phase === phase && status.pods.some(({ state }) => state === 'Updated'),
    );
    expect(app.restartedPods()).toHaveLength(phase === 'Succeeded' ? 3 : 1);
  },
);

test.concurrent(
  'going back to the last template takes no steps, and releasing it again does',
  async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const app = await deployManaged(cluster, 'StatefulSet', { steps: [1, 'pause'] });
    await setImage(cluster, app, 'app:2');
    const run = await startedFor(app, worker);
    await run.reaches('Waiting');
    await run.advance();
    await run.reaches('Succeeded');

    await setImage(cluster, app, 'app:1');
    await cluster.kubectl('rollout', 'status', app.ref);
    await run.reaches('Succeeded');
    expect(await sortedImages(app)).toEqual(['app:1', 'app:1', 'app:1']);

    await setImage(cluster, app, 'app:2');
    await app.until(({ pods }) => pods[2]?.spec.containers[0]?.image === 'app:2');
    expect(await run.reaches('Waiting')).toMatchObject({ updated: 1 });
  },
);
