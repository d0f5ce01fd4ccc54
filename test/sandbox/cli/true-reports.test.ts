import { randomUUID } from 'node:crypto';
import { describe } from 'vitest';
import { Stayput } from '../../../client/index.js';
import { PODS_IN_MEMO, blankStatus } from '../../../core/api/status.js';
import { path } from '../../../core/objects/paths.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';
import { json, stayput, text } from './stayput.js';

const NEW_IMAGE = { images: { app: 'cache:2' } };
const libraryOf = (cluster: Cluster) =>
  new Stayput(cluster.temporal, { taskQueue: cluster.sandbox.taskQueue, workerTimeoutMs: 60_000 });

describe.concurrent('a report', () => {
  test('goes on to the run that a reset has started', async ({ cluster, expect }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const library = libraryOf(cluster);
    const spec = { target: cache.target, change: NEW_IMAGE, steps: [1, 'pause'] };
    const started = await library.start(spec);
    await library.follow(started, { until: 'waiting' });
    const phases = new Set<string>();
    const following = library.follow(started, { onUpdate: ({ phase }) => phases.add(phase) });
    const waiting = library.wait(cache.target);

    const { runId } = await cluster.temporal.workflowService.resetWorkflowExecution({
      namespace: cluster.temporal.options.namespace,
      workflowExecution: { workflowId: started.run.id },
      workflowTaskFinishEventId: 4,
      requestId: randomUUID(),
    });
    await library.follow(started, { until: 'waiting' });
    expect(await library.status(cache.target)).toMatchObject({
      phase: 'Waiting',
      run: { runId },
      pods: [{ state: 'Pending' }, { state: 'Updated' }],
    });
    await library.signal(cache.target, 'advance');
    for (const report of await Promise.all([following, waiting])) {
      expect(report).toMatchObject({ phase: 'Succeeded', run: { runId } });
    }
    expect(phases).not.toContain('Terminated');

    const closed = `WorkflowId = '${started.run.id}' AND ExecutionStatus != 'Running'`;
    await expect.poll(() => cluster.workflows(closed), { timeout: PATIENCE_MS }).toHaveLength(2);
    expect((await library.history(cache.target)).runs).toMatchObject([{ run: { runId } }]);
    const listed = await library.list({ namespace: cluster.namespace, all: true });
    expect(listed).toMatchObject([{ run: { runId } }]);
  });

  test('has every pod of a workload that is too large for the memo', async ({ cluster }) => {
    const replicas = PODS_IN_MEMO + 1;
    const cache = await cluster.deploy(statefulSet({ replicas, policy: 'Parallel' }));
    const run = await cache.rollout(NEW_IMAGE, { steps: [1, 'pause'] });
    await run.reaches('Waiting');
    expect((await run.memo()).pods ?? []).toEqual([]);
    const { pods } = await libraryOf(cluster).status(cache.target);
    expect(pods.map(({ state }) => state)).toEqual([
      ...Array(replicas - 1).fill('Pending'),
      'Updated',
    ]);
    await run.abort();
    await run.reaches('RolledBack');
  });

  test('of an ignored advance says that a pod cannot be scheduled', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const patch = { spec: { template: { spec: { nodeSelector: { disk: 'none' } } } } };
    const run = await cache.rollout({ patch });
    await run.reaches(({ message }) => message.includes('cannot be scheduled'));
    const { ignored } = await libraryOf(cluster).signal(cache.target, 'advance');
    expect(ignored).toMatch(/^advance ignored: .*cache-0.*cannot be scheduled/);
  });

  test('of a rollback or an undo says that config is not rolled back', async ({ cluster }) => {
    await cluster.kubectl('create', 'secret', 'generic', 'keys');
    const app = { envFrom: [{ secretRef: { name: 'keys' } }] };
    const cache = await cluster.deploy(statefulSet({ replicas: 1, app }));
    const words = /config is not rolled back.*Secret keys/;
    const aborted = await cache.rollout(NEW_IMAGE, { steps: [1, 'pause'] });
    await aborted.reaches('Waiting');
    await aborted.abort();
    expect((await aborted.reaches('RolledBack')).message).toMatch(words);

    const { message, notes } = await (await cache.rollout(NEW_IMAGE)).reaches('Succeeded');
    expect([message, ...notes].join()).not.toMatch(words);
    const undone = await (await cache.rollout({ revision: 'previous' })).reaches('Succeeded');
    expect(undone.notes.join()).toMatch(words);
  });

  test("through Kubernetes says when the workers' Lease has expired", async ({ cluster }) => {
    const { namespace, kube } = cluster;
    const cache = await cluster.deploy(statefulSet({ replicas: 0 }));
    await kube.create(path('leases', namespace), {
      metadata: { name: 'gone' },
      spec: { renewTime: '2020-01-01T00:00:00.000000Z', leaseDurationSeconds: 30 },
    });
    // What the workers of another task queue left behind, before the workload's last change.
    const name = 'statefulset-cache';
    const object = { apiVersion: 'stayput.dev/v1alpha1', kind: 'Rollout', metadata: { name } };
    await kube.create(path('rollouts', namespace), object);
    const status = {
      ...blankStatus('Succeeded', 'up to date'),
      target: cache.target,
      taskQueue: 'gone',
      signals: [],
      workloadGeneration: 0,
      workersLease: { namespace, name: 'gone' },
      workflow: { id: 'i', runId: 'r', type: 'rollout', state: 'Completed', startedAt: '' },
    };
    const patch = JSON.stringify({ status });
    await cluster.kubectl(
      'patch',
      `stay/${name}`,
      '--subresource=status',
      '--type=merge',
      '-p',
      patch,
    );

    const said = 'No worker has been at work since 2020-01-01T00:00:00Z';
    const waiting = stayput(cluster, 'wait sts/cache --via kubernetes');
    expect(await text(cluster, 'status sts/cache --via kubernetes')).toContain(`Warning: ${said}`);
    expect((await json(cluster, 'list --via kubernetes'))[0].warning).toContain(said);
    await waiting.prints(`Warning: ${said}`);
    waiting.kill('SIGINT');
    expect((await waiting).code).toBe(130);
  });
});
