import { once } from 'node:events';
import { createServer } from 'node:http';
import { describe } from 'vitest';
import { freePort } from '../../../sandbox/index.js';
import { container, expect, statefulSet, test } from '../../harness/index.js';
import { mutateNewPods } from '../rollout/webhook.js';

const NEW = { images: { app: 'cache:2' } };

describe.concurrent('a hook', () => {
  test('has its exit code read, however long the command that the status repeats', async ({
    cluster,
  }) => {
    await cluster.grant('exec');
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const probe = { exec: { command: ['false', 'é'.repeat(20_000)] } };
    const run = await cache.rollout(NEW, { leader: { probe, handOver: [] } });
    // Exit code 1 is a follower's answer. A status that cannot be read leaves the role unknown.
    const { message } = await run.reaches(({ message }) => /that it leads|its role/.test(message));
    expect(message).toContain('no pod says that it leads');
  });

  test("goes to the template's container, though a mesh puts its proxy first", async ({
    cluster,
  }) => {
    await cluster.grant('exec');
    const [port, proxyPort] = [await freePort(), await freePort()];
    const admin = (containerPort: number) => ({ ports: [{ name: 'admin', containerPort }] });
    const proxy = container('proxy', 'proxy:1', admin(proxyPort));
    await mutateNewPods(cluster, () => [{ op: 'add', path: '/spec/containers/0', value: proxy }]);
    const cache = await cluster.deploy(statefulSet({ replicas: 1, app: admin(port) }));
    const paths = new Set<string | undefined>();
    const server = createServer(({ url }, response) => void (paths.add(url), response.end()));
    await once(server.listen(port, (await cache.identities())[0]!.ip), 'listening');
    cluster.afterwards(() => server.close().closeAllConnections());

    const stages = ['beforeRollout', 'precondition', 'beforeUpdate', 'afterReady'];
    const hooksOf = (stage: string) => [
      { exec: { command: ['echo', stage] } },
      { http: { port: 'admin', path: `/${stage}` }, retries: 0 },
    ];
    const hooks = Object.fromEntries(stages.map((stage) => [stage, hooksOf(stage)]));
    const run = await cache.rollout(NEW, { hooks });
    expect(await cluster.journal.sees({ type: 'exec' })).toMatchObject({ container: 'app' });
    await run.reaches('Succeeded');
    const execs = cluster.journal.all({ type: 'exec' });
    expect(new Set(execs.map(({ container, command }) => `${command?.[1]} ${container}`))).toEqual(
      new Set(stages.map((stage) => `${stage} app`)),
    );
    expect(paths).toEqual(new Set(stages.map((stage) => `/${stage}`)));
  });
});
