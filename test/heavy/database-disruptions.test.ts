import { fileURLToPath } from 'node:url';
import { describe } from 'vitest';
import { makeLastLead, manage, scaleInByOne } from '../../bench/databases/disruptions.js';
import { DATABASES, fetchProgramsOf } from '../../bench/databases/index.js';
import type { RolloutObject } from '../../core/objects/rollout-object.js';
import { ask } from '../../sandbox/databases/redis.js';
import { Site, eventually, imageOf } from '../../sandbox/databases/site.js';
import { underLoad } from '../../sandbox/databases/trial.js';
import { findServer } from '../../sandbox/programs/servers.js';
import { type Cluster, expect, path, test } from '../harness/index.js';
import { startedFor } from '../sandbox/managed/managing.js';

async function openManaged(cluster: Cluster, name: string) {
  await cluster.grant('exec');
  const database = DATABASES[name]!;
  await fetchProgramsOf(database);
  const site = new Site(cluster.kube, cluster.namespace, 0);
  cluster.afterwards(() => site.close());
  const [worker] = await Promise.all([
    cluster.startWorker(),
    site.open(database, { FIRST_LEADER: '2' }),
  ]);
  await manage(site, database);
  return { database, site, worker, db: await cluster.workload('StatefulSet', 'db') };
}

async function scaleTheLeaderAway(cluster: Cluster, name: string) {
  const opened = await openManaged(cluster, name);
  const { database, site } = opened;
  await makeLastLead(site, database);
  const outcome = await underLoad(site, database, () => scaleInByOne(site));
  expect(outcome.lost).toBe(0);
  expect(outcome.acknowledged).toBeGreaterThan(10);
  return opened;
}

describe.concurrent('the scale-in of a real leader', { timeout: 600_000 }, () => {
  test("leaves etcd's list of members", async ({ cluster }) => {
    const { site } = await scaleTheLeaderAway(cluster, 'etcd');
    const url = `http://${site.addresses[0]}:2379/v3beta/cluster/member/list`;
    const { members } = await (await fetch(url, { method: 'POST', body: '{}' })).json();
    expect(members.map(({ name }) => name).sort()).toEqual(['db-0', 'db-1']);
  });

  test('is forgotten by every Sentinel', async ({ cluster }) => {
    const { site } = await scaleTheLeaderAway(cluster, 'redis-sentinel');
    for (const host of site.addresses) {
      expect(await ask(site, host, 'sentinel master db', 26379)).toContain(
        'num-slaves,1,num-other-sentinels,1',
      );
    }
  });

  test('is forgotten by Redis Cluster, which holds one that takes the last copy of a slot', async ({
    cluster,
  }) => {
    const { site, db } = await scaleTheLeaderAway(cluster, 'redis-cluster');
    const isWhole = async () => {
      for (const host of site.addresses) {
        expect(await ask(site, host, 'cluster info')).toMatch(/state:ok[^]*known_nodes:5/);
      }
    };
    await isWhole();
    const [before, objects] = await Promise.all([
      db.identities(),
      cluster.watch<RolloutObject>('rollouts'),
    ]);
    await db.scale(2);
    const why = 'no node that stays has a copy of the slots 10923-16383';
    await cluster.until(() => JSON.stringify(objects.values()).includes(why));
    await isWhole();
    expect(await db.identities()).toEqual(before);
  });
});

describe.concurrent('a new password under Sentinel', { timeout: 600_000 }, () => {
  test.for(['before', 'in the middle of'])(
    'is rolled out if it is added %s the rollout',
    async (when, { cluster }) => {
      const { database, site, worker, db } = await openManaged(cluster, 'redis-sentinel');
      const [old, next] = [site.password, `${site.password}-next`];
      const bin = `${await findServer(imageOf(database, database.from))}/bin`;
      const add = async () => {
        const script = fileURLToPath(
          new URL('../../examples/redis-add-password.sh', import.meta.url),
        );
        const env = { OLD: old, NEW: next, PATH: `${bin}:/usr/bin:/bin` };
        expect(await cluster.run(script, site.addresses, { env })).toMatchObject({ code: 0 });
      };
      const start = async () => {
        const secret = { stringData: { password: next } };
        await cluster.kube.patch(path('secrets', cluster.namespace, 'db'), secret);
        await cluster.kubectl('rollout', 'restart', db.ref);
      };
      site.password = next;
      if (when !== 'before') {
        await start();
        for (const port of [6379, 26379]) {
          await eventually(() => ask(site, site.addresses[1]!, 'ping', port));
        }
      }
      await add();
      const outcome = await underLoad(site, database, async () => {
        if (when === 'before') await start();
        const run = await startedFor(db, worker);
        const ended = await run.reaches(
          ({ phase }) => phase === 'Succeeded' || phase === 'Stalled',
        );
        expect(ended).toMatchObject({ phase: 'Succeeded', recreated: 3 });
      });
      expect(outcome).toMatchObject({ lost: 0, elections: 1 });
      site.password = old;
      for (const host of site.addresses) {
        for (const port of [6379, 26379]) {
          await expect(ask(site, host, 'ping', port)).rejects.toThrow();
        }
      }
    },
  );
});
