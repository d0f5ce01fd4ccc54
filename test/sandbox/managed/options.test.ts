import { describe } from 'vitest';
import { file, json, text } from '../cli/stayput.js';
import { membersOf } from '../data/members.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';
import { addPolicy, annotated, deployManaged, setImage, startedFor } from './managing.js';

const NEW = { images: { app: 'cache:2' } };
const CANARY = { steps: [1, 'pause'] };
const POLICY = 'RolloutPolicy all';

/** The shared worker starts nothing by itself, so here the annotation only gives options. */
function deployWith(cluster: Cluster, options: object) {
  return cluster.deploy(statefulSet({ replicas: 2, ...annotated(options) }));
}

describe.concurrent("a workload's options bind", () => {
  test('a workflow that any client starts, key by key', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const { options, hook, calls } = await membersOf(cluster, cache, 'cache-2');
    await addPolicy(cluster, { leader: options, steps: [2, 'pause'], timeout: '5m' });
    await cache.patch(annotated({ ...CANARY, hooks: { beforeRollout: [hook('/backup')] } }));

    const run = await cache.rollout(NEW, { hooks: { afterRollout: [hook('/done')] } });
    expect(await run.reaches('Waiting')).toMatchObject({
      updated: 1,
      optionsFrom: {
        'leader.handOver': POLICY,
        timeout: POLICY,
        steps: 'annotation',
        'hooks.beforeRollout': 'annotation',
        'hooks.afterRollout': 'request',
      },
    });
    expect(await text(cluster, 'status sts/cache')).toMatch(/Options from the annotation: .*steps/);
    await run.advance();
    await run.reaches('Succeeded');
    expect(calls.map((call) => call.split(' ')[1])).toEqual(['/backup', '/step-down', '/done']);
    expect(cache.restartedPods()).toEqual(['cache-1', 'cache-0', 'cache-2']);
  });

  test.for(['command', 'label'])('a replace by %s', async (way, { cluster, expect }) => {
    const worker = way === 'label' ? await cluster.startWorker() : undefined;
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const { port } = (await membersOf(cluster, cache, 'cache-1')).options.probe.http;
    const http = (path: string) => ({ http: { port, path } });
    const leader = { probe: http('/primary'), handOver: [{ ...http('/fail'), retries: 0 }] };
    await cache.patch(annotated({ leader, ...CANARY, skip: ['cache-1'], rollback: 'Never' }));
    const before = await cache.identities();

    if (worker) await cluster.kubectl('label', 'pod', 'cache-1', 'stayput.dev/replace=true');
    else await text(cluster, 'replace sts/cache cache-1', 1);
    const run = cache.attach({ worker });
    await expect
      .poll(() => run.memo().catch(() => undefined), { timeout: PATIENCE_MS })
      .toBeDefined();
    const stalled = await run.reaches('Stalled');
    expect(stalled).toMatchObject({ steps: 1, message: expect.stringContaining('/fail') });
    expect(await cache.identities()).toEqual(before);
  });

  test('the command, whose flags override even with a default', async ({ cluster }) => {
    const cache = await deployWith(cluster, { ...CANARY, rollback: 'Never' });
    const rollout = 'rollout sts/cache --image app=cache:2';
    expect(await json(cluster, `${rollout} --until waiting`)).toMatchObject({ phase: 'Waiting' });
    expect(await json(cluster, `${rollout} --detach`)).toMatchObject({ phase: 'Waiting' });
    expect(await text(cluster, `${rollout} --steps=`, 2)).toContain('A different rollout');
    expect(await json(cluster, `${rollout} --steps= --supersede`)).toMatchObject({
      phase: 'Succeeded',
    });

    expect(await text(cluster, 'undo sts/cache', 2)).toContain('rollback is Never');
    expect(await cache.images()).toEqual(['cache:2', 'cache:2']);
    expect(await json(cluster, 'undo sts/cache --rollback Allowed')).toMatchObject({
      phase: 'Succeeded',
      steps: 1,
    });
  });

  test('an undo, which takes the steps if it goes back further than one revision', async ({
    cluster,
  }) => {
    const cache = await deployWith(cluster, CANARY);
    for (const app of ['cache:2', 'cache:3']) {
      await (await cache.rollout({ images: { app } }, { steps: [] })).reaches('Succeeded');
    }
    await (await cache.rollout({ revision: 2 })).reaches('Succeeded');
    expect(await (await cache.rollout({ revision: 1 })).reaches('Waiting')).toMatchObject({
      updated: 1,
    });
  });

  test('a plan, which says where each came from', async ({ cluster }) => {
    await deployWith(cluster, { ...CANARY, strategy: 'Recreate' });
    const plan = 'plan sts/cache --image app=cache:2';
    const [own, overridden, without] = await Promise.all([
      json(cluster, plan),
      text(cluster, `${plan} --strategy InPlaceIfPossible`),
      json(cluster, `${plan} --ignore-workload-options`),
    ]);
    expect(own).toMatchObject({
      steps: { length: 3 },
      pods: [{ method: 'Recreate' }, { method: 'Recreate' }],
    });
    expect(overridden).toContain('Options from the annotation: steps.');
    expect(overridden).toContain('Options from the request: strategy.');
    expect(without).toMatchObject({ steps: { length: 1 }, pods: [{ method: 'InPlace' }, {}] });
  });

  test('a member of a fleet', async ({ cluster }) => {
    const cache = await deployWith(cluster, CANARY);
    const members = [{ spec: { target: cache.target, change: NEW } }];
    const fleet = file(
      cluster,
      'fleet.json',
      JSON.stringify({ name: cluster.namespace, waves: [{ members }] }),
    );
    await text(cluster, `fleet -f ${fleet} --until waiting`, 0, { namespace: false });
    expect(await cache.images()).toEqual(['cache:1', 'cache:2']);
  });

  test('a scale', async ({ cluster }) => {
    const cache = await deployWith(cluster, { timeout: '1s' });
    await cluster.nodes.hold('pull', 'cache:1', { pod: 'cache-2' });
    await cache.patch({ spec: { minReadySeconds: 3600 } });
    expect(await text(cluster, 'scale sts/cache --replicas 3', 1)).toContain('after 1s');
  });

  test("a worker's run, which the bare command joins", async ({ cluster, expect }) => {
    const worker = await cluster.startWorker();
    const cache = await deployManaged(cluster, 'StatefulSet', CANARY, { replicas: 2 });
    await setImage(cluster, cache, 'app:2');
    const run = await startedFor(cache, worker);
    expect((await run.reaches('Waiting')).optionsFrom).toEqual({ steps: 'annotation' });
    await expect
      .poll(() => text(cluster, 'status sts/cache --via kubernetes'), { timeout: PATIENCE_MS })
      .toContain('Options from the annotation: steps.');
    const { runId } = await run.handle.describe();
    const line = `rollout sts/cache --detach --task-queue ${worker.taskQueue}`;
    expect(await json(cluster, line)).toMatchObject({ run: { runId } });
  });
});

test.concurrent('invalid options refuse a request, but not a release', async ({ cluster }) => {
  const cache = await deployWith(cluster, { leeder: {} });
  const rollout = 'rollout sts/cache --image app=cache:2';
  for (const line of [rollout, 'replace sts/cache cache-0']) {
    expect(await text(cluster, line, 2)).toMatch(/leeder.*--ignore-workload-options/);
  }
  expect(cache.restartedPods()).toEqual([]);
  await text(cluster, 'release sts/cache');
  await text(cluster, `${rollout} --ignore-workload-options`);
});

test.concurrent('a run that holds again keeps the options that it had', async ({ cluster }) => {
  const cache = await deployWith(cluster, CANARY);
  const run = await cache.rollout(NEW);
  await run.reaches('Waiting');
  await cache.patch(annotated({ leeder: {} }));
  await setImage(cluster, cache, 'cache:3');
  await run.reaches('Stalled');
  await run.advance();
  expect((await run.reaches('Waiting')).optionsFrom).toEqual({ steps: 'annotation' });
});
