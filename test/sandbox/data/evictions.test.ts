import { join } from 'node:path';
import { describe } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import type { RolloutObject } from '../../../core/objects/rollout-object.js';
import { rolloutPath } from '../../../kube/rollout-object.js';
import { Relay } from '../../chaos/relay.js';
import { path, test } from '../../harness/index.js';
import { sendReview } from '../../harness/review.js';
import {
  annotated,
  deployManaged,
  expectNoMarksIn,
  setImage,
  startedFor,
} from '../managed/managing.js';
import { linkToTemporal } from '../managed/temporal-link.js';
import { startReceiver } from '../steering/receiver.js';
import { PATIENTLY, evictionOf, evictionPath, managedMembers } from './managed-members.js';

describe.concurrent('the eviction of a member', () => {
  test('waits until the leader has handed over, and a workflow shows that', async ({
    cluster,
    expect,
  }) => {
    const { system, evict, workflow, showsNothing } = await managedMembers(cluster);
    expect(await evict('cache-0')).toMatch(
      /^429 .*The eviction of cache-0 waits for it to hand over to cache-1\. It is let through at .* UTC at the latest/,
    );
    await expect.poll(() => evict('cache-0'), PATIENTLY).toBe('evicted');
    expect(system.calls).toEqual(['cache-1 /lead']);
    expect(await workflow().result()).toMatchObject({
      phase: 'Succeeded',
      message: 'cache-0 has handed over, since it is to be evicted',
    });
    await showsNothing();
  });

  test('says what it waits for, also in the Rollout object and a notification', async ({
    cluster,
    expect,
  }) => {
    const chat = await startReceiver(cluster);
    const { system, evict, shows } = await managedMembers(cluster, {
      workerEnv: { STAYPUT_NOTIFY_URL: chat.url },
    });
    system.hasQuorum = false;
    const why =
      'The eviction of cache-1 waits for the precondition for cache-1 to go down: GET /quorum: 503';
    expect(await evict('cache-1')).toContain(why);
    await shows(why);
    await cluster.until(() => chat.delivered.length > 0);
    expect(chat.delivered).toMatchObject([
      { event: 'Waiting', type: 'disruption', message: expect.stringContaining(why) },
    ]);
    system.hasQuorum = true;
    expect(await evict('cache-1')).toBe('evicted');
  });

  test('lets exactly one of several at once through, and the next once that is back', async ({
    cluster,
    expect,
  }) => {
    const { cache, evict } = await managedMembers(cluster, { workload: { replicas: 5 } });
    const hold = await cluster.nodes.hold('ready', 'cache:1');
    const followers = ['cache-1', 'cache-2', 'cache-3', 'cache-4'];
    const answers: string[] = [];
    await expect
      .poll(async () => {
        answers.push(...(await Promise.all(followers.map(evict))));
        return answers;
      }, PATIENTLY)
      .toContain('evicted');
    expect(answers.filter((each) => !each.startsWith('429'))).toEqual(['evicted']);
    const [first] = await hold.reached();
    const next = followers.find((pod) => pod !== first)!;
    expect(await evict(next)).toContain(`waits for ${first}, which is not ready`);
    await hold.release();
    await cache.ready();
    await expect.poll(() => evict(next), PATIENTLY).toBe('evicted');
  });

  test('shares the budget with a rollout, in both directions', async ({ cluster, expect }) => {
    const { cache, worker, system, evict } = await managedMembers(cluster, {
      options: { maxUnavailable: 2, steps: [1, 'pause'] },
    });
    const restart = await cluster.nodes.hold('stop', 'cache:1', { pod: 'cache-2' });
    await setImage(cluster, cache, 'cache:2');
    await restart.reached();
    // It still says that it is ready.
    expect(await evict('cache-1')).toMatch(/^429 .*waits for cache-2/);
    await restart.release();
    const run = await startedFor(cache, worker);
    await run.reaches('Waiting');

    const stop = await cluster.nodes.hold('stop', 'cache:2', { pod: 'cache-2' });
    expect(await evict('cache-2')).toBe('evicted');
    await stop.reached();
    await run.advance();
    await run.reaches(({ step, message }) => step === 3 && message.includes('cache-2'));
    expect(await cache.images()).toEqual(['cache:1', 'cache:1', 'cache:2']);

    system.hanging.add('/lead');
    await stop.release();
    await cluster.until(() => system.calls.length > 0);
    expect(await evict('cache-1')).toContain('cache-0, which is handing over for a rollout');
  });

  test("makes a rollout's patch fail that is already on its way", async ({ cluster, expect }) => {
    const patch = { isSent: false, code: 0, pass: () => undefined as unknown };
    const relay = new Relay(cluster.sandbox.workerKubeconfig, ({ disrupts }) => {
      if (!disrupts || patch.isSent) return undefined;
      patch.isSent = true;
      const until = new Promise((resolve) => (patch.pass = () => resolve(undefined)));
      return { until, answered: (code) => Boolean((patch.code = code)) };
    });
    const KUBECONFIG = join(cluster.sandbox.dir, `${cluster.namespace}.kubeconfig`);
    await relay.listen(KUBECONFIG);
    cluster.afterwards(() => relay.close());
    const { cache, evict } = await managedMembers(cluster, { workerEnv: { KUBECONFIG } });
    await cluster.nodes.hold('stop', 'cache:1', { pod: 'cache-1' });
    await setImage(cluster, cache, 'cache:2');
    await expect.poll(() => patch.isSent, PATIENTLY).toBe(true);
    expect(await evict('cache-1')).toBe('evicted');
    patch.pass();
    await expect.poll(() => patch.code, PATIENTLY).toBeGreaterThan(0);
    expect(patch.code).toBe(409);
    expect(await cache.images()).toEqual(['cache:1', 'cache:1', 'cache:1']);
  });

  test('goes on with its hand-over under the next worker', async ({ cluster, expect }) => {
    const { worker, system, evict } = await managedMembers(cluster);
    system.hanging.add('/lead');
    expect(await evict('cache-0')).toMatch(/^429/);
    await cluster.until(() => system.calls.length > 0);
    await worker.kill();
    system.hanging.clear();
    await worker.start();
    await expect.poll(() => evict('cache-0'), PATIENTLY).toBe('evicted');
    expect(system.leaders).toEqual(['cache-1']);
  });

  test('goes as without Stayput after the timeout, if a hook hangs', async ({
    cluster,
    expect,
  }) => {
    const { system, evict } = await managedMembers(cluster, { options: { timeout: '5s' } });
    system.hanging.add('/lead');
    expect(await evict('cache-0')).toMatch(/^429/);
    await cluster.until(() => system.calls.length > 0);
    await expect.poll(() => evict('cache-0'), PATIENTLY).toBe('evicted');
    expect(system.leaders).toEqual(['cache-0']);
  });

  test('goes as without Stayput once no worker reaches Temporal', async ({ cluster, expect }) => {
    const link = await linkToTemporal(cluster);
    const { cache, system, evict } = await managedMembers(cluster, { workerEnv: link.env });
    link.cut();
    expect(await evict('cache-0')).toMatch(/^429/);
    // The Lease would expire by itself in 45 s.
    const { status } = await cluster.kube.get<RolloutObject>(rolloutPath(cache.target));
    const { namespace, name } = status!.workersLease!;
    const expire = () =>
      cluster.kube.patch(path('leases', namespace, name), { spec: { leaseDurationSeconds: 1 } });
    await expect.poll(() => expire().then(() => evict('cache-0')), PATIENTLY).toBe('evicted');
    expect(system.calls).toEqual([]);
  });

  test('goes at once if its hooks can never run, which a scale-in says too', async ({
    cluster,
    expect,
  }) => {
    const { cache, evict, shows } = await managedMembers(cluster);
    await cache.patch(annotated({ recipe: 'etcd', shell: { container: 'missing' } }));
    await cache.scale(2);
    await shows('The scale-in of cache-2 waits for hooks that can run: shell.container is missing');
    expect(await evict('cache-0')).toBe('evicted');
  });

  test('takes no turn while a PodDisruptionBudget would turn it down', async ({
    cluster,
    expect,
  }) => {
    const { cache, evict } = await managedMembers(cluster);
    const selector = { matchLabels: { 'statefulset.kubernetes.io/pod-name': 'cache-1' } };
    await cluster.kube.create(path('poddisruptionbudgets', cluster.namespace), {
      metadata: { name: 'never' },
      spec: { selector, maxUnavailable: 0 },
    });
    await expect
      .poll(() => evict('cache-1'), PATIENTLY)
      .toContain('waits for PodDisruptionBudget never');
    await expect.poll(() => evict('cache-2'), PATIENTLY).toBe('evicted');
    expect((await cache.pods())[1]!.metadata.deletionTimestamp).toBeUndefined();
  });

  test('moves nothing in a dry run, however that is asked for', async ({ cluster, expect }) => {
    const { cache, system, dryRun, workflow } = await managedMembers(cluster);
    const versions = async () =>
      (await cache.pods()).map(({ metadata }) => metadata.resourceVersion);
    const before = await versions();
    expect(await dryRun('cache-0')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('would wait for it to hand over to cache-1'),
    });
    for (const name of ['cache-0', 'cache-1']) {
      const at = evictionPath(cluster, name);
      await cluster.kube.create(at, evictionOf(name), { query: { dryRun: 'All' }, retry: false });
    }
    expect(await versions()).toEqual(before);
    expect(system.calls).toEqual([]);
    await expect(workflow().describe()).rejects.toThrow('not found');
  });

  test('moves nothing for somebody who only poses as the API server', async ({
    cluster,
    expect,
  }) => {
    const { cache, system } = await managedMembers(cluster);
    const { kube, namespace } = cluster;
    const { webhooks } = await kube.get(
      path('mutatingwebhookconfigurations', undefined, namespace),
    );
    const { url, caBundle } = webhooks[0].clientConfig;
    const eviction = { kind: { kind: 'Eviction' }, namespace, name: 'cache-0' };
    const before = await cache.pods();
    for (const guess of ['', `/${'0'.repeat(64)}`]) {
      expect(await sendReview(`${url}${guess}`, { ca: atob(caBundle) }, eviction)).toMatchObject({
        allowed: true,
        warnings: [expect.stringContaining('path does not match')],
      });
    }
    expect(await cache.pods()).toEqual(before);
    expect(system.calls).toEqual([]);
  });

  test('never reaches the webhook for a workload with no members, or that has none any more', async ({
    cluster,
    expect,
  }) => {
    const { cache, system, evict } = await managedMembers(cluster);
    const plain = await deployManaged(cluster, 'StatefulSet', {}, { name: 'plain' });
    await plain.evictPod('plain-0');
    system.hasQuorum = false;
    expect(await evict('cache-1')).toMatch(/^429/);
    // The webhook begins each review by reading the pod.
    const reviewed = () =>
      cluster
        .workerRequests()
        .filter(({ verb, resource }) => verb === 'get' && resource === 'pods')
        .map(({ name }) => name);
    await expect.poll(reviewed, PATIENTLY).toContain('cache-1');
    expect(reviewed()).not.toContain('plain-0');

    for (const each of [cache, plain]) {
      await each.patch({ metadata: { annotations: { [KEYS.rollout]: null } } });
    }
    await expectNoMarksIn(cluster);
    expect(await evict('cache-0')).toBe('evicted');
  });
});
