import type { Deployment } from '../../../core/objects/objects.js';
import { type Workload, expect, test } from '../../harness/index.js';
import { linkToTemporal } from './temporal-link.js';
import { deployManaged, setImage, startedFor, verdictsOn } from './managing.js';

const conditionsOf = ({ status }: Deployment) =>
  Object.fromEntries(
    status?.conditions?.map(({ type, status, reason }) => [type, `${status} ${reason}`]) ?? [],
  );

function counts(app: Workload, expected: string) {
  return app.until(({ workload }) => {
    const {
      replicas,
      updatedReplicas = 0,
      readyReplicas = 0,
    } = (workload as Deployment).status ?? {};
    return (
      `${readyReplicas}/${replicas}, ${updatedReplicas} updated` === expected &&
      (workload as Deployment)
    );
  });
}

test.concurrent(
  "a guarded Deployment's status stays true at a pause, which is no failure",
  async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const spec = { progressDeadlineSeconds: 3600 };
    const app = await deployManaged(
      cluster,
      'Deployment',
      { steps: [1, 'pause'] },
      { replicas: 4, spec },
    );
    await setImage(cluster, app, 'app:2');
    await (await startedFor(app, worker)).reaches('Waiting');
    await app.patch({ spec: { replicas: 6, progressDeadlineSeconds: 1 } });
    expect(conditionsOf(await counts(app, '6/6, 1 updated'))).toEqual({
      Available: 'True MinimumReplicasAvailable',
      Progressing: 'True ReplicaSetUpdated',
    });
    expect(await cluster.kube.get(`${app.path}/scale`)).toMatchObject({ status: { replicas: 6 } });

    for (const { metadata } of (await app.pods()).slice(3)) {
      await cluster.nodes.makeUnready(metadata.name);
    }
    expect(conditionsOf(await counts(app, '3/6, 1 updated'))).toEqual({
      Available: 'False MinimumReplicasUnavailable',
      Progressing: 'True ReplicaSetUpdated',
    });
    expect(await verdictsOn(app)).toEqual([false, false]);
  },
);

test.concurrent(
  'kubectl rollout status fails at a stall, whose cause is in the status',
  async ({ cluster }) => {
    await cluster.startWorker();
    const app = await deployManaged(cluster, 'Deployment', {}, { replicas: 4 });
    await setImage(cluster, app, 'app:2-crash');
    await expect(cluster.kubectl('rollout', 'status', app.ref)).rejects.toThrow(
      'exceeded its progress deadline',
    );
    expect(JSON.stringify((await app.get()).status)).toContain('crashing on app:2-crash');

    await cluster.kubectl('rollout', 'undo', app.ref);
    expect(await cluster.kubectl('rollout', 'status', app.ref)).toContain(
      'successfully rolled out',
    );
  },
);

test.concurrent('its status and its history need no Temporal', async ({ cluster }) => {
  const temporal = await linkToTemporal(cluster);
  await cluster.startWorker([], temporal.env);
  const app = await deployManaged(cluster, 'Deployment');
  const sets = await cluster.watch('replicasets');
  temporal.cut();
  await setImage(cluster, app, 'app:2');
  await app.scale(5);
  await counts(app, '5/5, 0 updated');
  await cluster.until(() => sets.values().length === 2);
  await cluster.kubectl('rollout', 'undo', app.ref);
  temporal.mend();
  await cluster.kubectl('rollout', 'status', app.ref);
  expect(await app.images()).toEqual(Array(5).fill('app:1'));
  expect(app.restartedPods()).toEqual([]);
});
