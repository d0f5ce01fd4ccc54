import { describe } from 'vitest';
import { stringify } from 'yaml';
import { expect, statefulSet, test } from '../../harness/index.js';
import { file, json, text } from './stayput.js';

describe.concurrent('the command', () => {
  test('replaces a pod, and its claim only with consent', async ({ cluster }) => {
    await cluster.grant('deleteClaims');
    const cache = await cluster.deploy(statefulSet({ replicas: 2, claims: ['data'] }));
    const before = await cache.claims();
    expect(await json(cluster, 'replace sts/cache pod/cache-0')).toMatchObject({ recreated: 1 });

    const line = 'replace sts/cache cache-1 --volumes FRESH';
    expect(await json(cluster, line, 2)).toMatchObject({
      unconfirmedClaims: ['data-cache-1'],
      message: expect.stringContaining('--yes'),
    });
    expect(await cache.claims()).toEqual(before);

    expect(await text(cluster, `${line} --yes`)).toContain('data-cache-1');
    const after = await cache.claims();
    expect(after.map(({ uid }, index) => uid === before[index].uid)).toEqual([true, false]);
  });

  test('scales out, and in past claims only with consent', async ({ cluster }) => {
    const spec = { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } };
    const cache = await cluster.deploy(statefulSet({ replicas: 1, claims: ['data'], spec }));
    expect(await json(cluster, 'scale sts/cache --replicas 2')).toMatchObject({
      phase: 'Succeeded',
    });
    expect(await text(cluster, 'scale sts/cache --replicas 1', 2)).toContain('data-cache-1');
    expect(await cache.pods()).toHaveLength(2);
    await text(cluster, 'scale sts/cache --replicas 1 --yes');
    expect(await cache.pods()).toHaveLength(1);
  });

  test('shows a scale that runs beside a rollout', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const run = await cache.rollout({ images: { app: 'cache:2' } }, { steps: [1, 'pause'] });
    await run.reaches('Waiting');
    // No node has room for the new pod, so the scale is still waiting when it is asked about.
    await cluster.kube.create(`/api/v1/namespaces/${cluster.namespace}/limitranges`, {
      metadata: { name: 'huge' },
      spec: { limits: [{ type: 'Container', defaultRequest: { cpu: '9999' } }] },
    });
    await text(cluster, 'scale sts/cache --replicas 3 --detach');
    expect(await json(cluster, 'status sts/cache')).toMatchObject({
      run: { type: 'rollout' },
      scale: { run: { type: 'scale', state: 'Running' } },
    });
  });

  test('pins and unpins', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const [first, second] = await cache.identities();
    expect(await json(cluster, 'pin sts/cache --policy required')).toMatchObject({
      policy: 'Required',
      pods: { 'cache-0': first.node, 'cache-1': second.node },
    });
    expect(await text(cluster, 'unpin sts/cache cache-1')).toMatch(/cache-0 +n\d/);
    expect((await json(cluster, 'unpin sts/cache')).pods).toEqual({});
  });

  test('runs a fleet, and steers it as fleet/NAME', async ({ cluster }) => {
    const { namespace: name } = cluster;
    const workloads = await Promise.all(
      ['a', 'b'].map((each) => cluster.deploy(statefulSet({ name: each, replicas: 1 }))),
    );
    const [canary, rest] = workloads.map(({ target }) => ({
      members: [{ spec: { target, change: { images: { app: 'app:2' } } } }],
    }));
    const fleet = file(
      cluster,
      'fleet.yaml',
      stringify({ name, waves: [{ ...canary, then: 'pause' }, rest] }),
    );

    const waiting = await json(cluster, `fleet -f ${fleet} --until waiting`, 0, {
      namespace: false,
    });
    expect(waiting).toMatchObject({
      fleet: name,
      members: [{ phase: 'Succeeded' }, { phase: 'Pending' }],
    });
    expect(await text(cluster, `status fleet/${name}`)).toMatch(/statefulset\/b +Pending/);
    await text(cluster, `advance fleet/${name}`);
    expect(await json(cluster, `wait fleet/${name}`)).toMatchObject({
      phase: 'Succeeded',
      updated: 2,
    });
  });
});
