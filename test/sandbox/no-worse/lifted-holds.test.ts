import { KEYS } from '../../../core/api/keys.js';
import { hasReadyCondition, isDraining } from '../../../core/objects/pod.js';
import {
  type Cluster,
  type Workload,
  daemonSet,
  deployment,
  expect,
  path,
  statefulSet,
  test,
} from '../../harness/index.js';
import type { Snapshot } from '../../harness/observer/observer.js';
import { newEnv, rolling } from '../kinds/changes.js';
import { faultyWorker } from '../rollout/faulty-api.js';

const canary = { steps: [1, 'pause'] };

/** The fewest pods that really served at any moment since the workload was deployed. */
function fewestServing(workload: Workload, uids: string[]): number {
  const serving = new Set(uids);
  const counts = workload.journal().map(({ uid, ready, open, settled, type }) => {
    if (ready && open && settled && type !== 'deleting') serving.add(uid);
    else serving.delete(uid);
    return serving.size;
  });
  return Math.min(uids.length, ...counts);
}

test.concurrent(
  'with no worker, resuming and undoing a stalled surge keeps every pod serving',
  async ({ cluster }) => {
    const [worker, web] = await Promise.all([
      cluster.startWorker(['--no-watch']),
      cluster.deploy(deployment()),
    ]);
    const before = await web.identities();
    const { strategy } = (await web.get()).spec;
    const rollout = await web.rollout({ images: { app: 'web:2-crash' } }, canary, { worker });
    await rollout.reaches('Stalled');
    await worker.kill();
    await cluster.kubectl('rollout', 'resume', web.ref);
    await web.until(({ workload }) =>
      workload.status?.conditions?.some(({ reason }) =>
        /Resumed|ReplicaSet(Upd|Cre)/.test(reason!),
      ),
    );
    await cluster.kubectl('rollout', 'undo', web.ref);
    await web.ready();
    expect(await web.identities()).toEqual(before);
    expect((await web.get()).spec).toMatchObject({ strategy });
    expect(await web.images()).toEqual(['web:1', 'web:1', 'web:1']);
  },
);

test.concurrent(
  'a resumed surge in its last step is undone to the last good template',
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment());
    const before = await web.identities();
    const rollout = await web.rollout({ images: { app: 'web:2-crash' } });
    await rollout.reaches('Stalled');
    await cluster.kubectl('rollout', 'resume', web.ref);
    await rollout.reaches(({ message }) => message.includes('Someone lifted the hold'));
    const sets = await cluster.watch('replicasets');
    await cluster.until(() => sets.values().length === 3);
    await cluster.kubectl('rollout', 'undo', web.ref);
    await web.ready();
    expect(await web.identities()).toEqual(before);
  },
);

test.concurrent(
  'a resumed surge that the controller finishes during advance keeps the pods that it made',
  async ({ cluster }) => {
    const [api, web] = await Promise.all([faultyWorker(cluster), cluster.deploy(deployment())]);
    const removal = api.answer(/^PATCH .*\/pods\/(?!.*dryRun)/, 503);
    const rollout = await web.rollout(newEnv('new', 'web:2'), {}, { worker: api.worker });
    await removal;
    const pull = await cluster.nodes.hold('pull', 'web:2');
    await cluster.kubectl('rollout', 'resume', web.ref);
    await pull.reached();
    api.heal();
    await rollout.reaches(({ message }) => message.includes('Someone lifted the hold'));

    // The new hold is worked out while both ReplicaSets of the new template have one pod.
    const hold = api.answer(/^PATCH .*\/deployments\/(?!.*dryRun)/, 503);
    await rollout.advance();
    await hold;
    await pull.release();
    await web.ready();
    const made = await web.identities();
    api.heal();
    await rollout.reaches('Succeeded');
    expect(await web.identities()).toEqual(made);
  },
);

test.concurrent(
  'after resume and undo, a recreating rollout updates every pod and hands back for good',
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ spec: rolling(0, 1) }));
    const rollout = await web.rollout(newEnv('new', 'web:2'), canary);
    await rollout.reaches('Waiting');
    const pull = await cluster.nodes.hold('pull', 'web:2');
    await cluster.kubectl('rollout', 'resume', web.ref);
    await pull.reached();
    // This copies the template of Stayput's ReplicaSet, and drops the hold's annotation.
    await cluster.kubectl('rollout', 'undo', web.ref);
    await pull.release();
    await web.ready();
    await rollout.terminate();

    expect(await web.images()).toContain('web:1');
    await (await web.rollout()).reaches('Succeeded');
    const pods = await web.identities();
    expect(await web.images()).toEqual(['web:2', 'web:2', 'web:2']);
    await web.ready();
    expect(await web.identities()).toEqual(pods);
  },
);

test.concurrent(
  'resuming a healthy canary gives the rolling update, and release restores maxSurge',
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ replicas: 4, spec: rolling(2, 0) }));
    const uids = (await web.identities()).map(({ uid }) => uid);
    const rollout = await web.rollout(newEnv('new', 'web:2'), canary);
    await rollout.reaches('Waiting');
    expect((await web.images()).sort()).toEqual(['web:1', 'web:1', 'web:1', 'web:1', 'web:2']);
    await rollout.terminate();
    await cluster.kubectl('rollout', 'resume', web.ref);
    await web.ready();
    expect(await web.images()).toEqual(Array(4).fill('web:2'));
    expect(fewestServing(web, uids)).toBe(4);
    await (await web.start('release')).reaches('Succeeded');
    const { spec, metadata } = await web.get();
    expect(spec).toMatchObject(rolling(2, 0));
    expect(metadata.annotations).not.toHaveProperty(KEYS.hold);
  },
);

const resumed = { spec: { paused: null } };
const forgotten = { metadata: { annotations: { [KEYS.hold]: null } } };
const LIFTS = { resumed, forgotten, 'resumed and forgotten': { ...resumed, ...forgotten } };

test.concurrent.for(
  Object.keys(LIFTS).flatMap((lift) => [
    [lift, 'advance'],
    [lift, 'abort'],
  ]) as [keyof typeof LIFTS, 'advance' | 'abort'][],
)('a surge whose hold is %s gives maxSurge back after %s', async ([lift, signal], { cluster }) => {
  const web = await cluster.deploy(deployment({ replicas: 3, spec: rolling(2, 1) }));
  const rollout = await web.rollout(newEnv('new', 'web:2'), canary);
  await rollout.reaches('Waiting');
  expect((await web.get()).spec).toMatchObject(rolling(0, 1));
  // This keeps the controller from finishing before the rollout holds it again.
  const pull = await cluster.nodes.hold('pull', 'web:2');
  await web.patch(LIFTS[lift]);
  await rollout.reaches('Stalled');
  const isHeld = ({ workload }: Snapshot) =>
    'paused' in workload.spec && workload.metadata.annotations?.[KEYS.hold];
  await web.until((now) => !isHeld(now));
  await Promise.all([web.until(isHeld), rollout[signal]()]);
  await pull.release();
  if (signal === 'advance') {
    await rollout.reaches('Waiting');
    await rollout.advance();
  }
  await rollout.reaches(signal === 'advance' ? 'Succeeded' : 'RolledBack');
  expect((await web.get()).spec).toMatchObject(rolling(2, 1));
});

test.concurrent('a new rollout after a resumed surge gives maxSurge back', async ({ cluster }) => {
  const web = await cluster.deploy(deployment({ replicas: 3, spec: rolling(2, 1) }));
  const first = await web.rollout(newEnv('new', 'web:2'), canary);
  await first.reaches('Waiting');
  await first.terminate();
  await cluster.kubectl('rollout', 'resume', web.ref);
  await web.ready();
  await (await web.rollout({ images: { app: 'web:3' } })).reaches('Succeeded');
  expect((await web.get()).spec).toMatchObject(rolling(2, 1));
});

test.concurrent('a surge is rolled back past its half-way point', async ({ cluster }) => {
  const web = await cluster.deploy(deployment({ replicas: 4, spec: rolling(1, 0) }));
  const uids = (await web.identities()).map(({ uid }) => uid);
  const rollout = await web.rollout(newEnv('new', 'web:2'), { steps: [3, 'pause'] });
  await rollout.reaches('Waiting');
  await rollout.abort();
  await rollout.reaches('RolledBack');
  await web.ready();
  expect(await web.images()).toEqual(Array(4).fill('web:1'));
  expect(fewestServing(web, uids)).toBe(4);
  expect((await web.get()).spec).toMatchObject(rolling(1, 0));
});

test.concurrent(
  "a surge follows an autoscaler to zero and back, and keeps its owner's new strategy",
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ spec: rolling(1, 0) }));
    const rollout = await web.rollout(newEnv('new', 'web:2'), canary);
    await rollout.reaches('Waiting');
    await cluster.kubectl('scale', web.ref, '--replicas=0');
    await web.until(({ pods }) => pods.length === 0);
    await cluster.kubectl('scale', web.ref, '--replicas=2');
    await web.patch({ spec: rolling(2, 0) });
    await rollout.advance();
    await rollout.reaches('Succeeded');
    await web.ready();
    expect(await web.images()).toEqual(['web:2', 'web:2']);
    expect((await web.get()).spec).toMatchObject(rolling(2, 0));
  },
);

test.concurrent.for([
  ['StatefulSet', statefulSet, null, 'Someone removed the annotation', 'advance'],
  ['DaemonSet', daemonSet, 'not json', 'test damaged the annotation', 'advance'],
  ['Deployment', deployment, '{"format":1,"good":1}', 'test damaged the annotation', 'advance'],
  ['StatefulSet', statefulSet, 'not json', 'test damaged the annotation', 'abort'],
  ['Deployment', deployment, null, 'Someone removed the annotation', 'abort'],
] as const)(
  'a %s whose hold is lost stalls, and gets its own strategy back (%#)',
  async ([, build, hold, message, signal], { cluster }) => {
    const app = await cluster.deploy(build({ name: 'app', replicas: 2 }));
    const { length } = await app.pods();
    const options = { ...canary, maxUnavailable: 1 };
    const rollout = await app.rollout({ images: { app: 'app:2' } }, options);
    await rollout.reaches('Waiting');
    await app.patch({ metadata: { annotations: { [KEYS.hold]: hold } } });
    expect((await rollout.reaches('Stalled')).message).toContain(message);
    await rollout[signal]();
    if (signal === 'advance') {
      await rollout.reaches('Waiting');
      await rollout.advance();
    }
    await rollout.reaches(signal === 'advance' ? 'Succeeded' : 'RolledBack');
    expect(await app.images()).toEqual(
      Array(length).fill(signal === 'advance' ? 'app:2' : 'app:1'),
    );
    await app.keptPromises({ disruptions: signal === 'advance' ? 1 : 2 });
  },
);

test.concurrent(
  'a damaged hold refuses a new rollout until it is released',
  async ({ cluster }) => {
    const metadata = { annotations: { [KEYS.hold]: 'not json' } };
    const cache = await cluster.deploy(statefulSet({ replicas: 1, metadata }));
    const change = { images: { app: 'cache:2' } };
    const { message } = await (await cache.rollout(change)).reaches('Refused');
    expect(message).toMatch(/is damaged \(it is not JSON\).*stayput release/);
    await (await cache.start('release')).reaches('Succeeded');
    await (await cache.rollout(change)).reaches('Succeeded');
    await cache.keptPromises();
  },
);

test.concurrent.for([
  ['StatefulSet', statefulSet],
  ['Deployment', deployment],
] as const)(
  "a damaged record on a %s's pod stalls, and abort still brings that pod back",
  async ([, build], { cluster }) => {
    const app = await cluster.deploy(build({ name: 'app' }));
    const options = { ...canary, maxUnavailable: 1, onFailure: 'Rollback' } as const;
    const rollout = await app.rollout({ images: { app: 'app:2' } }, options);
    await rollout.reaches('Waiting');
    const [pod] = app.restartedPods();
    const annotations = { [KEYS.record]: '{"containers":{"app":null}}' };
    await cluster.kube.patch(path('pods', cluster.namespace, pod), { metadata: { annotations } });
    expect((await rollout.reaches('Stalled')).message).toContain(
      `${pod} has a damaged annotation ${KEYS.record} (containers.app is not valid)`,
    );
    await rollout.abort();
    await rollout.reaches('RolledBack');
    await app.keptPromises({ disruptions: 2 });
    expect(await app.images()).toEqual(Array(3).fill('app:1'));
  },
);

test.concurrent(
  'a Deployment with a 140 KiB template is rolled back in place',
  async ({ cluster }) => {
    const web = await cluster.deploy(
      deployment({ replicas: 1, env: { BIG: 'x'.repeat(143_360) } }),
    );
    const before = await web.identities();
    const options = { maxUnavailable: 1, onFailure: 'Rollback' } as const;
    await (await web.rollout({ images: { app: 'web:2-crash' } }, options)).reaches('RolledBack');
    await web.keptPromises({ disruptions: 2 });
    expect(await web.identities()).toEqual(before);

    await web.patch({ metadata: { annotations: { notes: 'x'.repeat(120_000) } } });
    const refused = await (await web.rollout({ images: { app: 'web:2' } })).reaches('Refused');
    expect(refused.message).toContain('A rollback needs a copy of the last good template');
  },
);

const podSpec = { readinessGates: [{ conditionType: KEYS.gate }] };

test.concurrent.for(['supersede', 'terminate', 'release', 'tamper'] as const)(
  'a gated pod returns to its Services after %s in the middle of its restart',
  async (ending, { cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2, podSpec }));
    const pull = await cluster.nodes.hold('pull', 'cache:2');
    const rollout = await cache.rollout({ images: { app: 'cache:2' } }, { drain: '0s' });
    await pull.reached();
    if (ending === 'tamper') {
      await cache.patch({ metadata: { annotations: { [KEYS.hold]: null } } });
      await rollout.reaches('Stalled');
    } else if (ending === 'supersede') {
      await rollout.supersede();
      await rollout.reaches('Superseded');
    } else await rollout.terminate();
    expect((await cache.pods()).map(isDraining)).toEqual([false, true]);
    const release = ending === 'release' && (await cache.start('release', { force: true }));
    await pull.release();
    if (release) await release.reaches('Succeeded');
    await cache.until(({ pods }) => pods[1] && hasReadyCondition(pods[1]) && !isDraining(pods[1]));
    expect((await cache.images())[1]).toBe('cache:2');
  },
);

/** Lifts a DaemonSet's hold while its first pod restarts, and gives the most pods that were down. */
async function liftDuringRestart(cluster: Cluster, options: Parameters<typeof daemonSet>[0]) {
  // With no probe to fail, the pod says Ready for as long as its pull is held.
  const agent = await cluster.deploy(daemonSet({ ...options, probe: false }));
  const uids = (await agent.identities()).map(({ uid }) => uid);
  const { updateStrategy } = (await agent.get()).spec;
  const pull = await cluster.nodes.hold('pull', 'agent:2');
  const rollout = await agent.rollout({ images: { app: 'agent:2' } }, { drain: '0s' });
  await pull.reached();
  await agent.patch({ spec: { updateStrategy } });
  await rollout.reaches('Stalled');
  const { generation } = (await agent.get()).metadata;
  await agent.until(({ workload }) => workload.status?.observedGeneration === generation);
  await pull.release();
  await agent.ready();
  expect(await agent.images()).toEqual(uids.map(() => 'agent:2'));
  return uids.length - fewestServing(agent, uids);
}

test.concurrent(
  'a hold that is lifted during a restart lets the controller take a second pod down',
  async ({ cluster }) => {
    expect(await liftDuringRestart(cluster, {})).toBe(2);
  },
);

test.concurrent('with the gate, that controller waits for the restart', async ({ cluster }) => {
  expect(await liftDuringRestart(cluster, { podSpec })).toBe(1);
});

test.concurrent(
  'a surge drains every pod that it removes, in both directions',
  async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ replicas: 1, podSpec }));
    const first = await web.rollout(newEnv('new', 'web:2'), { drain: '0s' });
    expect(await first.reaches('Succeeded')).toMatchObject({ recreated: 1 });
    await web.scale(2);
    await web.ready();
    const second = await web.rollout(newEnv('newer', 'web:3'), { ...canary, drain: '0s' });
    await second.reaches('Waiting');
    await second.abort();
    await second.reaches('RolledBack');
    expect(cluster.journal.all({ type: 'deleting' }).map(({ open }) => open)).toEqual([
      false,
      false,
    ]);
  },
);
