import { describe } from 'vitest';
import type { KubeObject, Role } from '../../../core/objects/objects.js';
import {
  type Cluster,
  type PrivateWorker,
  type Workload,
  expect,
  path,
  test,
} from '../../harness/index.js';
import {
  KINDS,
  addPolicy,
  annotated,
  deployManaged,
  eventOf,
  expectNoMarksIn,
  guardedAs,
  manifestOf,
  setImage,
  sortedImages,
  startedFor,
} from './managing.js';

const CANARY = { steps: [1, 'pause'], maxUnavailable: 1 };

async function atCanary(cluster: Cluster, workload: Workload, worker: PrivateWorker) {
  await setImage(cluster, workload, 'app:2');
  const run = await startedFor(workload, worker);
  await run.reaches('Waiting');
  return run;
}

async function expectNativeUpdateTo(image: string, cluster: Cluster, workload: Workload) {
  await cluster.kubectl('rollout', 'status', workload.ref);
  await workload.ready();
  expect(await sortedImages(workload)).toEqual([image, image, image]);
}

describe.concurrent('leaving', () => {
  test('without its annotation or policy a workload is ordinary, with no marks', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    await addPolicy(cluster, { maxUnavailable: 1 }, { matchLabels: { team: 'a' } });
    const byPolicy = async () => {
      const metadata = { labels: { team: 'a' } };
      const shop = await cluster.deploy(manifestOf('Deployment', { name: 'shop', metadata }));
      await guardedAs(cluster, shop);
      await setImage(cluster, shop, 'app:2');
      await (await startedFor(shop, worker)).reaches('Succeeded');
      const identities = await shop.identities();
      await cluster.kubectl('delete', 'rolloutpolicy', 'all');
      return async () => expect(await shop.identities()).toEqual(identities);
    };
    const onDelete = async () => {
      const spec = { updateStrategy: { type: 'OnDelete' } };
      const queue = await cluster.deploy(
        manifestOf('StatefulSet', { name: 'queue', replicas: 1, spec, ...annotated() }),
      );
      await setImage(cluster, queue, 'app:2');
      await (await startedFor(queue, worker)).reaches('Succeeded');
      await cluster.kubectl('annotate', queue.ref, 'stayput.dev/rollout-');
    };
    const midRollout = async (kind: (typeof KINDS)[number]) => {
      const workload = await deployManaged(cluster, kind, CANARY);
      const run = await atCanary(cluster, workload, worker);
      const { runId } = await run.handle.describe();
      await cluster.kubectl('annotate', workload.ref, 'stayput.dev/rollout-');
      await expectNativeUpdateTo('app:2', cluster, workload);
      const ended = await cluster.temporal.workflow
        .getHandle(run.handle.workflowId, runId)
        .result();
      expect(ended.phase).toBe('Superseded');
    };
    const [expectSamePods] = await Promise.all([byPolicy(), onDelete(), ...KINDS.map(midRollout)]);
    await expectNoMarksIn(cluster);
    await expectSamePods();
  });

  test("the denial's command lifts a guard with no worker, and it returns afterwards", async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const workloads = await Promise.all(KINDS.map((kind) => deployManaged(cluster, kind, CANARY)));
    const runs = await Promise.all(
      workloads.map((workload) => atCanary(cluster, workload, worker)),
    );
    await worker.kill();
    await Promise.all(
      workloads.map(async (workload) => {
        const { message } = await guardedAs(cluster, workload);
        await cluster.kubectl(...message.split('kubectl ')[1].split(' '));
        // The controller is in back-off, and any change of a pod or ReplicaSet makes it try again.
        const selector = ['-n', cluster.namespace, '-l', `app=${workload.target.name}`];
        const { stdout, stderr } = await cluster.run('kubectl', [
          'annotate',
          'pods,rs',
          ...selector,
          'look=again',
        ]);
        // Woken by the first write, it may delete a pod that kubectl has yet to reach.
        expect(stderr.split('\n').filter((line) => line && !line.includes('(NotFound)'))).toEqual(
          [],
        );
        expect(stdout).toContain('annotated');
        await expectNativeUpdateTo('app:2', cluster, workload);
      }),
    );
    await worker.start();
    await Promise.all(runs.map((run) => run.reaches('Superseded')));
    const roles = await cluster.watch<Role>('roles');
    const isInForce = ({ rules }: Role) => rules?.[0]?.verbs.join() === 'guard';
    await cluster.until(() => roles.values().filter(isInForce).length === 3);
    for (const workload of workloads) {
      await workload.mark();
      await setImage(cluster, workload, 'app:3');
      await (await startedFor(workload, worker)).reaches('Waiting');
      expect(workload.restartedPods()).toHaveLength(1);
    }
  });

  test('a Deployment that its controller rolled out under a lifted guard is not rolled out again', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const web = await deployManaged(cluster, 'Deployment', CANARY);
    const run = await atCanary(cluster, web, worker);
    await worker.kill();
    await cluster.kubectl('delete', 'rolebinding', `stayput-guard-deployment-${web.target.name}`);
    await cluster.kubectl('annotate', 'rs', '--all', 'look=again');
    await expectNativeUpdateTo('app:2', cluster, web);
    const identities = await web.identities();

    await worker.start();
    await run.reaches('Superseded');
    await guardedAs(cluster, web);
    await expectNativeUpdateTo('app:2', cluster, web);
    expect(await web.identities()).toEqual(identities);
    await cluster.kubectl('rollout', 'undo', web.ref);
    expect(await cluster.kubectl('get', web.ref, '-o=jsonpath={..image}')).toBe('app:1');
  });

  test('uninstall refuses while a rollout is unfinished, and leaves other installations alone', async ({
    cluster,
  }) => {
    const guard = ['--guard-name', cluster.namespace];
    const worker = await cluster.startWorker(guard);
    const cache = await cluster.deploy(manifestOf('StatefulSet', annotated(CANARY)));
    await eventOf(cluster, 'NotGuarded', `the guard ${cluster.namespace} is not installed`);
    cluster.afterwards(() => cluster.stayput(['uninstall', '--force', ...guard]));
    expect(await cluster.stayput(['install', ...guard])).toMatchObject({ code: 0 });
    await guardedAs(cluster, cache);
    const web = await deployManaged(cluster, 'Deployment', { maxUnavailable: 1 });
    await setImage(cluster, web, 'app:2');
    await (await startedFor(web, worker)).reaches('Succeeded');
    const identities = await web.identities();
    await atCanary(cluster, cache, worker);

    const { message } = await (
      await cache.rollout({ images: { app: 'app:3' } })
    ).reaches('Refused');
    expect(message).toContain(`guarded by the installation ${cluster.namespace}`);
    await worker.stop();
    const refused = await cluster.stayput(['uninstall', ...guard]);
    expect(refused.code).toBe(2);
    expect(refused.stderr).toContain('cache has a rollout that is not finished');
    expect(refused.stderr).not.toContain('web');

    expect(await cluster.stayput(['uninstall', '--force', ...guard])).toMatchObject({ code: 0 });
    await expectNativeUpdateTo('app:2', cluster, cache);
    expect(await web.identities()).toEqual(identities);
    // The annotation is its owner's.
    await cluster.kubectl(
      'annotate',
      'sts,deploy,rs,controllerrevisions',
      '--all',
      'stayput.dev/rollout-',
    );
    await expectNoMarksIn(cluster);
    const policies = await cluster.kube.list<KubeObject>(path('validatingadmissionpolicies'));
    const names = policies.map(({ metadata }) => metadata.name);
    expect(names).toContain('stayput.guard-pods');
    expect(names).not.toContain(`${cluster.namespace}.guard-pods`);
  });

  test('Guarded stays false, and says why, where the guard stops no controller', async ({
    cluster,
  }) => {
    const guard = ['--guard-name', cluster.namespace];
    cluster.afterwards(() => cluster.stayput(['uninstall', '--force', ...guard]));
    await cluster.stayput(['install', ...guard]);
    // As in a cluster whose controllers all share one account.
    const matchConditions = [
      { name: 'by-its-controller', expression: "request.userInfo.username == 'nobody'" },
    ];
    const at = path(
      'validatingadmissionpolicies',
      undefined,
      `${cluster.namespace}.guard-replicasets`,
    );
    await cluster.kube.patch(at, { spec: { matchConditions } });
    await cluster.startWorker(guard);
    const cache = await cluster.deploy(manifestOf('StatefulSet', { replicas: 1, ...annotated() }));
    const { status, message } = await guardedAs(cluster, cache, 'Ineffective');
    expect(status).toBe('False');
    expect(message).toContain('--use-service-account-credentials');
    expect(await cluster.kubectl('get', 'role', '-l', 'stayput.dev/guard', '-o', 'name')).toBe('');
  });
});
