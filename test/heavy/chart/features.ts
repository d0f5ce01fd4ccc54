import type { StatefulSet } from '../../../core/objects/objects.js';
import {
  type Cluster,
  type Run,
  type Workload,
  daemonSet,
  deployment,
  expect,
  path,
  statefulSet,
} from '../../harness/index.js';
import { protect } from '../../sandbox/safety/disruption-budget.js';
import { servePods } from '../../sandbox/safety/pod-servers.js';

type Via = { worker: { taskQueue: string } };
type Feature = (cluster: Cluster, via: Via) => Promise<void>;

const image = { images: { app: 'app:2' } };
const inApp = (fields: object) => ({
  spec: { template: { spec: { containers: [{ name: 'app', ...fields }] } } },
});
const env = { patch: inApp({ env: [{ name: 'MODE', value: 'new' }] }) };

async function succeeds(starting: Promise<Run>, counts: object = {}) {
  const run = await starting;
  const status = await run.reaches(({ phase }) => /Succeeded|Stalled|Refused/.test(phase));
  expect(status, status.message).toMatchObject({ phase: 'Succeeded', ...counts });
}

const startOther = (
  cluster: Cluster,
  via: Via,
  type: string,
  { target }: Workload,
  input: object,
) =>
  cluster.start(
    type,
    `${via.worker.taskQueue}/${target.namespace}/statefulset/${target.name}/${type}`,
    { target, ...input },
    via.worker.taskQueue,
  );

/** Between them they make every kind of request that a worker has. */
const features: Record<string, Feature> = {
  async 'in place, with a budget, a gate, hooks and pre-pull'(cluster, via) {
    const podSpec = { readinessGates: [{ conditionType: 'stayput.dev/serving' }] };
    const cache = await cluster.deploy(statefulSet({ replicas: 2, podSpec }));
    await protect(cluster, { maxUnavailable: 1 }, 1);
    const { port, calls } = await servePods(cluster, cache);
    const hooks = {
      beforeUpdate: [{ exec: { command: ['true'] } }],
      afterReady: [{ http: { port } }],
    };
    await succeeds(cache.rollout(image, { hooks, prePull: true, drain: '0s' }, via), {
      inPlace: 2,
    });
    expect(calls).toHaveLength(2);
  },

  async 'a resize, a replace by label, then recreation under pins'(cluster, via) {
    const app = { resources: { requests: { cpu: '10m' } } };
    const set = await cluster.deploy(statefulSet({ name: 'pinned', replicas: 1, app }));
    const resize = { patch: inApp({ resources: { requests: { cpu: '20m' } } }) };
    await succeeds(set.rollout(resize, {}, via), { inPlace: 1 });
    await (await startOther(cluster, via, 'pin', set, { policy: 'Required' })).handle.result();
    const [before] = await set.identities();
    await succeeds(set.rollout(env, { pin: 'Required' }, via), { recreated: 1 });
    const [after] = await set.identities();
    expect(after!.node).toBe(before!.node);
    await (await startOther(cluster, via, 'unpin', set, {})).handle.result();
    await cluster.kubectl('label', 'pod', 'pinned-0', 'stayput.dev/replace=true');
    await set.until(({ pods }) => pods[0] && pods[0].metadata.uid !== after!.uid);
    await succeeds(Promise.resolve(set.attach(via)), { recreated: 1 });
  },

  async 'fresh volumes, immutable fields and scaling'(cluster, via) {
    const db = await cluster.deploy(statefulSet({ name: 'db', replicas: 1, claims: ['data'] }));
    const [old] = await db.claims();
    const request = { pods: ['db-0'], volumes: 'fresh', deleteClaims: ['data-db-0'] };
    await succeeds(db.start('replace', request, via), { recreated: 1 });
    expect((await db.claims())[0]!.uid).not.toBe(old!.uid);

    const { volumeClaimTemplates } = statefulSet({ claims: ['data'] }).spec;
    volumeClaimTemplates![0]!.spec.resources.requests.storage = '2Gi';
    const patch = { spec: { podManagementPolicy: 'Parallel', volumeClaimTemplates } };
    await succeeds(db.rollout({ patch }, {}, via));
    expect((await db.get<StatefulSet>()).spec.podManagementPolicy).toBe('Parallel');
    await expect.poll(async () => (await db.claims())[0]!.size, { timeout: 60_000 }).toBe('2Gi');

    for (const replicas of [2, 1]) {
      await succeeds(startOther(cluster, via, 'scale', db, { replicas }), { total: replicas });
    }
  },

  async 'a DaemonSet, rolled back'(cluster, via) {
    const agent = await cluster.deploy(daemonSet());
    await succeeds(agent.rollout(image, { maxUnavailable: '100%' }, via), { recreated: 0 });
    const bad = { images: { app: 'app:3-crash' } };
    await (await agent.rollout(bad, { onFailure: 'Rollback' }, via)).reaches('RolledBack');
  },

  async 'a Deployment in place, then surged'(cluster, via) {
    const web = await cluster.deploy(deployment({ replicas: 1 }));
    await succeeds(web.rollout(image, { maxUnavailable: 1 }, via), { inPlace: 1 });
    await succeeds(web.rollout(env, {}, via), { recreated: 1 });
  },

  async 'GitOps with a group'(cluster, via) {
    const metadata = { annotations: { 'stayput.dev/rollout': '{ group: zones }' } };
    const spec = { updateStrategy: { type: 'OnDelete' } };
    const zones = await Promise.all(
      ['zone-a', 'zone-b'].map((name) =>
        cluster.deploy(statefulSet({ name, replicas: 1, metadata, spec })),
      ),
    );
    for (const zone of zones) {
      await zone.patch(inApp({ image: 'app:2' }));
      await zone.until(({ pods }) => pods[0]?.spec.containers[0]?.image === 'app:2');
      await succeeds(Promise.resolve(zone.attach(via)), { inPlace: 1 });
    }
    const leases = await cluster.kube.list(path('leases', cluster.namespace));
    const names = leases.map(({ metadata }) => metadata.name.replace(/.*-(workers)-\w+$/, '$1'));
    expect(names.sort()).toEqual(['stayput-group-zones', 'workers']);
  },
};

export async function useEveryFeature(cluster: Cluster, worker: Via['worker']): Promise<void> {
  const outcomes = await Promise.all(
    Object.entries(features).map(([name, use]) =>
      use(cluster, { worker }).catch((error: Error) => `${name}: ${error.stack}`),
    ),
  );
  expect(outcomes.filter(Boolean)).toEqual([]);
}
