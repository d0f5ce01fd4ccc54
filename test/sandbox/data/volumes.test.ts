import { describe } from 'vitest';
import type { Claim } from '../../../core/objects/objects.js';
import { expect, path, statefulSet, test } from '../../harness/index.js';
import { killAfterWrites } from '../kinds/killing-proxy.js';
import { protect } from '../safety/disruption-budget.js';
import { pinOf } from './pin-state.js';

const KEEP = 'stayput.dev/keep-volumes';
const fresh = { pods: ['cache-1'], volumes: 'fresh', deleteClaims: ['data-cache-1'] };
const withClaims = () => statefulSet({ replicas: 2, claims: ['data'] });

describe.concurrent('replace', () => {
  test('brings pods back on the same claims and volumes, one at a time', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ claims: ['data', 'logs'] }));
    const claims = await cache.claims();
    const run = await cache.start('replace', { pods: ['cache-0', 'cache-2'] });
    expect(await run.reaches('Succeeded')).toMatchObject({ recreated: 2 });
    expect(cache.disruptions()).toEqual({ 'cache-0': 1, 'cache-2': 1 });
    expect(await cache.claims()).toEqual(claims);
    await cache.keptPromises();
  });

  test('gives fresh volumes and no pin, with the worker killed after each write', async ({
    cluster,
  }) => {
    await cluster.grant('deleteClaims');
    const [cache, { worker, writes, arm }] = await Promise.all([
      cluster.deploy(withClaims()),
      killAfterWrites(cluster, /(persistentvolumeclaims)\//),
    ]);
    const before = await cache.claims();
    const unasked = await cache.start('replace', { ...fresh, deleteClaims: [] });
    expect(await unasked.result()).toMatchObject({ unconfirmedClaims: ['data-cache-1'] });

    arm();
    const run = await cache.start('replace', { ...fresh, pin: 'Required' }, { worker });
    await run.reaches('Succeeded');
    expect(writes).toEqual(['DELETE persistentvolumeclaims']);
    const after = await cache.claims();
    expect(after[0]).toEqual(before[0]);
    expect(after[1].volume).not.toBe(before[1].volume);
    expect(pinOf((await cache.pods())[1])).toBeUndefined();
    await cache.keptPromises({ deletedClaims: ['data-cache-1'] });
  });

  test('ends on a new claim although the old one outlasts its pod', async ({ cluster }) => {
    await cluster.grant('deleteClaims');
    const cache = await cluster.deploy(withClaims());
    const at = path('persistentvolumeclaims', cluster.namespace, 'data-cache-1');
    const { metadata } = await cluster.kube.get<Claim>(at);
    const finalizers = [...(metadata.finalizers ?? []), 'example.com/backup'];
    await cluster.kube.patch(at, { metadata: { finalizers } });
    const run = await cache.start('replace', fresh);
    await cluster.journal.sees({ pod: 'cache-1', type: 'gone' });
    await cluster.kube.patch(at, { metadata: { finalizers: null } });
    await run.reaches('Succeeded');
    expect((await cache.claims())[1].uid).not.toBe(metadata.uid);
    await cache.keptPromises({ deletedClaims: ['data-cache-1'] });
  });

  test('deletes no claim while a budget forbids it, nor once the pod is protected', async ({
    cluster,
  }) => {
    await cluster.grant('deleteClaims');
    const cache = await cluster.deploy(withClaims());
    await protect(cluster, { minAvailable: 2 }, 0);
    const run = await cache.start('replace', fresh);
    await run.reaches(({ message }) => message.includes('quorum'));
    await cluster.kubectl('label', 'pod', 'cache-1', `${KEEP}=true`);
    await cluster.kubectl('delete', 'poddisruptionbudget', 'quorum');
    expect((await run.reaches('Stalled')).message).toContain(KEEP);
    expect(cache.disruptions()).toEqual({});
    await cache.keptPromisesSoFar();
  });

  test('refuses fresh volumes for a protected template, or where there are none', async ({
    cluster,
  }) => {
    await cluster.grant('deleteClaims');
    const [cache, bare] = await Promise.all([
      cluster.deploy(statefulSet({ replicas: 2, claims: ['data'], labels: { [KEEP]: 'true' } })),
      cluster.deploy(statefulSet({ name: 'bare', replicas: 1 })),
    ]);
    const kept = await (await cache.start('replace', fresh)).reaches('Refused');
    expect(kept.message).toContain(`the template has the label ${KEEP}`);
    const none = await bare.start('replace', { pods: ['bare-0'], volumes: 'fresh' });
    expect((await none.reaches('Refused')).message).toContain('no volumeClaimTemplates');
  });
});
