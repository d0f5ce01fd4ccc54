/* The Redis recipes' scripts, beside real servers of the newest versions. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type TestContext, describe, expect, test, vi } from 'vitest';
import { freePort } from '../../../local/processes/ports.js';
import { Processes } from '../../../local/processes/processes.js';
import { PROGRAM_REGISTRY, findServer } from '../../../sandbox/programs/servers.js';
import { command } from '../../harness/command.js';
import { HAS_BUSYBOX, recipeShell } from './recipe-shell.js';

const [REDIS, VALKEY] = ['redis:8.8.0', 'valkey:9.1.0'];
const PASSWORD = 'of-redis';
const SENTINEL_PASSWORD = 'of "Sentinel" \\ $HOME';
const PASSES = { code: 0 };

const eventually = (check: () => Promise<void>) =>
  vi.waitFor(check, { timeout: 60_000, interval: 100 });

/** Redis gets BusyBox, as in redis-ha's image, and Valkey the system's shell. */
async function setUp(
  context: TestContext,
  image: string,
  recipe: 'redis-sentinel' | 'redis-cluster',
) {
  const bin = join(await findServer(`${PROGRAM_REGISTRY}/${image}`), 'bin');
  const shell = recipeShell(context, recipe, { bin, alpine: image === REDIS && HAS_BUSYBOX });
  const processes = new Processes(shell.dir);
  context.onTestFinished(() => processes.stop());
  const program = join(bin, image.split(':')[0]!);

  /** Its configuration is `POD/NAME.conf`. */
  async function start(pod: string, name: 'redis' | 'sentinel', lines: string[] = []) {
    const [port, folder] = [`${await freePort()}`, join(shell.dir, pod)];
    const password = name === 'redis' ? PASSWORD : SENTINEL_PASSWORD;
    const file = join(folder, `${name}.conf`);
    const own = [`masterauth ${PASSWORD}`, 'repl-diskless-sync-delay 0', 'save ""'];
    const common = ['bind 127.0.0.1', `port ${port}`, `requirepass ${JSON.stringify(password)}`];
    mkdirSync(folder, { recursive: true });
    const all = [...common, `dir ${folder}`, ...(name === 'redis' ? own : []), ...lines];
    writeFileSync(file, all.join('\n'));
    const args = name === 'redis' ? [file] : [file, '--sentinel'];
    const server = processes.start(`${pod}-${name}`, `${program}-server`, args);
    /** The answer is empty if the command is kept waiting. */
    const ask = async (words: string) => {
      const cli = [`${program}-cli`, '-h', '127.0.0.1', '-p', port, ...words.split(' ')];
      const env = { REDISCLI_AUTH: password };
      return (await command('timeout', ['3', ...cli], { env })).stdout.trim();
    };
    await server.until(async () => (await ask('ping')) === 'PONG');
    return { port, ask, env: { AUTH: PASSWORD, REDIS_PORT: port } };
  }
  return { ...shell, start };
}

/** A primary and its replica. Sentinel has a password of its own, and uses host names. */
async function withSentinel(context: TestContext, image: string, replicaLines: string[] = []) {
  const shell = await setUp(context, image, 'redis-sentinel');
  const primary = await shell.start('db-0', 'redis');
  const replica = await shell.start('db-1', 'redis', [
    `replicaof localhost ${primary.port}`,
    'replica-announce-ip localhost',
    ...replicaLines,
  ]);
  await eventually(async () => expect(await replica.ask('info')).toContain('link_status:up'));
  const sentinel = await shell.start('db-0', 'sentinel', [
    'sentinel resolve-hostnames yes',
    'sentinel announce-hostnames yes',
    `sentinel monitor db localhost ${primary.port} 1`,
    `sentinel auth-pass db ${PASSWORD}`,
  ]);
  await eventually(async () =>
    expect(await sentinel.ask('sentinel replicas db')).toContain('master-link-status\nok'),
  );
  const asRedisHa = { ...primary.env, REDIS_SENTINEL_PORT: sentinel.port };
  const env = { ...asRedisHa, REDIS_SENTINEL_PASSWORD: SENTINEL_PASSWORD };
  return { ...shell, primary, replica, sentinel, asRedisHa, env };
}

describe.concurrent('redis-sentinel', () => {
  test.for([REDIS, VALKEY])(
    "hands %s over with redis-ha's sentinel.auth, which only sentinel.conf has",
    async (image, context) => {
      const { spec, run, replica, asRedisHa: env } = await withSentinel(context, image);
      const { probe, handOver } = spec.leader!;
      expect(await run(probe, env)).toMatchObject(PASSES);
      expect(await run(probe, replica.env)).toMatchObject({ code: 1 });
      expect(await run(spec.hooks.precondition, env)).toMatchObject(PASSES);
      expect(await run(handOver, env)).toMatchObject(PASSES);
      expect(await run(probe, env)).toMatchObject({ code: 1 });
      expect(await replica.ask('set key value')).toBe('OK');
      await eventually(async () =>
        expect(await run(spec.hooks.afterReady, env)).toMatchObject(PASSES),
      );
    },
  );

  test.for([REDIS, VALKEY])(
    'lets %s take writes again as soon as a hand-over has failed, and keeps them',
    async (image, context) => {
      const { spec, run, primary, replica, sentinel, env } = await withSentinel(context, image);
      await replica.ask('acl setuser default -slaveof -replicaof');
      const { code, stdout } = await run(spec.leader!.handOver, env);
      expect([code, stdout]).toEqual([1, expect.stringContaining('promoted no replica')]);
      expect(await primary.ask('set key value')).toBe('OK');
      // If Sentinel went on, it could still promote a replica that lacks that write.
      expect(await sentinel.ask('sentinel master db')).not.toContain('failover_in_progress');

      await replica.ask('acl setuser default +slaveof +replicaof');
      await eventually(async () =>
        expect(await run(spec.leader!.handOver, env)).toMatchObject(PASSES),
      );
      expect(await replica.ask('get key')).toBe('value');
    },
  );

  test('pauses no write while no replica may be promoted', async (context) => {
    const { spec, run, primary, env } = await withSentinel(context, REDIS, ['replica-priority 0']);
    expect(await run(spec.leader!.handOver, env)).toMatchObject({ code: 1 });
    expect(await primary.ask('info commandstats')).not.toContain('client|pause');
  });

  test('lets a primary that was replaced take no write, and a retry demote it', async (context) => {
    const { spec, run, primary, replica, env } = await withSentinel(context, REDIS);
    await primary.ask('acl setuser default -slaveof -replicaof');
    expect(await run(spec.leader!.handOver, env)).toMatchObject({ code: 1 });
    expect(await replica.ask('set key value')).toBe('OK');
    expect(await primary.ask('set key lost')).toBe('');
    await primary.ask('acl setuser default +replicaof');
    expect(await run(spec.leader!.handOver, env)).toMatchObject(PASSES);
    await eventually(async () => expect(await primary.ask('get key')).toBe('value'));
  });

  test("never makes a primary the replica of another set's", async (context) => {
    const { spec, run, start, primary, sentinel, env } = await withSentinel(context, REDIS);
    const other = await start('other-0', 'redis');
    await sentinel.ask(`sentinel monitor other 127.0.0.1 ${other.port} 1`);
    await sentinel.ask(`sentinel set other auth-pass ${PASSWORD}`);
    await primary.ask('set key value');
    const misled = await run(spec.leader!.handOver, { ...env, REDIS_MASTER_SET: 'other' });
    expect([misled.code, await primary.ask('role')]).toEqual([1, expect.stringMatching(/^master/)]);

    const nameAt = async ({ port }: { port: string }) =>
      (await run({ exec: { script: 'primary_name' } }, { ...env, REDIS_PORT: port })).stdout;
    await eventually(async () =>
      expect([await nameAt(primary), await nameAt(other)]).toEqual(['db\n', 'other\n']),
    );
  });
});

describe.concurrent('redis-cluster', () => {
  test.for([REDIS, VALKEY])(
    'hands %s over despite nofailover, host names that read like flags, and a node that is gone',
    async (image, context) => {
      const { spec, run, start } = await setUp(context, image, 'redis-cluster');
      const node = async (pod: string) => {
        const bus = await freePort();
        const server = await start(pod, 'redis', [
          'cluster-enabled yes',
          `cluster-port ${bus}`,
          'cluster-replica-no-failover yes',
          `cluster-announce-hostname ${pod}.myself-master-fail.example`,
        ]);
        return { ...server, bus, id: await server.ask('cluster myid') };
      };
      const [primary, replica, gone] = await Promise.all([
        node('db-0'),
        node('db-1'),
        node('db-2'),
      ]);
      await primary.ask('cluster addslotsrange 0 16383');
      for (const { port, bus, ask } of [replica, gone]) {
        await primary.ask(`cluster meet 127.0.0.1 ${port} ${bus}`);
        await eventually(async () => expect(await ask('cluster nodes')).toContain('0-16383'));
      }
      await replica.ask(`cluster replicate ${primary.id}`);
      await eventually(async () => expect(await replica.ask('cluster nodes')).toContain(gone.id));
      // As when a pod comes back with an empty volume.
      await gone.ask('cluster reset hard');
      await eventually(async () => {
        for (const { ask } of [primary, replica]) {
          expect(await ask('cluster nodes')).toMatch(/^(?=.*noaddr)(?=.*slave,nofailover)/s);
          expect(await ask('cluster info')).toContain('cluster_state:ok');
        }
        expect(await run(spec.hooks.afterReady, replica.env)).toMatchObject(PASSES);
      });

      const { probe, shard, handOver } = spec.leader!;
      const elsewhere = { ...primary.env, STAYPUT_POD_IP: '127.0.0.2' };
      expect(await run(spec.hooks.precondition, elsewhere)).toMatchObject(PASSES);
      for (const { env } of [primary, replica]) {
        expect(await run(shard, env)).toMatchObject({ stdout: `${primary.id}\n` });
      }
      expect(await run(probe, replica.env)).toMatchObject({ code: 1 });
      expect(await run(handOver, replica.env)).toMatchObject(PASSES);
      expect(await run(probe, replica.env)).toMatchObject(PASSES);

      await replica.ask('config set cluster-node-timeout 500');
      await eventually(async () => expect(await primary.ask('role')).toMatch(/^slave/));
      await primary.ask('shutdown nosave');
      await eventually(async () => {
        const { stdout } = await run(spec.hooks.precondition, { ...elsewhere, ...replica.env });
        expect(stdout).toContain(`it cannot reach 127.0.0.1:${primary.port}`);
      });
      // The pod that is to go down may be the one that fails.
      expect(await run(spec.hooks.precondition, replica.env)).toMatchObject(PASSES);
    },
  );
});
