import { setTimeout as sleep } from 'node:timers/promises';
import { vi } from 'vitest';
import type { Target } from '../../../core/api/target.js';
import type { StatefulSet } from '../../../core/objects/objects.js';
import { Kube, MAX_IN_FLIGHT } from '../../../kube/client.js';
import { Informers } from '../../../kube/informers/informers.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, expect, path, statefulSet, test } from '../../harness/index.js';
import { startRelay } from '../../harness/relayed-worker.js';
import { Requests, describeRequest } from './counted-requests.js';

const NEVER = new Promise(() => undefined);

/** Like the workloads of one Helm release, they have a label in common. */
async function deployAll(cluster: Cluster, count: number): Promise<Target[]> {
  const sets = await cluster.watch<StatefulSet>('statefulsets');
  const names = Array.from({ length: count }, (_, index) => `app-${index}`);
  for (const name of names) {
    const manifest = statefulSet({ name, replicas: 1, labels: { release: 'all' } });
    manifest.spec.selector.matchLabels = { release: 'all', app: name };
    await cluster.create('statefulsets', manifest);
  }
  await cluster.until(
    () => sets.values().filter((set) => set.status?.readyReplicas).length === count,
  );
  return names.map((name) => ({ kind: 'StatefulSet', namespace: cluster.namespace, name }));
}

async function informersBehind(cluster: Cluster, relay: Parameters<typeof startRelay>[1]) {
  const kube = new Kube({ kubeconfig: await startRelay(cluster, relay) });
  const informers = new Informers(kube);
  cluster.afterwards(() => [informers.stop(), kube.close()]);
  return informers;
}

function mark(cluster: Cluster, { namespace, name }: Target, value: string) {
  const metadata = { annotations: { mark: value } };
  return cluster.kube.patch(path('pods', namespace, `${name}-0`), { metadata });
}

/** Changes each workload's pod, and returns what a refreshed informer then shows of that change. */
function markAndRefresh(cluster: Cluster, informers: Informers, targets: Target[], value: string) {
  const each = targets.map((target) =>
    informers.use(target, async (informer) => {
      await mark(cluster, target, value);
      await informer.refresh();
      return informer.pods.values()[0]?.metadata.annotations?.mark;
    }),
  );
  return Promise.all(each);
}

test.concurrent('a slow API server gets no more requests, and few at once', async ({ cluster }) => {
  const targets = await deployAll(cluster, MAX_IN_FLIGHT + 2);
  const requestsWith = async (value: string, delays: Record<string, number>) => {
    const requests = new Requests();
    const informers = await informersBehind(cluster, {
      onRequest: requests.count,
      holdBack: (asked) => sleep(delays[describeRequest(asked).split(' ')[0]!] ?? 0),
    });
    const shown = await markAndRefresh(cluster, informers, targets, value);
    expect(shown).toEqual(targets.map(() => value));
    return requests;
  };
  const quick = await requestsWith('quick', {});
  const slow = await requestsWith('slow', { get: 500, list: 4000, watch: 4000 });
  expect(slow.tally).toEqual(quick.tally);
  expect(slow.mostInFlight).toBe(MAX_IN_FLIGHT);
});

test.concurrent('a stuck watch is listed again once for all workloads', async ({ cluster }) => {
  const targets = await deployAll(cluster, 3);
  const requests = new Requests();
  const watches = new Set<unknown>();
  const informers = await informersBehind(cluster, {
    onRequest(asked, response) {
      if (describeRequest(asked) === 'watch pods' && watches.size === 0) watches.add(asked);
      return requests.count(asked, response);
    },
    holdBack: (asked) => (watches.has(asked) ? NEVER : undefined),
  });
  expect(await markAndRefresh(cluster, informers, targets, 'new')).toEqual(['new', 'new', 'new']);
  expect(requests.tally).toMatchObject({ 'list pods': 2, 'list statefulsets': 1 });
});

test.concurrent('a refresh finds the new objects that stuck watches hide', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const firstWatches = new Map<string, unknown>();
  const informers = await informersBehind(cluster, {
    onRequest(asked) {
      const request = describeRequest(asked);
      const isStuck = /^watch (pods|poddisruptionbudgets)$/.test(request);
      if (isStuck && !firstWatches.has(request)) firstWatches.set(request, asked);
      return false;
    },
    holdBack: (asked) => ([...firstWatches.values()].includes(asked) ? NEVER : undefined),
  });
  await informers.use(cache.target, async (informer) => {
    const spec = { maxUnavailable: 0, selector: {} };
    await cluster.create('poddisruptionbudgets', { metadata: { name: 'all' }, spec });
    await cluster.kubectl('scale', cache.ref, '--replicas=2');
    await cache.until(({ workload }) => workload.status.readyReplicas === 2);
    const counts = () => [informer.pods, informer.budgets].map(({ items }) => items.size);
    expect(counts()).toEqual([1, 0]);
    await Promise.all([informer.refresh(), informer.budgets.refresh()]);
    expect(counts()).toEqual([2, 1]);
  });
});

test.concurrent('a refresh keeps no more of a pod than its version', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 13 }));
  const informers = await informersBehind(cluster, {});
  await informers.use(cache.target, async (informer) => {
    const compared = vi.spyOn(informer.pods['informer'], 'catchUpWith');
    await informer.pods.refresh({ isComplete: true });
    await informer.pods.refresh({ isComplete: false });
    const version = { metadata: { uid: expect.any(String), resourceVersion: expect.any(String) } };
    const all = Array(13).fill(version);
    expect(await Promise.all(compared.mock.calls.map((call) => call[2]))).toEqual([all, all]);
  });
});

test.concurrent('a change wakes only the workload that it concerns', async ({ cluster }) => {
  const targets = await deployAll(cluster, 2);
  const informers = await informersBehind(cluster, {});
  const woken = new Set<string>();
  const selections = targets.map(({ namespace, name }) => {
    const selector = { matchLabels: { release: 'all', app: name } };
    return informers.select('pods', namespace, { selector }, () => woken.add(name));
  });
  // A watch that becomes live wakes all of its workloads.
  await vi.waitUntil(() => selections.every(({ live }) => live), PATIENCE_MS);
  woken.clear();
  const { metadata } = await mark(cluster, targets[1]!, 'new');
  await selections[0]!.catchUp(metadata.resourceVersion);
  expect([...woken]).toEqual(['app-1']);
});

test.concurrent(
  'a missing right breaks only what needs it, until it is given',
  async ({ cluster }) => {
    const { target } = await cluster.deploy(statefulSet({ replicas: 1 }));
    let isDenied = true;
    const informers = await informersBehind(cluster, {
      onRequest: ({ url }, response) =>
        isDenied &&
        url!.includes('/poddisruptionbudgets') &&
        !!response.writeHead(403).end('{"message":"no budgets"}'),
    });
    const pods = informers.select('pods', target.namespace, {}, () => undefined);
    const countPods = () => informers.use(target, async ({ pods }) => pods.items.size);
    await expect(countPods()).rejects.toThrow('no budgets');
    await pods.catchUp((await mark(cluster, target, 'new')).metadata.resourceVersion);
    expect(pods.values()[0]?.metadata.annotations?.mark).toBe('new');
    isDenied = false;
    expect(await countPods()).toBe(1);
  },
);
