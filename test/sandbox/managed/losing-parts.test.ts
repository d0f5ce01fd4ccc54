import { describe } from 'vitest';
import { guardName, guardPath } from '../../../core/guard/role.js';
import type { KubeObject, ReplicaSet, Role } from '../../../core/objects/objects.js';
import { type Resource, path } from '../../../core/objects/paths.js';
import { storedHold } from '../../../core/stored/read-hold.js';
import {
  type Cluster,
  type PrivateWorker,
  type Workload,
  expect,
  test,
} from '../../harness/index.js';
import {
  KINDS,
  addPolicy,
  annotated,
  deployManaged,
  eventOf,
  guardedAs,
  isHeld,
  manifestOf,
  setImage,
  sortedImages,
  startedFor,
} from './managing.js';

const CANARY = { steps: [1, 'pause'], maxUnavailable: 1 };
const AT_CANARY = ['app:1', 'app:1', 'app:2'];

async function toCanary(cluster: Cluster, workload: Workload, worker: PrivateWorker) {
  await setImage(cluster, workload, 'app:2');
  const run = await startedFor(workload, worker);
  await run.reaches('Waiting');
  return run;
}

/** A guard of the test's own, so that other tests do not notice when it loses a part. */
async function ownGuard(cluster: Cluster) {
  const flags = ['--guard-name', cluster.namespace];
  cluster.afterwards(() => cluster.stayput(['uninstall', '--force', ...flags]));
  const install = async () =>
    expect(await cluster.stayput(['install', ...flags])).toMatchObject({ code: 0 });
  await install();
  const lose = (purpose: string) =>
    cluster.kubectl(
      'delete',
      'validatingadmissionpolicybinding',
      `${cluster.namespace}.guard-${purpose}`,
    );
  return { worker: await cluster.startWorker(flags), install, lose };
}

/** An object as Velero restores it: with no identity, owner or status. */
function asBackedUp({ apiVersion, kind, metadata, status, ...rest }) {
  const { name, labels, annotations } = metadata;
  void status;
  return { apiVersion, kind, metadata: { name, labels, annotations }, ...rest };
}

describe.concurrent('losing a part of Stayput', () => {
  test('an admission binding that holds no pod lifts no guard', async ({ cluster }) => {
    const { worker, install, lose } = await ownGuard(cluster);
    await addPolicy(cluster, CANARY, { matchLabels: { team: 'a' } });
    const metadata = { labels: { team: 'a' } };
    const byPolicy = await cluster.deploy(manifestOf('StatefulSet', { name: 'queue', metadata }));
    await guardedAs(cluster, byPolicy);
    const workloads = [
      byPolicy,
      ...(await Promise.all(KINDS.map((kind) => deployManaged(cluster, kind, CANARY)))),
    ];
    const runs = await Promise.all(workloads.map((each) => toCanary(cluster, each, worker)));

    for (const purpose of ['signals', 'authors']) {
      await lose(purpose);
      for (const workload of workloads) {
        // The sandbox's own guard still checks the authors of policies, so this one's still counts.
        const { status } = await guardedAs(cluster, workload, 'InForce', `guard-${purpose}`);
        expect([status, await isHeld(cluster, workload)]).toEqual(['True', true]);
        expect(await sortedImages(workload)).toEqual(AT_CANARY);
      }
    }
    await install();
    for (const run of runs) await run.advance();
    for (const run of runs) {
      expect(await run.reaches('Succeeded')).toMatchObject({ inPlace: 3, recreated: 0 });
    }
  });

  test('without the binding that holds it, a Deployment is left to its controller', async ({
    cluster,
    expect,
  }) => {
    const { worker, lose } = await ownGuard(cluster);
    const web = await deployManaged(cluster, 'Deployment', CANARY);
    const run = await toCanary(cluster, web, worker);
    await lose('replicasets');
    expect(await guardedAs(cluster, web, 'NotInstalled')).toMatchObject({ status: 'False' });
    await expect
      .poll(
        async () => {
          await cluster.kubectl('annotate', web.ref, `look=${Date.now()}`, '--overwrite');
          return sortedImages(web);
        },
        { timeout: 60_000, interval: 1000 },
      )
      .toEqual(['app:2', 'app:2', 'app:2']);
    expect((await run.reaches('Stalled')).message).toContain('lifted the guard');
    const sets = await cluster.kube.list<ReplicaSet>(path('replicasets', cluster.namespace));
    expect(sets).toHaveLength(3);
  });

  test('a rolled-back workload stays held without its annotation, until its template changes', async ({
    cluster,
    expect,
  }) => {
    const worker = await cluster.startWorker();
    const leave = async (kind: (typeof KINDS)[number]) => {
      const workload = await deployManaged(cluster, kind, CANARY);
      const run = await toCanary(cluster, workload, worker);
      await run.abort();
      await run.reaches('RolledBack');
      await cluster.kubectl('annotate', workload.ref, 'stayput.dev/rollout-');
      expect(await guardedAs(cluster, workload, 'RolledBack')).toMatchObject({ status: 'True' });
      expect(await sortedImages(workload)).toEqual(['app:1', 'app:1', 'app:1']);

      await setImage(cluster, workload, 'app:3');
      await cluster.kubectl('rollout', 'status', workload.ref);
      await workload.ready();
      expect(await sortedImages(workload)).toEqual(['app:3', 'app:3', 'app:3']);
      const role = () => cluster.kube.find(guardPath(workload.target));
      await expect.poll(role, { timeout: 60_000 }).toBeUndefined();
    };
    await Promise.all(KINDS.map(leave));
  });

  test('a workload that is created again around its pods takes them through the steps', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    // Its controller starts at once. Holding the first new pod keeps it from getting any further.
    const pull = await cluster.nodes.hold('pull', 'app:2');
    const createAgain = async (kind: (typeof KINDS)[number]) => {
      const first = await deployManaged(cluster, kind, CANARY);
      await cluster.kubectl('delete', first.ref, '--cascade=orphan');
      const name = guardName(first.target);
      await cluster.kubectl('delete', 'rolebinding,role', name, '--ignore-not-found');
      const manifest = manifestOf(kind, { ...annotated(CANARY), image: 'app:2' });
      const again = await cluster.deploy(manifest, { ready: false });
      return { again, run: await startedFor(again, worker) };
    };
    const all = await Promise.all(KINDS.map(createAgain));
    await pull.release();
    for (const { again, run } of all) {
      await run.reaches('Waiting');
      expect(await sortedImages(again)).toEqual(AT_CANARY);
    }
  });

  test('the status names the pods that Kubernetes updated before any worker saw them', async ({
    cluster,
  }) => {
    const first = await cluster.deploy(manifestOf('StatefulSet', { replicas: 2 }));
    await cluster.kubectl('delete', first.ref, '--cascade=orphan');
    const options = { ...annotated(CANARY), replicas: 2, image: 'app:2' };
    const cache = await cluster.deploy(manifestOf('StatefulSet', options));
    const { taskQueue } = await cluster.startWorker();
    const note = 'Kubernetes started cache-0, cache-1 before it was guarded';
    await eventOf(cluster, 'NotGuarded', note);
    const { stdout } = await cluster.stayput(['status', cache.ref, '--task-queue', taskQueue]);
    expect(stdout).toContain(note);
  });

  test('a run ends when its workload is deleted and made anew', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const cache = await deployManaged(cluster, 'StatefulSet', CANARY);
    const run = await toCanary(cluster, cache, worker);
    await cluster.kubectl('delete', cache.ref, '--cascade=foreground');
    await deployManaged(cluster, 'StatefulSet', CANARY, { image: 'app:2' });
    await run.reaches('Superseded');
  });

  test('a guard outlasts a workload that is deleted around its pods', async ({
    cluster,
    expect,
  }) => {
    const worker = await cluster.startWorker(['--orphan-after', '1s']);
    const workloads = await Promise.all(KINDS.map((kind) => deployManaged(cluster, kind, CANARY)));
    await cluster.kubectl('delete', ...workloads.map(({ ref }) => ref), '--cascade=orphan');
    const kept = () => worker.logs().filter(({ msg }) => String(msg).includes('guard stays'));
    const kinds = () => new Set(kept().map(({ target }) => target.kind));
    await expect.poll(kinds, { timeout: 60_000 }).toEqual(new Set(KINDS));
    await worker.stop();
    const again = await Promise.all(
      KINDS.map((kind) =>
        cluster.deploy(manifestOf(kind, { ...annotated(CANARY), image: 'app:2' }), {
          ready: false,
        }),
      ),
    );
    const [cache, , web] = again;
    await eventOf(cluster, 'FailedDelete', guardName(cache.target));
    await eventOf(cluster, 'ReplicaSetCreateError', guardName(web.target));
    await worker.start();
    for (const workload of again) {
      await (await startedFor(workload, worker)).reaches('Waiting');
      expect(await sortedImages(workload)).toEqual(AT_CANARY);
    }
  });

  test('a backup taken at a canary is restored whole, and waits there again', async ({
    cluster,
    expect,
  }) => {
    const worker = await cluster.startWorker();
    const cache = await deployManaged(cluster, 'StatefulSet', CANARY);
    const run = await toCanary(cluster, cache, worker);
    const via = ['--via', 'kubernetes'];
    for (const signal of ['pause', 'resume']) {
      expect(await cluster.stayput([signal, cache.ref, ...via])).toMatchObject({ code: 0 });
    }
    // The hold learns of a signal after its answer, and a backup from in between would be paused.
    const [roles, workload] = await Promise.all([cluster.watch<Role>('roles'), cache.get()]);
    await cluster.until(() => {
      const guard = roles
        .values()
        .find(({ metadata }) => metadata.name === guardName(cache.target));
      return storedHold({ workload, guard })?.progress?.signalIds.length === 2;
    });
    // In Velero's order.
    const resources = [
      'pods',
      'controllerrevisions',
      'rolebindings',
      'roles',
      'rollouts',
      'statefulsets',
    ] as Resource[];
    const backup = JSON.parse(await cluster.kubectl('get', resources.join(), '-o', 'json'));
    const ofCache = (backup.items as KubeObject[]).filter(({ metadata }) =>
      metadata.name.includes('cache'),
    );
    await run.handle.terminate();
    await worker.kill();
    await cluster.kubectl('delete', cache.ref, '--cascade=foreground');
    const named = ofCache.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    await cluster.kubectl('delete', ...named, '--ignore-not-found');

    const restorer = `restorer-${cluster.namespace}`;
    for (const object of ofCache) {
      const stdin = JSON.stringify(asBackedUp(object));
      const as = ['--as', restorer, '--as-group', 'system:masters'];
      const args = ['create', '-n', cluster.namespace, '-f', '-', ...as];
      expect(await cluster.run('kubectl', args, { stdin })).toMatchObject({ code: 0 });
    }
    const { runId } = await run.handle.describe();
    await worker.start();
    const latest = () => cache.attach({ worker }).handle.describe();
    await expect
      .poll(async () => (await latest()).status.name, { timeout: 60_000 })
      .toBe('RUNNING');
    expect((await latest()).runId).not.toBe(runId);
    const restored = cache.attach({ worker });
    expect((await restored.reaches('Waiting')).signals ?? []).toEqual([]);
    expect(await sortedImages(cache)).toEqual(AT_CANARY);
    await restored.advance();
    await restored.reaches('Succeeded');
  });

  test("a deleted Role is put back in force, and a workload's own update is reported", async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const cache = await deployManaged(cluster, 'StatefulSet', CANARY);
    const run = await toCanary(cluster, cache, worker);
    await run.abort();
    await run.reaches('RolledBack');
    const roles = await cluster.watch<Role>('roles');
    const { uid } = (await cluster.kube.get<Role>(guardPath(cache.target))).metadata;
    await cluster.kube.delete(guardPath(cache.target));
    const role = await cluster.until(() =>
      roles
        .values()
        .find(({ metadata }) => metadata.name.endsWith('cache') && metadata.uid !== uid),
    );
    expect(role.rules?.[0].verbs).toEqual(['guard']);

    const late = await cluster.deploy(manifestOf('StatefulSet', { name: 'late' }));
    const containers = [{ name: 'app', image: 'app:2-unready' }];
    await late.patch({ ...annotated(CANARY), spec: { template: { spec: { containers } } } });
    await eventOf(cluster, 'NotGuarded', 'with none of its steps');
  });
});
