import { expect, test } from '../../harness/index.js';
import { chartOf, guardedAs, manifestOf, sortedImages } from '../managed/managing.js';
import { Release } from '../../heavy/chart/release.js';
import { shows, stay } from './objects.js';
import { userWith } from './users.js';

test(
  'a team with rights only in its namespace deploys with Helm and steers through Kubernetes',
  { timeout: 300_000 },
  async ({ cluster }) => {
    const release = await Release.install(cluster, { namespaces: [cluster.namespace] });
    const [worker, alice, viewer] = await Promise.all([
      release.startWorker(),
      userWith(cluster, 'alice', ['--clusterrole=edit']),
      userWith(cluster, 'viewer', ['--clusterrole=view']),
    ]);
    await alice.comesToMay('patch', 'stay');
    await viewer.comesToMay('list', 'stay');
    const policy = {
      apiVersion: 'stayput.dev/v1alpha1',
      kind: 'RolloutPolicy',
      metadata: { name: 'canary' },
      spec: {
        selector: { matchLabels: { team: 'a' } },
        rollout: { steps: [1, 'pause', 2, 'pause'] },
      },
    };
    expect(await alice.kubectl(['apply', '-f', '-'], JSON.stringify(policy))).toMatchObject({
      code: 0,
    });
    const manifest = manifestOf('StatefulSet', { metadata: { labels: { team: 'a' } } });
    const chart = await chartOf(cluster, 'helm', 'cache', [manifest]);
    const upgrade = (image: string, ...flags: string[]) =>
      chart.upgrade(image, '--kubeconfig', alice.kubeconfig, ...flags).outcome;
    expect(await upgrade('app:1')).toMatchObject({ code: 0 });
    const cache = await cluster.workload('StatefulSet', 'cache');
    await guardedAs(cluster, cache);
    const identities = await cache.identities();

    const upgrading = upgrade('app:2', '--wait');
    const { run } = (await shows(cluster, cache, 'Waiting')).status;
    expect((await viewer.stayput('status', 'sts/cache')).stdout).toMatch(/Waiting/);
    expect((await viewer.stayput('list')).stdout).toMatch(/sts\/cache.*Waiting/);
    expect(await viewer.stayput('list', '-A')).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/forbidden/),
    });
    expect(await viewer.stayput('advance', 'sts/cache')).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/forbidden/),
    });

    const send = (signal: object) =>
      alice.kubectl([
        'patch',
        stay(cache),
        '--type=merge',
        '-p',
        JSON.stringify({ spec: { signal } }),
      ]);
    const answerTo = async (signal: object) => {
      expect(await send(signal)).toMatchObject({ code: 0 });
      const generation = Number(
        await cluster.kubectl('get', stay(cache), '-o=jsonpath={.metadata.generation}'),
      );
      const { status } = await shows(
        cluster,
        cache,
        (now) => now.observedGeneration === generation,
      );
      return status.signals.at(-1);
    };
    const advance = { name: 'advance', by: alice.name, id: 'one', run, reason: 'graphs look fine' };
    const forged = await send({ ...advance, by: 'bob' });
    expect(forged.stderr).toContain(`must be your own user name, which is ${alice.name}`);
    const forgedStatus = ['patch', stay(cache), '--subresource=status', '--type=merge', '-p', '{}'];
    expect((await alice.kubectl(forgedStatus)).stderr).toContain('forbidden');
    expect(await answerTo({ ...advance, id: 'old', run: 'earlier' })).toMatchObject({
      counted: false,
      why: 'it is for another run',
    });
    expect(await answerTo(advance)).toMatchObject({
      counted: true,
      verified: true,
      by: alice.name,
    });
    await shows(cluster, cache, ({ phase, step }) => phase === 'Waiting' && step === 4);
    expect(await answerTo({ reason: 'once more' })).toMatchObject({
      counted: false,
      why: 'its id has been used before',
    });
    // Not even an administrator can change a part of it under her name.
    await expect(
      cluster.kubectl('patch', stay(cache), '--type=merge', '-p', '{"spec":{"signal":{"id":"2"}}}'),
    ).rejects.toThrow('must be your own user name');
    expect(await sortedImages(cache)).toEqual(['app:1', 'app:2', 'app:2']);

    expect(await alice.stayput('pause', 'sts/cache', '--reason', 'lunch')).toMatchObject({
      code: 0,
    });
    await shows(cluster, cache, 'Paused');
    expect(await alice.stayput('resume', 'sts/cache')).toMatchObject({ code: 0 });
    await worker.kill('SIGKILL');
    expect(await send({ ...advance, id: 'two', reason: 'sent with no worker' })).toMatchObject({
      code: 0,
    });
    await release.startWorker();
    expect(await alice.stayput('wait', 'sts/cache')).toMatchObject({ code: 0 });
    expect(await upgrading).toMatchObject({ code: 0 });

    expect(await upgrade('app:3')).toMatchObject({ code: 0 });
    expect((await alice.stayput('wait', 'sts/cache', '--until=waiting')).stdout).toMatch(/Waiting/);
    expect(await alice.stayput('abort', 'sts/cache', '--reason', 'p99 is up')).toMatchObject({
      code: 0,
    });
    const rolledBack = await shows(cluster, cache, 'RolledBack');
    expect(rolledBack.status.message).toContain(`aborted by ${alice.name}: p99 is up`);
    expect(await sortedImages(cache)).toEqual(['app:2', 'app:2', 'app:2']);
    expect(await cache.identities()).toEqual(identities);

    const signed = `${alice.name} \\(verified by Kubernetes\\)`;
    const history = await cluster.stayput([
      'history',
      'sts/cache',
      '--task-queue',
      release.taskQueue,
    ]);
    const events = await cluster.kubectl(
      'get',
      'events',
      '--field-selector=involvedObject.kind=StatefulSet',
    );
    for (const [name, reason] of [
      ['advance', 'graphs look fine'],
      ['pause', 'lunch'],
      ['advance', 'sent with no worker'],
      ['abort', 'p99 is up'],
    ]) {
      expect(history.stdout).toMatch(
        new RegExp(`${name} +[-\\d :]+UTC +${signed} +yes +${reason}`),
      );
      expect(events).toMatch(new RegExp(`${name} by ${signed}: ${reason}`));
    }
    expect(await release.denials()).toEqual(
      expect.not.arrayContaining([expect.stringMatching(/rollouts/)]),
    );
  },
);
