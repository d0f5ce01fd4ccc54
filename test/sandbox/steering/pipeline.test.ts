// What a pipeline can do with only a kubeconfig and the role edit.
import { describe } from 'vitest';
import { type Cluster, deployment, expect, statefulSet, test } from '../../harness/index.js';
import { releaseOf } from '../managed/helm-user.js';
import { addPolicy, guardedAs, sortedImages } from '../managed/managing.js';
import { shows } from './objects.js';
import { type User, editorIn } from './users.js';

const labelled = (app: string, tier: string) => ({ metadata: { labels: { app, tier } } });

async function paste(cluster: Cluster, { env }: User, printed: string) {
  const commands = printed.slice(printed.indexOf('before the upgrade:')).replace(/^.*/, '');
  expect(await cluster.run('sh', ['-ec', commands], { env }), printed).toMatchObject({ code: 0 });
}

describe.concurrent('a pipeline with the role edit', () => {
  test('waits for several workloads, and fails at the first stall', async ({ cluster }) => {
    await cluster.startWorker();
    await addPolicy(cluster, { onFailure: 'Pause' }, { matchLabels: { app: 'cache' } });
    await addPolicy(cluster, { steps: [1, 'pause'] }, { matchLabels: { app: 'db' } }, 'db');
    const user = await editorIn(cluster);
    const release = await releaseOf(cluster, user);
    const chart = (tag: string, cacheTag = tag) => [
      statefulSet({ image: `app:${cacheTag}`, replicas: 2, ...labelled('cache', 'data') }),
      statefulSet({ name: 'db', image: `app:${tag}`, replicas: 2, ...labelled('db', 'data') }),
      deployment({ image: `app:${tag}`, ...labelled('web', 'front') }),
    ];
    await release.upgrade(chart('1'));
    await cluster.deploy(deployment({ name: 'other', image: 'app:1-crash' }), { ready: false });
    const [cache, db, web] = await Promise.all([
      cluster.workload('StatefulSet', 'cache'),
      cluster.workload('StatefulSet', 'db'),
      cluster.workload('Deployment', 'web'),
    ]);
    await Promise.all([guardedAs(cluster, cache), guardedAs(cluster, db)]);

    await release.upgrade(chart('2'));
    const waiting = user.stayput('wait', '--release', 'app', '-o', 'json');
    expect(await user.stayput('wait', 'sts/cache', 'deploy/web')).toMatchObject({ code: 0 });
    expect(await sortedImages(web)).toEqual(['app:2', 'app:2', 'app:2']);
    await shows(cluster, db, 'Waiting');
    expect((await user.stayput('status', 'sts/db')).stdout).toMatch(
      /db-0 +n\d +Pending +in place[^]*db-1 +n\d +Updated/,
    );
    await user.stayput('advance', 'sts/db');
    const { code, stdout } = await waiting;
    expect(code).toBe(0);
    expect(JSON.parse(stdout).reports).toMatchObject(
      ['cache', 'db', 'web'].map((name) => ({ target: { name }, phase: 'Succeeded' })),
    );

    // db waits at its pause for ever.
    await release.upgrade(chart('3', '3-crash'));
    expect(await user.stayput('wait', '-l', 'tier=data')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/cache.*Stalled/),
    });
    for (const selection of [
      ['-l', 'tier=none'],
      ['--release', 'none'],
      ['-l', 'a b c'],
    ]) {
      expect(await user.stayput('wait', ...selection)).toMatchObject({ code: 2 });
    }
  });

  test('is told the policy that keeps a small Deployment in place', async ({ cluster }) => {
    await cluster.startWorker();
    const user = await editorIn(cluster);
    const release = await releaseOf(cluster, user);
    const chart = (tag: string) => [
      deployment({
        image: `app:${tag}`,
        replicas: 2,
        annotations: { 'checksum/config': tag },
        initContainers: [{ name: 'init', image: `app:${tag}` }],
        ...labelled('web', 'front'),
      }),
      statefulSet({ image: `app:${tag}`, replicas: 1 }),
    ];
    await release.upgrade(chart('1'));
    await release.upgrade(chart('2'), '--wait');
    const workloads = await Promise.all([
      cluster.workload('Deployment', 'web'),
      cluster.workload('StatefulSet', 'cache'),
    ]);
    const identities = () => Promise.all(workloads.map((each) => each.identities()));
    const before = await identities();

    const [planned, surveyed] = [
      await release.preview(chart('3')),
      await cluster.stayput(['survey'], { env: user.env }),
    ];
    const ending = (text: string) => text.slice(text.indexOf('To keep these pods in place'));
    expect(ending(planned)).toMatch(/# Init containers do not run again[^]*restartAnnotations/);
    expect(ending(planned)).toMatch(/skipInit: \[init\][^]*downtime.\s+maxUnavailable: 1/);
    expect(ending(surveyed.stdout)).toBe(ending(planned));
    await paste(cluster, user, planned);
    await Promise.all(workloads.map((each) => guardedAs(cluster, each)));
    expect(await release.preview(chart('3'))).not.toContain('To keep these pods');
    expect(await release.upgrade(chart('3'), '--wait')).toMatchObject({ code: 0 });
    expect(await sortedImages(workloads[0])).toEqual(['app:3', 'app:3']);
    expect(await identities()).toEqual(before);
  });

  test('previews what Helm removes, and not what others have added', async ({ cluster }) => {
    await cluster.startWorker();
    await addPolicy(cluster, {});
    const release = await releaseOf(cluster, await editorIn(cluster));
    await release.upgrade([statefulSet({ replicas: 1, labels: { old: 'yes' } })]);
    const cache = await cluster.workload('StatefulSet', 'cache');
    await cluster.kubectl('set', 'env', cache.ref, 'ADDED=yes');
    await guardedAs(cluster, cache);
    await cache.ready();
    const identities = await cache.identities();
    const chart = [statefulSet({ replicas: 1, image: 'cache:2' })];
    const plan = await release.plan(chart);
    expect(plan.diff.map(({ path }: { path: string }) => path)).toEqual([
      'spec.template.metadata.labels[old]',
      'spec.template.spec.containers[app].image',
    ]);
    expect(plan.pods).toMatchObject([{ method: 'InPlace' }]);
    expect(await release.upgrade(chart, '--wait')).toMatchObject({ code: 0 });
    expect(await cache.identities()).toEqual(identities);
  });

  test('is refused what needs Temporal, and told what to do', async ({ cluster }) => {
    const env = { STAYPUT_VIA: 'kubernetes' };
    const lines = [
      ...['rollout', 'undo', 'history', 'release', 'pin', 'unpin'].map(
        (name) => `${name} sts/cache`,
      ),
      ...['replace sts/cache cache-0', 'scale sts/cache --replicas=1', 'fleet -f fleet.yaml'],
    ];
    for (const line of lines) {
      const { code, stderr } = await cluster.stayput(line.split(' '), { env, namespace: false });
      expect([code, stderr], line).toEqual([2, expect.stringContaining('needs Temporal')]);
    }
    expect((await cluster.stayput(['undo', 'sts/cache', '--via=kubernetes'])).stderr).toContain(
      'does not work with --via kubernetes. Give --via temporal. With only a kubeconfig, use helm rollback',
    );
    expect(
      (await cluster.stayput(['history', 'sts/cache', '--via=temporal'], { env })).stderr,
    ).toContain('There is no StatefulSet');
  });
});
