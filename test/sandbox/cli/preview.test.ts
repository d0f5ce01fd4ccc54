import { describe } from 'vitest';
import { deployment, expect, statefulSet, test } from '../../harness/index.js';
import { onDelete } from '../kinds/changes.js';
import { json, text, writesOf } from './stayput.js';

describe.concurrent('before anything is changed', () => {
  test('a whole release is planned, each workload with its own options', async ({ cluster }) => {
    const own = onDelete({
      order: { first: ['cache-0'] },
      hooks: { afterReady: [{ http: { port: 8080, path: '/synced?token=secret' } }] },
    });
    await cluster.deploy(statefulSet({ replicas: 2, ...own }));
    await cluster.deploy(deployment({ replicas: 1 }));
    const items = [
      statefulSet({ replicas: 2, image: 'cache:2', ...own }),
      { apiVersion: 'v1', kind: 'Service', metadata: { name: 'cache' } },
      deployment({ replicas: 1 }),
      deployment({ name: 'added' }),
    ];
    const stdin = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    const { plans, notApplied } = await json(cluster, 'plan -f -', 0, { stdin });
    expect(notApplied).toEqual(['Service cache']);
    expect(plans).toMatchObject([
      { message: '2 pods: 2 in place', order: ['cache-0', 'cache-1'], watched: {} },
      { target: { name: 'web' }, diff: [], order: [] },
      { target: { name: 'added' }, refused: expect.stringContaining('There is no Deployment') },
    ]);
    const shown = await text(cluster, 'plan -f -', 0, { stdin });
    expect(shown).toContain('Order: cache-0, cache-1.\nAfter each pod is ready: GET /synced.');
    expect(shown).toMatch(/deploy\/web -n \S+ +no +up to date/);
    expect(shown).toMatch(
      /deploy\/added -n \S+ +- +does not exist, so applying the file creates it/,
    );
    expect(writesOf(cluster)).toEqual([]);
  });

  test('a fleet is planned, and says that a member would be refused', async ({ cluster }) => {
    const { target } = await cluster.deploy(statefulSet({ replicas: 1 }));
    const change = { images: { app: 'cache:2' } };
    const waves = [
      { then: 'pause', members: [{ spec: { target, change } }] },
      { name: 'rest', members: [{ spec: { target: { ...target, name: 'absent' }, change } }] },
    ];
    const stdin = JSON.stringify({ name: cluster.namespace, waves });
    const shown = await text(cluster, 'fleet -f - --plan', 0, { stdin, namespace: false });
    expect(shown).toMatch(/Wave 1: up to 10 at once, then pause\n.*\n.*sts\/cache.*1 in place/);
    expect(shown).toMatch(/Wave rest: .*\n.*\n.*sts\/absent.*REFUSED/);
    expect(shown).toContain('would not start, since 1 of its 2 members would be refused');
    expect(writesOf(cluster)).toEqual([]);
  });

  test('a survey names the options that do keep the pod, with no Temporal', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const web = await cluster.deploy(deployment({ replicas: 1 }));
    const checksum = (value: string) => ({
      spec: { template: { metadata: { annotations: { checksum: value } } } },
    });
    await cache.patch(checksum('a'));
    await cluster.kubectl('set', 'env', web.ref, 'MODE=new');
    for (const { ref } of [cache, web]) await cluster.kubectl('rollout', 'status', ref);

    const env = { TEMPORAL_ADDRESS: 'not an address' };
    const { workloads } = await json(cluster, 'survey', 0, { env });
    const options = { restartAnnotations: ['checksum'], restartInPlace: true };
    expect(workloads).toMatchObject([
      { target: cache.target, changes: [{ revision: 2, method: 'InPlace', options }] },
      { target: web.target, changes: [{ method: 'Recreate', why: 'env MODE of app' }] },
    ]);
    await cache.ready();
    const before = await cache.identities();
    const next = await cache.rollout({ patch: checksum('b') }, workloads[0].changes[0].options);
    await next.reaches('Succeeded');
    expect(await cache.identities()).toEqual(before);
  });
});
