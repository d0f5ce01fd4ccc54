import { describe } from 'vitest';
import { sweepPrePulls } from '../../../activities/pre-pull/clean-up.js';
import { KEYS } from '../../../core/api/keys.js';
import { lockId } from '../../../core/api/target.js';
import { pullLabelOf } from '../../../core/nodes/pre-pull.js';
import type { KubeObject, StatefulSet } from '../../../core/objects/objects.js';
import { type Cluster, expect, path, statefulSet, test } from '../../harness/index.js';
import { Run } from '../../harness/run.js';
import { savedRunOf } from '../../harness/saved-run.js';
import { ask } from '../data/changes.js';

const next = { images: { app: 'cache:2' } };
const small = () => statefulSet({ replicas: 1, claims: ['data'] });

/** The desired state that a run of `replace` gave its first look, as state for another run. */
async function stateOf(run: Run): Promise<object> {
  const { events } = await run.history();
  const look = events?.find(
    (event) => event.activityTaskScheduledEventAttributes?.activityType?.name === 'look',
  );
  const [desired] = look?.activityTaskScheduledEventAttributes?.input?.payloads ?? [];
  return savedRunOf(JSON.parse(Buffer.from(desired?.data ?? []).toString()));
}

async function startWith(cluster: Cluster, type: string, workflowId: string, args: unknown[]) {
  const { taskQueue } = cluster.sandbox;
  const handle = await cluster.temporal.workflow.start(type, { workflowId, taskQueue, args });
  return new Run(handle, cluster.journal);
}

describe.concurrent('a request or a mark gives no new power', () => {
  test('a second workflow argument is ignored', async ({ cluster }) => {
    const cache = await cluster.deploy(small());
    const request = { target: cache.target, pods: ['cache-0'] };
    const first = await cache.start('replace', request);
    await first.reaches('Succeeded');
    const [pods, saved] = [await cache.identities(), await stateOf(first)];
    const other = await startWith(cluster, 'replace', `any-${cluster.namespace}`, [request, saved]);
    expect((await other.reaches('Refused')).message).toContain('must have the ID');
    for (const stray of [{}, null]) {
      const args = [{ target: cache.target }, stray];
      await (await startWith(cluster, 'rollout', cache.workflowId(), args)).reaches('Succeeded');
    }
    expect(await cache.identities()).toEqual(pods);
  });

  test("a hook on another Stayput's queue is refused, and so is a namespace out of scope", async ({
    cluster,
  }) => {
    const [cache, worker] = await Promise.all([cluster.deploy(small()), cluster.startWorker()]);
    const activity = { name: 'clearPrePull', taskQueue: cluster.sandbox.taskQueue };
    const hooked = await cache.rollout(next, { hooks: { afterReady: [{ activity }] } }, { worker });
    expect((await hooked.reaches('Refused')).message).toContain("Stayput's own");
    const target = { ...cache.target, namespace: 'default' };
    const id = lockId(worker.taskQueue, target);
    const outside = await cluster.start('release', id, { target }, worker.taskQueue);
    expect((await outside.reaches('Refused')).message).toContain('limited to the namespaces');
    expect(cache.updatedPods()).toEqual([]);
  });

  test('the pre-pull label does not get a pod deleted', async ({ cluster }) => {
    const cache = await cluster.deploy(small());
    const pods = await cache.identities();
    const labels = { [KEYS.prePull]: pullLabelOf(cache.target) };
    await cluster.kube.patch(path('pods', cluster.namespace, 'cache-0'), { metadata: { labels } });
    const policy = { namespaces: [cluster.namespace], allowExec: false };
    await sweepPrePulls({ kube: cluster.kube, policy }, Date.now() + 60_000);
    await (await cache.start('release')).reaches('Succeeded');
    expect(await cache.identities()).toEqual(pods);
  });

  test('no StatefulSet is created from a snapshot that Stayput did not store', async ({
    cluster,
  }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 0 }), { ready: false });
    const workload = await cache.get<StatefulSet>();
    await cluster.kube.delete(cache.path);
    const metadata = { name: 'stayput-snapshot-cache', labels: { [KEYS.snapshot]: 'true' } };
    const data = { workload, shape: { sizes: {} } };
    await cluster.create('controllerrevisions', { metadata, revision: 0, data });
    const refused = await (await cache.start('release')).reaches('Refused');
    expect(refused.message).toContain('neither used nor deleted');
    expect(await cluster.kube.find(cache.path)).toBeUndefined();
    const at = path('controllerrevisions', cluster.namespace, metadata.name);
    expect(await cluster.kube.find(at)).toBeDefined();
  });

  test("someone else's Role with the name of a pin's is neither bound nor deleted", async ({
    cluster,
  }) => {
    const cache = await cluster.deploy(small());
    const name = 'stayput-pins-cache';
    const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get'] }];
    const role = await cluster.create<KubeObject>('roles', { metadata: { name }, rules });
    await expect(ask(cluster, 'pin', cache)).rejects.toThrow("someone else's object");
    expect(await cluster.kube.list(path('rolebindings', cluster.namespace))).toEqual([]);
    await ask(cluster, 'unpin', cache, {});
    expect(await cluster.kube.get(path('roles', cluster.namespace, name))).toEqual(role);
  });
});
