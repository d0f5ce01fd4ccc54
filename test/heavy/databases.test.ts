import { spawnSync } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { describe } from 'vitest';
import { DATABASES, fetchProgramsOf } from '../../bench/databases/index.js';
import { withWorkerKilled } from '../../bench/databases/worker-kill.js';
import { Stayput } from '../../client/stayput.js';
import { redisSentinel } from '../../sandbox/databases/redis.js';
import { Site, eventually, imageOf } from '../../sandbox/databases/site.js';
import { byStayput, specFor, underLoad } from '../../sandbox/databases/trial.js';
import type { Outcome } from '../harness/command.js';
import { type Cluster, expect, test } from '../harness/index.js';
import { addPolicy, chartOf, guardedAs, startedFor } from '../sandbox/managed/managing.js';

const HAS_PATRONI = !spawnSync('/usr/bin/patroni', ['--version']).error;

async function open(cluster: Cluster, name: string, install?: (manifest: object) => Promise<void>) {
  const database = DATABASES[name]!;
  await fetchProgramsOf(database);
  const site = new Site(cluster.kube, cluster.namespace, 0);
  cluster.afterwards(() => site.close());
  await site.open(database, { FIRST_LEADER: '2', NO_LOAD_BALANCE: 'db-0' }, install);
  return { database, site };
}

describe.concurrent('a real database under load', { timeout: 600_000 }, () => {
  test.for(['redis-sentinel', 'redis-cluster', 'etcd', 'patroni'])(
    '%s loses no write, though the worker is killed in the hand-over',
    async (name, { cluster, skip }) => {
      await cluster.grant('exec');
      skip(name === 'patroni' && !HAS_PATRONI);
      const { database, site } = await open(cluster, name);
      const db = await cluster.workload('StatefulSet', 'db');
      const identities = await db.identities();
      const outcome = await withWorkerKilled(
        cluster.sandbox,
        cluster.namespace,
        database,
        (taskQueue) => {
          const stayput = new Stayput(cluster.temporal, { taskQueue, workerTimeoutMs: 60_000 });
          return underLoad(site, database, () => byStayput(stayput, specFor(site, database)));
        },
      );
      expect(outcome).toMatchObject({ lost: 0, versions: [database.to] });
      expect(outcome.acknowledged).toBeGreaterThan(10);
      expect(await db.identities()).toEqual(identities);

      const { events } = await db
        .attach({ worker: { taskQueue: `killed-${cluster.namespace}` } })
        .history();
      const payloads = events!.flatMap((event) => [
        event.activityTaskScheduledEventAttributes?.input,
        event.activityTaskCompletedEventAttributes?.result,
      ]);
      const texts = payloads
        .flatMap((each) => each?.payloads ?? [])
        .map(({ data }) => Buffer.from(data ?? []).toString());
      expect(texts.filter((text) => text.startsWith('{"stage":"handOver"'))).toHaveLength(
        database.leaders,
      );
      expect(texts.join()).not.toContain(site.password);
      const log = await readFile(
        join(cluster.sandbox.dir, `killed-${cluster.namespace}.log`),
        'utf8',
      );
      expect(log).not.toContain('MaxListenersExceededWarning');
    },
  );

  test('a managed Redis loses no write to helm upgrade or to replace, as it does to a plain failover', async ({
    cluster,
    annotate,
  }) => {
    await cluster.grant('exec');
    const worker = await cluster.startWorker();
    await addPolicy(cluster, { recipe: 'redis-sentinel' });
    const [from, to] = [redisSentinel.from, redisSentinel.to].map((version) =>
      imageOf(redisSentinel, version),
    );
    let chart: Awaited<ReturnType<typeof chartOf>>;
    const succeeds = async (command: Promise<Outcome>) => {
      const { code, stdout, stderr } = await command;
      expect(code, stdout + stderr).toBe(0);
    };
    const { database, site } = await open(cluster, 'redis-sentinel', async (manifest) => {
      const templated = JSON.stringify(manifest).replaceAll(from!, '{{ .Values.image }}');
      chart = await chartOf(cluster, 'helm', 'db', [JSON.parse(templated)]);
      await succeeds(chart.upgrade(from!).outcome);
    });
    const db = await cluster.workload('StatefulSet', 'db');
    await guardedAs(cluster, db);
    const sentinel = new Redis({
      host: site.addresses[0],
      port: 26379,
      password: site.password,
      enableReadyCheck: false,
    }).on('error', () => undefined);
    cluster.afterwards(() => sentinel.disconnect());
    const leader = async () => {
      const [ip] = (await sentinel.call('sentinel', 'get-master-addr-by-name', 'db')) as string[];
      return `db-${site.addresses.indexOf(ip!)}`;
    };
    /** A Sentinel would not fail over by itself in the time that a pod is down here. */
    const movesLeader = async (name: string, act: (leader: string) => Promise<unknown>) => {
      const before = await leader();
      const outcome = await underLoad(site, database, () => act(before));
      await annotate(`${name}: ${JSON.stringify(outcome)}`);
      expect(await leader()).not.toBe(before);
      expect(outcome).toMatchObject({ elections: 1, versions: [database.to] });
      expect(outcome.acknowledged).toBeGreaterThan(10);
      return outcome;
    };

    const identities = await db.identities();
    const upgraded = await movesLeader('helm upgrade', async () => {
      await succeeds(chart.upgrade(to!, '--wait').outcome);
      await (await startedFor(db, worker)).reaches('Succeeded');
    });
    expect(upgraded.lost).toBe(0);
    expect(await db.identities()).toEqual(identities);

    const gone = identities[Number((await leader()).at(-1))]!;
    const replaced = await movesLeader('stayput replace', (pod) =>
      succeeds(
        cluster.stayput(['replace', db.ref, pod, '--yes', '--task-queue', worker.taskQueue]),
      ),
    );
    expect(replaced.lost).toBe(0);
    const uids = (await db.identities()).map(({ uid }) => uid);
    expect(identities.filter(({ uid }) => !uids.includes(uid))).toEqual([gone]);

    const plain = await movesLeader('SENTINEL FAILOVER', async (before) => {
      await eventually(() => sentinel.call('sentinel', 'failover', 'db'));
      await eventually(async () => expect(await leader()).not.toBe(before));
    });
    expect(plain.lost).toBeGreaterThan(0);
  });
});
