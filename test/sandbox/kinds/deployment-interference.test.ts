import { type Workload, deployment, expect, path, test } from '../../harness/index.js';
import { newEnv, rolling } from './changes.js';
import { killAfterWrites } from './killing-proxy.js';

const image = { images: { app: 'web:2' } };
const ways = [
  ['in place', image],
  ['by recreation', newEnv('new', 'web:2')],
] as const;

async function podRunning(web: Workload, image: string) {
  const pods = await web.pods();
  const pod = pods.find(
    (p) => p.spec.containers[0]?.image === image && !p.metadata.deletionTimestamp,
  );
  return pod!.metadata.name;
}

test.concurrent(
  'a worker killed after each hand-back write has no pod replaced',
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ replicas: 2, spec: rolling(1, 1) }));
    // This leaves an empty ReplicaSet with the template of web:1, which hand-back has to delete.
    await (await web.rollout(image)).reaches('Succeeded');
    await web.keptPromises();
    await web.mark();
    const before = await web.identities();
    const { worker, arm, writes } = await killAfterWrites(cluster, /\/(replicasets|deployments)\b/);
    const steps = [2, 'pause'];
    const rollout = await web.rollout({ images: { app: 'web:1' } }, { steps }, { worker });
    await rollout.reaches('Waiting');
    arm();
    await rollout.advance();
    expect(await rollout.result()).toMatchObject({ phase: 'Succeeded', inPlace: 2 });
    expect(writes.slice(0, 7)).toEqual([
      // The first write stores the advance with the hold.
      'PATCH deployments',
      'PATCH replicasets',
      'POST replicasets',
      'PATCH deployments',
      'DELETE replicasets',
      'PATCH replicasets',
      'PATCH deployments',
    ]);
    await web.keptPromises();
    expect(await web.identities()).toEqual(before);
  },
);

test.concurrent.for(ways)(
  'pods lost at a pause break no promise, %s',
  async ([, change], { cluster }) => {
    const web = await cluster.deploy(deployment({ spec: rolling(1, 1) }));
    const rollout = await web.rollout(change, { steps: [1, 'pause'] });
    await rollout.reaches('Waiting');
    for (const lost of ['web:1', 'web:2']) {
      const name = await podRunning(web, lost);
      await web.deletePod(name);
      await web.until(
        ({ pods }) => pods.length === 3 && !pods.some((p) => p.metadata.name === name),
      );
    }
    expect((await web.images()).filter((each) => each === 'web:2').length).toBeLessThanOrEqual(1);
    await rollout.advance();
    await rollout.reaches('Succeeded');
    // The successor of the updated pod that was lost may have to be updated too.
    await web.keptPromises({ disruptions: 2 });
    expect(Math.max(...Object.values(web.disruptions()))).toBe(1);
  },
);

test.concurrent.for(ways)(
  'scaling up and down is followed, %s',
  async ([, change], { cluster }) => {
    const web = await cluster.deploy(deployment({ spec: rolling(1, 1) }));
    const rollout = await web.rollout(change, { steps: [1, 'pause', 2, 'pause'] });
    await rollout.reaches('Waiting');
    // A real pod takes longer to serve than Stayput takes to share the new replicas by the step.
    const starting = await cluster.nodes.hold('ready', 'web:2');
    await web.scale(5);
    await web.until(
      ({ pods }) => pods.filter(({ spec }) => spec.containers[0]?.image === 'web:1').length === 4,
    );
    await starting.release();
    await web.until(({ pods }) => pods.length === 5);
    await rollout.reaches(({ total, updated }) => total === 5 && updated === 1);
    await rollout.advance();
    await rollout.reaches(({ phase, updated }) => phase === 'Waiting' && updated === 2);
    // The observer has to be told which pods were scaled away, while they are still there.
    const stops = await Promise.all(
      ['web:1', 'web:2'].map((tag) => cluster.nodes.hold('stop', tag)),
    );
    await web.until(({ pods }) => pods.length === 5);
    await web.scale(3);
    const leaving = await web.until(({ pods }) => {
      const going = pods.filter(({ metadata }) => metadata.deletionTimestamp);
      return going.length === 2 && going;
    });
    for (const { metadata } of leaving) await web.excuse(metadata.name);
    for (const stop of stops) await stop.release();
    await rollout.advance();
    expect(await rollout.reaches('Succeeded')).toMatchObject({ total: 3, updated: 3 });
    await web.keptPromises();
  },
);

test.concurrent(
  'a superseding change that needs recreation takes over patched pods',
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ spec: rolling(1, 1) }));
    const first = await web.rollout(image, { steps: [1, 'pause'] });
    await first.reaches('Waiting');
    await first.supersede();
    await first.reaches('Superseded');
    await (await web.rollout(newEnv('new', 'web:3'))).reaches('Succeeded');
    await web.keptPromises({ disruptions: 2 });
    const history = await cluster.kubectl('rollout', 'history', web.ref, '--revision=1');
    expect(history).toContain('web:1');
  },
);

test.concurrent('scale changes the count of a Deployment', async ({ cluster }) => {
  const web = await cluster.deploy(deployment({ replicas: 1 }));
  const request = { target: web.target, replicas: 2 };
  await (await cluster.start('scale', `${web.workflowId()}/scale`, request)).reaches('Succeeded');
  expect(await web.images()).toEqual(['web:1', 'web:1']);
  await web.keptPromises();
});

test.concurrent(
  'a surge waits for a disruption budget, and a terminated one is taken over',
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ replicas: 2 }));
    const spec = { minAvailable: 4, selector: { matchLabels: { app: 'web' } } };
    await cluster.create('poddisruptionbudgets', { metadata: { name: 'web' }, spec });
    const first = await web.rollout(image);
    await first.reaches(({ message }) => message.includes('PodDisruptionBudget web'));
    expect(web.restartedPods()).toEqual([]);
    await first.terminate();
    const budget = path('poddisruptionbudgets', cluster.namespace, 'web');
    await cluster.kube.patch(budget, { spec: { minAvailable: 2 } });
    await (await web.rollout()).reaches('Succeeded');
    await web.keptPromises();
  },
);

test.concurrent.for(ways)(
  'release --force lets Kubernetes finish, %s',
  async ([, change], { cluster }) => {
    const web = await cluster.deploy(deployment({ replicas: 2, spec: rolling(1, 1) }));
    const rollout = await web.rollout(change, { steps: [1, 'pause'] });
    await rollout.reaches('Waiting');
    await rollout.terminate();
    await (await web.start('release')).reaches('Refused');
    await (await web.start('release', { force: true })).reaches('Succeeded');
    await web.ready();
    expect(await web.images()).toEqual(['web:2', 'web:2']);
    expect((await web.get()).spec).toMatchObject(rolling(1, 1));
  },
);
