import type { Plan } from '../../../core/api/contract.js';
import { deployment, expect, test } from '../../harness/index.js';
import { newEnv, rolling } from './changes.js';

const image = { images: { app: 'web:2' } };
const all = (tag: string, count = 3) => Array(count).fill(tag);

test.concurrent(
  'in place, after which kubectl rollout status, history and undo work',
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ spec: rolling(1, 1) }));
    const before = await web.identities();
    const status = await (await web.rollout(image)).reaches('Succeeded');
    expect(status).toMatchObject({ inPlace: 3, recreated: 0, held: false, previousRevision: 1 });
    await web.keptPromises();
    expect(await cluster.kubectl('rollout', 'status', web.ref)).toContain('successfully');
    expect(await web.identities()).toEqual(before);
    const revision = (number: number) =>
      cluster.kubectl('rollout', 'history', web.ref, `--revision=${number}`);
    expect(await revision(1)).toContain('web:1');
    expect(await revision(2)).toContain('web:2');

    await cluster.kubectl('rollout', 'undo', web.ref);
    await web.ready();
    expect(await web.images()).toEqual(all('web:1'));
    expect((await web.get()).metadata.annotations).not.toHaveProperty(['stayput.dev/hold']);
  },
);

test.concurrent('going back to an earlier revision is in place too', async ({ cluster }) => {
  const web = await cluster.deploy(deployment({ replicas: 2, spec: rolling(1, 1) }));
  const before = await web.identities();
  await (await web.rollout(image)).reaches('Succeeded');
  await web.keptPromises();
  await web.mark();
  await (await web.rollout({ revision: 'previous' })).reaches('Succeeded');
  await web.keptPromises();
  expect(await web.identities()).toEqual(before);
  expect(await web.images()).toEqual(all('web:1', 2));
  const history = await cluster.kubectl('rollout', 'history', web.ref);
  expect(history.match(/^\d+/gm)).toEqual(['2', '3']);
});

test.concurrent.for([
  [1, 0],
  [2, 1],
  [0, 1],
] as const)(
  'recreation keeps to steps, maxSurge %i and maxUnavailable %i',
  async ([surge, down], { cluster }) => {
    const web = await cluster.deploy(deployment({ spec: rolling(surge, down) }));
    const rollout = await web.rollout(newEnv('new', 'web:2'), { steps: [1, 'pause'] });
    expect(await rollout.reaches('Waiting')).toMatchObject({ total: 3, updated: 1 });
    // Where no pod may be down, the canary is an extra pod.
    const old = down === 0 ? 3 : 2;
    await web.until(({ pods }) => pods.length === old + 1);
    expect((await web.images()).sort()).toEqual([...all('web:1', old), 'web:2']);
    await rollout.advance();
    expect(await rollout.reaches('Succeeded')).toMatchObject({ total: 3, recreated: 3 });
    await web.keptPromises();
    const history = await cluster.kubectl('rollout', 'history', web.ref);
    expect(history.match(/^\d+/gm)).toEqual(['1', '2']);
  },
);

test.concurrent(
  'with a maxUnavailable of 0 it is surged, and the plan says how to go in place',
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ replicas: 2 }));
    const asked = { target: web.target, change: image };
    const { handle } = await cluster.start('plan', `${web.workflowId()}/plan`, asked);
    const plan: Plan = await handle.result();
    expect(plan.pods.map(({ method }) => method)).toEqual(all('Recreate', 2));
    expect(JSON.stringify(plan)).toContain('give maxUnavailable or InPlaceOnly');

    const ready = await cluster.nodes.hold('ready', 'web:2');
    const rollout = await web.rollout(image);
    await ready.reached();
    await rollout.reaches(({ pods }) => pods.some(({ state }) => state === 'Updating'));
    expect(web.restartedPods()).toEqual([]);
    await ready.release();
    expect(await rollout.reaches('Succeeded')).toMatchObject({ recreated: 2 });
    await web.keptPromises();
  },
);

test.concurrent.for([
  ['in place', image],
  ['by recreation', newEnv('new', 'web:2')],
] as const)('abort returns a Deployment that was moving %s', async ([, change], { cluster }) => {
  const web = await cluster.deploy(deployment({ spec: rolling(1, 1) }));
  const original = (await web.identities()).map(({ name }) => name);
  const rollout = await web.rollout(change, { steps: [2, 'pause'] });
  await rollout.reaches('Waiting');
  const earlier = new Set([...original, ...web.journal().map(({ pod }) => pod)]);
  await rollout.abort();
  await rollout.reaches('RolledBack');
  await web.keptPromises({ disruptions: 2 });
  expect(await web.images()).toEqual(all('web:1'));
  const counts = Object.entries(web.disruptions()).filter(([pod]) => earlier.has(pod));
  expect(counts.reduce((sum, [, count]) => sum + count, 0)).toBe(4);
  // On the way back the controller adds one pod to the larger ReplicaSet, which is removed at once.
  const added = web
    .journal()
    .filter(({ type, image, pod }) => type === 'started' && image === 'web:2' && !earlier.has(pod));
  expect(added.length).toBeLessThanOrEqual(change === image ? 0 : 1);
});

test.concurrent(
  'a surge pod that never starts is taken back, and no old pod is touched',
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ replicas: 2 }));
    const before = await web.identities();
    const missing = { images: { app: 'web:2-missing' } };
    const rollout = await web.rollout(missing, { onFailure: 'Rollback' });
    await rollout.reaches('RolledBack');
    await web.keptPromises();
    expect(await web.identities()).toEqual(before);
  },
);

test.concurrent('replace swaps the one pod', async ({ cluster }) => {
  const web = await cluster.deploy(deployment());
  const [gone, ...kept] = await web.identities();
  await (await web.start('replace', { pods: [gone!.name] })).reaches('Succeeded');
  await web.keptPromises();
  expect(web.restartedPods()).toEqual([gone!.name]);
  expect(await web.identities()).toEqual(expect.arrayContaining(kept));
});

test.concurrent(
  'one whose own strategy is Recreate is patched, and gets no new pod unasked',
  async ({ cluster }) => {
    const web = await cluster.deploy(
      deployment({ replicas: 1, spec: { strategy: { type: 'Recreate' } } }),
    );
    const refused = await (await web.rollout(newEnv())).reaches('Refused');
    expect(refused.message).toContain('own strategy is Recreate');
    expect(await (await web.rollout(image)).reaches('Succeeded')).toMatchObject({ inPlace: 1 });
    await web.keptPromises();
  },
);

test.concurrent(
  'one with no pods takes the template, and a paused one is refused',
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ replicas: 0 }));
    await (await web.rollout(image)).reaches('Succeeded');
    await web.scale(1);
    await web.ready();
    expect(await web.images()).toEqual(['web:2']);
    await cluster.kubectl('rollout', 'pause', web.ref);
    expect((await (await web.rollout(newEnv())).reaches('Refused')).message).toContain('paused');
  },
);
