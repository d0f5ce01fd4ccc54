import { describe, vi } from 'vitest';
import { guardName } from '../../../core/guard/role.js';
import type { RolloutObject } from '../../../core/objects/rollout-object.js';
import { whyStale } from '../../../core/objects/workers-lease.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { expect, path, test } from '../../harness/index.js';
import { shows } from '../steering/objects.js';
import {
  annotated,
  deployManaged,
  guardedAs,
  manifestOf,
  setImage,
  startedFor,
} from './managing.js';

const CANARY = { steps: [1, 'pause'], maxUnavailable: 1 };

describe.concurrent("a managed workload's Rollout object", () => {
  test('says what started a run, and describes the pods once the guard is lifted', async ({
    cluster,
  }) => {
    await cluster.startWorker();
    const lift = async (kind: 'StatefulSet' | 'Deployment') => {
      const workload = await deployManaged(cluster, kind, CANARY);
      await cluster.kubectl('annotate', workload.ref, 'kubernetes.io/change-cause=OPS-7');
      await workload.untilLaterSecond();
      await setImage(cluster, workload, 'app:2');
      const { origin } = (await shows(cluster, workload, 'Waiting')).status;
      expect(origin).toMatchObject({ manager: 'kubectl-set', changeCause: 'OPS-7' });
      expect(Date.parse(origin!.time!)).toBeLessThanOrEqual(Date.now());

      await cluster.kubectl('delete', 'rolebinding', guardName(workload.target));
      const { status } = await shows(cluster, workload, 'Succeeded');
      expect(status).toMatchObject({ progress: '3/3', held: false, endedAs: 'Superseded' });
      await guardedAs(cluster, workload);
    };
    await Promise.all([lift('StatefulSet'), lift('Deployment')]);
  });

  test('is true after scaling to zero with a new image, and back', async ({ cluster }) => {
    await cluster.startWorker();
    const web = await deployManaged(cluster, 'Deployment', {}, { replicas: 1 });
    const containers = [{ name: 'app', image: 'app:2' }];
    await web.patch({ spec: { replicas: 0, template: { spec: { containers } } } });
    await guardedAs(cluster, web, 'NoReplicas');
    await web.scale(2);
    await guardedAs(cluster, web);
    await shows(cluster, web, ({ phase, progress }) => phase === 'Succeeded' && progress === '2/2');
  });

  test('is kept by the installation that guards it, and names its workers', async ({ cluster }) => {
    const other = ['--guard-name', cluster.namespace, '--task-queue', `other-${cluster.namespace}`];
    await cluster.startWorker(other);
    // With no guard of its own, the first installation can manage the workload only by OnDelete.
    const spec = { updateStrategy: { type: 'OnDelete' } };
    const manifest = manifestOf('StatefulSet', { ...annotated(CANARY), replicas: 2, spec });
    const cache = await cluster.deploy(manifest);
    await shows(cluster, cache, 'Succeeded');
    const worker = await cluster.startWorker();
    await cache.patch({ spec: { updateStrategy: { type: 'RollingUpdate' } } });
    expect(await guardedAs(cluster, cache)).toMatchObject({ status: 'True' });
    await setImage(cluster, cache, 'app:2');
    const { status } = await shows(cluster, cache, 'Waiting');
    expect(status.taskQueue).toBe(worker.taskQueue);

    const { namespace, name } = status.workersLease!;
    const lease = await cluster.kube.get(path('leases', namespace, name));
    expect(whyStale(lease, Date.now())).toBeUndefined();
    expect(whyStale(lease, Date.now() + 60_000)).toContain('No worker');
  });

  test('gets a new run at the same step when Temporal has lost the old one', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const cache = await deployManaged(cluster, 'StatefulSet', { steps: [1, 'pause', 2, 'pause'] });
    await setImage(cluster, cache, 'app:2');
    const lost = await startedFor(cache, worker);
    await lost.reaches('Waiting');
    await lost.advance();
    const { status } = await shows(
      cluster,
      cache,
      ({ phase, step }) => phase === 'Waiting' && step === 4,
    );
    const { workflowService, options } = cluster.temporal;
    await worker.kill();
    const workflowExecution = { workflowId: lost.handle.workflowId };
    await workflowService.deleteWorkflowExecution({
      namespace: options.namespace,
      workflowExecution,
    });
    const isGone = () =>
      lost.handle.describe().then(
        () => false,
        () => true,
      );
    await vi.waitUntil(isGone, { timeout: PATIENCE_MS, interval: 250 });
    await worker.start();
    const next = await shows(
      cluster,
      cache,
      ({ phase, run }) => phase === 'Waiting' && run !== status.run,
    );
    expect(next.status).toMatchObject({ step: 4, progress: '2/3' });
    expect(cache.disruptions()).toEqual({ 'cache-1': 1, 'cache-2': 1 });
  });

  test('goes with its workload or namespace, and so does its run', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const atPause = async (name: string) => {
      const options = { name, replicas: 1 };
      const workload = await deployManaged(
        cluster,
        'StatefulSet',
        { steps: [0, 'pause'] },
        options,
      );
      await setImage(cluster, workload, 'app:2');
      const run = await startedFor(workload, worker);
      await run.reaches('Waiting');
      return { workload, run };
    };
    const ends = async ({ run }, why: RegExp) => {
      await run.handle.result().catch(() => undefined);
      expect((await run.memo()).status.message).toMatch(why);
    };
    const [first, second] = await Promise.all([atPause('first'), atPause('second')]);
    await cluster.kubectl('delete', first.workload.ref);
    await ends(first, /deleted/);
    await cluster.kubectl('delete', 'namespace', cluster.namespace, '--wait=false');
    // A namespace's objects go in any order, and the loss of its RoleBinding lifts the guard.
    await ends(second, /deleted|^superseded/);
  });

  test('says Queued at the limit, which no run that waits takes up', async ({ cluster }) => {
    const worker = await cluster.startWorker(['--max-rollouts', '1']);
    const deploy = (name: string, options: object) =>
      deployManaged(cluster, 'StatefulSet', options, { name, replicas: 1 });
    const workloads = await Promise.all([
      deploy('paused', { steps: [0, 'pause'] }),
      deploy('slow', { minReady: '1h' }),
      deploy('timed', { steps: [0, '1h'] }),
    ]);
    const queued = new Set<string>();
    await cluster.watch<RolloutObject>('rollouts', (object) => {
      if (object?.status?.phase === 'Queued') queued.add(object.metadata.name);
    });
    await cluster.kubectl('set', 'image', ...workloads.map(({ ref }) => ref), 'app=app:2');
    await Promise.all(workloads.map((each) => shows(cluster, each, ({ step }) => step > 0)));
    expect(queued.size).toBeGreaterThan(0);

    const last = await deploy('last', {});
    await setImage(cluster, last, 'app:2');
    await (await startedFor(last, worker)).reaches('Succeeded');
  });
});
