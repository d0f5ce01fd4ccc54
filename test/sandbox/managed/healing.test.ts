import { describe } from 'vitest';
import { guardPath } from '../../../core/guard/role.js';
import { keepReplicas } from '../../../core/holders/guard/replicaset-sizes.js';
import type { Pod, ReplicaSet, Role } from '../../../core/objects/objects.js';
import { storedHold } from '../../../core/stored/read-hold.js';
import { readOwned } from '../../../kube/guard.js';
import { sendRequest } from '../../../kube/send-request.js';
import { type Cluster, type Workload, expect, path, test } from '../../harness/index.js';
import { isReady } from '../../harness/observer/workloads.js';
import { deployManaged, setImage, startedFor } from './managing.js';
import { linkToTemporal } from './temporal-link.js';

const CANARY = { steps: [1, 'pause'] };

/** Waits until exactly these images serve, none of them in one of the pods that were `lost`. */
function serves(workload: Workload, images: Record<string, number>, lost: Pod[] = []) {
  const wanted = Object.entries(images).flatMap(([image, count]) => Array(count).fill(image));
  const isLost = ({ metadata }: Pod) => lost.some((pod) => pod.metadata.uid === metadata.uid);
  return workload.until(
    ({ pods }) =>
      pods.every((pod) => isReady(pod) && !isLost(pod)) &&
      `${pods.map(({ spec }) => spec.containers[0].image).sort()}` === `${wanted.sort()}`,
  );
}

async function replicaSetsOf(cluster: Cluster, { target }: Workload) {
  const labelSelector = `app=${target.name}`;
  return cluster.kube.list<ReplicaSet>(path('replicasets', cluster.namespace), { labelSelector });
}

/** Does something to the ReplicaSet that has most of the pods, and returns those pods. */
async function toLiveSet(cluster: Cluster, workload: Workload, verb: string, ...flags: string[]) {
  const sets = await replicaSetsOf(cluster, workload);
  const { name } = sets.sort((a, b) => b.spec.replicas! - a.spec.replicas!)[0].metadata;
  const pods = (await workload.pods()).filter(({ metadata }) => metadata.name.startsWith(name));
  await cluster.kubectl(...verb.split(' '), `rs/${name}`, ...flags);
  return pods;
}

async function released(cluster: Cluster, worker, name: string, replicas: number) {
  const web = await deployManaged(cluster, 'Deployment', { maxUnavailable: 1 }, { name, replicas });
  await setImage(cluster, web, 'app:2');
  await (await startedFor(web, worker)).reaches('Succeeded');
  await web.ready();
  return web;
}

describe.concurrent('a guarded Deployment heals as its twin does', () => {
  test('at rest with no worker, after its ReplicaSet is deleted or scaled', async ({
    cluster,
    expect,
  }) => {
    const worker = await cluster.startWorker();
    const web = await released(cluster, worker, 'web', 4);
    await worker.kill();
    await serves(web, { 'app:2': 4 }, await toLiveSet(cluster, web, 'delete'));
    await toLiveSet(cluster, web, 'scale', '--replicas=0');
    await web.ready();
    await serves(web, { 'app:2': 4 });
    await toLiveSet(cluster, web, 'scale', '--replicas=7');
    await cluster.kubectl('wait', web.ref, '--for=jsonpath={.status.replicas}=4');
    const sizes = async () => (await replicaSetsOf(cluster, web)).map(({ spec }) => spec.replicas);
    await expect.poll(async () => (await sizes()).sort(), { timeout: 60_000 }).toEqual([0, 4]);
  });

  test('with Temporal down, whatever its rollout is doing', async ({ cluster }) => {
    const temporal = await linkToTemporal(cluster);
    const worker = await cluster.startWorker([], temporal.env);
    const atCanary = async (name: string, replicas: number) => {
      const web = await deployManaged(cluster, 'Deployment', CANARY, { name, replicas });
      await setImage(cluster, web, 'app:2');
      const run = await startedFor(web, worker);
      await run.reaches('Waiting');
      await serves(web, { 'app:1': replicas - 1, 'app:2': 1 });
      return { web, run };
    };
    const rolledBack = async () => {
      const { web, run } = await atCanary('rolled-back', 3);
      await run.abort();
      await run.reaches('RolledBack');
      return web;
    };
    const [lone, reverted, failed, surged, inPlace] = await Promise.all([
      released(cluster, worker, 'lone', 1),
      released(cluster, worker, 'reverted', 2),
      rolledBack(),
      atCanary('surged', 3),
      atCanary('in-place', 4),
    ]);
    temporal.cut();

    await Promise.all([
      (async () => {
        await serves(lone, { 'app:2': 1 }, await toLiveSet(cluster, lone, 'delete'));
      })(),
      (async () => {
        const old = (await replicaSetsOf(cluster, reverted)).find(({ spec }) => !spec.replicas)!;
        const pods = await cluster.watch<Pod>('pods');
        const isStray = ({ metadata }: Pod) => metadata.name.startsWith(old.metadata.name);
        await cluster.kubectl('scale', `rs/${old.metadata.name}`, '--replicas=2');
        await cluster.until(() => pods.values().some(isStray));
        await cluster.until(() => !pods.values().some(isStray));
        await serves(reverted, { 'app:2': 2 });
        await setImage(cluster, reverted, 'app:1');
        await reverted.scale(3);
        await serves(reverted, { 'app:2': 3 });
      })(),
      (async () => {
        await failed.scale(4);
        await serves(failed, { 'app:1': 4 });
        await serves(failed, { 'app:1': 4 }, await toLiveSet(cluster, failed, 'delete'));
      })(),
      (async () => {
        const { web } = surged;
        await web.scale(6);
        await serves(web, { 'app:1': 5, 'app:2': 1 });
        await serves(web, { 'app:1': 5, 'app:2': 1 }, await toLiveSet(cluster, web, 'delete'));
      })(),
      (async () => {
        const { web } = inPlace;
        await serves(web, { 'app:1': 4 }, await toLiveSet(cluster, web, 'delete'));
      })(),
    ]);

    // A worker that starts during the outage does not wait for Temporal either.
    await worker.kill();
    const starting = worker.start();
    await surged.web.scale(2);
    await serves(surged.web, { 'app:1': 1, 'app:2': 1 });
    temporal.mend();
    await starting;
    for (const { web, run } of [surged, inPlace]) {
      await run.advance();
      await run.reaches('Succeeded');
      await cluster.kubectl('rollout', 'status', web.ref);
    }
    await serves(surged.web, { 'app:2': 2 });
    await serves(inPlace.web, { 'app:2': 4 });
    await serves(reverted, { 'app:1': 3 });
  });

  test('a lost ReplicaSet takes no pod past the canary, and an edited one is put right', async ({
    cluster,
    expect,
  }) => {
    const worker = await cluster.startWorker();
    const loseAtCanary = async (name: string, replicas: number) => {
      const web = await deployManaged(cluster, 'Deployment', CANARY, { name, replicas });
      await setImage(cluster, web, 'app:2');
      await (await startedFor(web, worker)).reaches('Waiting');
      await serves(web, { 'app:1': replicas - 1, 'app:2': 1 });
      const lost = await toLiveSet(cluster, web, 'delete');
      const { pods } = await web.until(
        (now) =>
          now.pods.length === replicas &&
          now.pods.every(
            (pod) => isReady(pod) && !lost.some((each) => each.metadata.uid === pod.metadata.uid),
          ) &&
          now,
      );
      const updated = pods.filter(({ spec }) => spec.containers[0].image === 'app:2');
      expect(updated.length).toBeLessThanOrEqual(1);
    };
    const edit = async () => {
      const web = await released(cluster, worker, 'edited', 2);
      await toLiveSet(cluster, web, 'set env', 'STRAY=1');
      const templates = async () =>
        (await replicaSetsOf(cluster, web))
          .filter(({ spec }) => spec.replicas)
          .map(({ spec }) => [spec.replicas, spec.template?.spec?.containers[0].env]);
      await expect.poll(templates, { timeout: 60_000 }).toEqual([[2, undefined]]);
    };
    const orphan = async () => {
      const web = await released(cluster, worker, 'orphaned', 2);
      await toLiveSet(cluster, web, 'delete', '--cascade=orphan');
      await web.until(
        ({ pods }) =>
          pods.length === 2 && pods.every(({ metadata }) => metadata.ownerReferences?.length),
      );
    };
    await Promise.all([loseAtCanary('surged', 3), loseAtCanary('in-place', 4), edit(), orphan()]);
  });

  test('two workers that read different steps do not both fill one gap', async ({
    cluster,
    expect,
  }) => {
    const worker = await cluster.startWorker();
    const web = await deployManaged(cluster, 'Deployment', CANARY, { replicas: 3 });
    await setImage(cluster, web, 'app:2');
    await (await startedFor(web, worker)).reaches('Waiting');
    await serves(web, { 'app:1': 2, 'app:2': 1 });
    await worker.kill();
    await toLiveSet(cluster, web, 'scale', '--replicas=1');
    const sets = await cluster.watch<ReplicaSet>('replicasets');
    const hasOnePod = ({ spec, status }: ReplicaSet) =>
      [spec.replicas, status?.replicas, status?.availableReplicas].every((count) => count === 1);
    await cluster.until(() => sets.values().every(hasOnePod));

    const guard = await cluster.kube.get<Role>(guardPath(web.target));
    const state = await readOwned(cluster.kube, web.target, { workload: await web.get(), guard });
    const hold = storedHold(state)!;
    const step = { partitions: [3], addsNewPods: true };
    const advanced = { ...hold, replicaSets: { ...hold.replicaSets!, step } };
    const [late, first] = [hold, advanced].map((each) => keepReplicas(state, each)!);
    expect(late.path).not.toBe(first.path);
    for (const request of [first, late]) await sendRequest(cluster.kube, request);
    const after = await replicaSetsOf(cluster, web);
    expect(after.map(({ spec }) => spec.replicas).sort()).toEqual([1, 2]);
    expect(JSON.stringify(after.map(({ metadata }) => metadata.annotations))).not.toContain(
      'stamp',
    );
  });

  test('neither a group nor stayput scale waits on a status that the guard has frozen', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const options = { group: 'zones', maxUnavailable: 1 };
    const web = await deployManaged(cluster, 'Deployment', CANARY);
    await setImage(cluster, web, 'app:2');
    const zones = await Promise.all(
      ['a', 'b'].map((name) =>
        deployManaged(cluster, 'Deployment', options, { name, replicas: 2 }),
      ),
    );
    await cluster.kubectl('set', 'image', 'deploy/a', 'deploy/b', 'app=app:2');
    for (const zone of zones) await (await startedFor(zone, worker)).reaches('Succeeded');

    await (await startedFor(web, worker)).reaches('Waiting');
    const scale = ['scale', web.ref, '--replicas', '4', '--task-queue', worker.taskQueue];
    expect(await cluster.stayput([...scale, '--timeout', '1m'])).toMatchObject({ code: 0 });
  });
});
