import { KEYS } from '../../../core/api/keys.js';
import type { EndpointSlice } from '../../../core/objects/objects.js';
import { conditionOf, hasReadyCondition, isKeptUnready } from '../../../core/objects/pod.js';
import {
  type Cluster,
  type Workload,
  expect,
  path,
  statefulSet,
  test,
} from '../../harness/index.js';

const next = { images: { app: 'cache:2' } };

/** Its nodes try ten times a second to put back a readiness that someone else has written. */
async function inService(cluster: Cluster, { replicas = 2, service = {} } = {}) {
  const spec = { selector: { app: 'cache' }, ports: [{ port: 80 }], ...service };
  await cluster.create('services', { metadata: { name: 'cache' }, spec });
  const listings: { version: number; pods: string[] }[] = [];
  await cluster.watch<EndpointSlice>('endpointslices', (slice) => {
    const ready = slice?.endpoints?.filter(({ conditions }) => conditions?.ready) ?? [];
    const pods = ready.map(({ targetRef }) => targetRef!.name!).sort();
    if (slice) listings.push({ version: Number(slice.metadata.resourceVersion), pods });
  });
  const knobs = { address: 'unroutable', statusSync: 100 } as const;
  const cache = await cluster.deploy(statefulSet({ replicas, knobs }));
  const lists = (...pods: string[]) =>
    cluster.until(() => `${listings.at(-1)?.pods}` === `${pods}`);
  await cluster.until(() => listings.at(-1)?.pods.length === replicas);
  return { cache, listings, lists };
}

const drained = (cache: Workload) => cache.until(({ pods }) => pods.find(isKeptUnready));

test.concurrent(
  'a pod with no readiness gate leaves its Service before it restarts',
  async ({ cluster }) => {
    const { cache, listings, lists } = await inService(cluster);
    const before = await cache.identities();
    await (await cache.rollout(next)).reaches('Succeeded');
    await lists('cache-0', 'cache-1');

    for (const pod of ['cache-0', 'cache-1']) {
      const entry = (type: string) =>
        cache.journal().find((each) => each.pod === pod && each.type === type)!;
      const stopped = Number(entry('stopping').resourceVersion);
      expect(listings.findLast(({ version }) => version < stopped)?.pods).not.toContain(pod);
      expect(entry('stopping').time - entry('drain').time).toBeGreaterThanOrEqual(1000);
    }
    expect(await cache.identities()).toEqual(before);
    expect((await cache.pods()).map((pod) => conditionOf(pod, KEYS.draining))).toEqual([
      undefined,
      undefined,
    ]);
    await cache.keptPromises();
  },
);

test.concurrent(
  'it stays out while it restarts and returns by itself, with no worker alive',
  async ({ cluster }) => {
    const [worker, { cache, listings, lists }] = await Promise.all([
      cluster.startWorker(),
      inService(cluster),
    ]);
    const pull = await cluster.nodes.hold('pull', 'cache:2');
    await cache.rollout(next, { drain: '0s' }, { worker });
    await pull.reached();
    await worker.kill();
    await lists('cache-0');
    const since = listings.length;

    const ready = { status: { conditions: [{ type: 'Ready', status: 'True' }] } };
    const asKubelet = cluster.kube.patch(
      path('pods', cluster.namespace, 'cache-1', 'status'),
      ready,
      { as: 'strategic' },
    );
    await expect(asKubelet).rejects.toThrow('Stayput keeps this pod out of its Services');
    expect(listings.slice(since).flatMap(({ pods }) => pods)).not.toContain('cache-1');
    await pull.release();
    await lists('cache-0', 'cache-1');
  },
);

test.concurrent('a pod whose worker dies before the restart returns too', async ({ cluster }) => {
  const [worker, { cache, lists }] = await Promise.all([cluster.startWorker(), inService(cluster)]);
  await cache.rollout(next, { drain: '1h' }, { worker });
  const pod = await drained(cache);
  await worker.kill();
  // In place of waiting for the hour to pass.
  const message = conditionOf(pod, KEYS.draining)!.message!.replace(/\d{4}/, '2001');
  const lapsed = { status: { conditions: [{ type: KEYS.draining, message }] } };
  await lists('cache-0');
  await cluster.kube.patch(path('pods', cluster.namespace, 'cache-1', 'status'), lapsed, {
    as: 'strategic',
  });
  await lists('cache-0', 'cache-1');
  expect(cache.restartedPods()).toEqual([]);
});

test.concurrent('an abort during the drain puts the pod back, unrestarted', async ({ cluster }) => {
  const { cache, lists } = await inService(cluster);
  const rollout = await cache.rollout(next, { drain: '1h' });
  await drained(cache);
  await rollout.abort();
  await rollout.reaches('RolledBack');
  await lists('cache-0', 'cache-1');
  expect(cache.restartedPods()).toEqual([]);
});

test.concurrent(
  'a new tag of the same digest is known to have restarted, with no wait',
  async ({ cluster }) => {
    const { cache } = await inService(cluster);
    const rollout = await cache.rollout({ images: { app: 'cache:1-alias' } }, { drain: '0s' });
    await rollout.reaches('Succeeded');
    expect(JSON.stringify(await rollout.memoStatuses())).not.toContain('to keep running');
    await cache.keptPromises();
  },
);

test.concurrent("a Service's only pod is not drained", async ({ cluster }) => {
  const { cache } = await inService(cluster, { replicas: 1 });
  expect(await (await cache.rollout(next)).reaches('Succeeded')).toMatchObject({ inPlace: 1 });
  expect(cluster.journal.all({ type: 'drain' })).toEqual([]);
});

test.concurrent(
  'with no admission policy, pods are recreated unless they must stay',
  async ({ cluster }) => {
    await cluster.without('drain-policy');
    const { cache } = await inService(cluster);
    const plan = await cluster.stayput(['plan', cache.ref, '--image', 'app=cache:2']);
    expect(plan.stdout).toContain('in place it would lose requests');
    expect(await (await cache.rollout(next)).reaches('Succeeded')).toMatchObject({ recreated: 2 });

    const pull = await cluster.nodes.hold('pull', 'cache:3');
    const rollout = await cache.rollout(
      { images: { app: 'cache:3' } },
      { strategy: 'InPlaceOnly', drain: '0s' },
    );
    await pull.reached();
    // The node has put Ready back by now, and goes on doing so.
    await cache.until(({ pods }) => hasReadyCondition(pods[1]!));
    await drained(cache);
    await pull.release();
    const { inPlace, notes } = await rollout.reaches('Succeeded');
    expect(inPlace).toBe(2);
    expect(notes.join()).toContain('Pods get requests while they restart');
  },
);
