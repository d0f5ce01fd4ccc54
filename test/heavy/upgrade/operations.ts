// The other long workflows, and the released command and library.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'vitest';
import type * as Library from '../../../client/index.js';
import { fleetId } from '../../../core/api/contract.js';
import { scale } from '../../sandbox/data/changes.js';
import { statefulSet } from '../../harness/index.js';
import { failNewStatefulSets } from './failing-webhook.js';
import { expectUpdatedOnce, image, small } from './rollouts.js';
import type { Stage, Story } from './side-by-side.js';

export const OPERATIONS: Record<string, Story> = {
  async 'a replace with fresh volumes, between its two pods'({ cluster, worker, upgrade }) {
    await cluster.grant('deleteClaims');
    const app = await cluster.deploy(statefulSet({ ...small, claims: ['data'] }));
    const before = await app.claims();
    const deleteClaims = before.map(({ name }) => name);
    const ready = await cluster.nodes.hold('ready', 'app:1');
    const request = { pods: ['app-0', 'app-1'], volumes: 'fresh', deleteClaims };
    const run = await app.start('replace', request, { worker });
    const [first] = await ready.reached();
    const isFirst = ({ name }: { name: string }) => name === `data-${first}`;
    const made = (await app.claims()).find(isFirst);
    await upgrade();
    await ready.release();
    await run.reaches('Succeeded');
    await app.keptPromises({ deletedClaims: deleteClaims });
    expect(app.disruptions()).toEqual({ 'app-0': 1, 'app-1': 1 });
    const after = await app.claims();
    expect(after.find(isFirst)?.uid).toBe(made?.uid);
    expect(after.map(({ uid }, index) => uid === before[index]?.uid)).toEqual([false, false]);
  },

  async 'a StatefulSet object that is deleted and not yet replaced'({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(statefulSet({ ...small, claims: ['data'] }));
    const before = await Promise.all([app.identities(), app.claims()]);
    const webhook = await failNewStatefulSets(cluster);
    const patch = { spec: { podManagementPolicy: 'Parallel' } };
    const run = await app.rollout({ patch }, {}, { worker });
    await webhook.hasFailed();
    await upgrade();
    webhook.repair();
    await run.reaches('Succeeded');
    expect(await app.get()).toMatchObject(patch);
    expect(await Promise.all([app.identities(), app.claims()])).toEqual(before);
    await app.keptPromises({ disruptions: 0 });
  },

  async 'a scale that waits for its batch'({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(statefulSet({ ...small, replicas: 1 }));
    const ready = await cluster.nodes.hold('ready', 'app:1');
    const run = await scale(cluster, app, { replicas: 3 }, { worker });
    await ready.reached();
    await upgrade();
    await ready.release();
    expect(await run.reaches('Succeeded')).toMatchObject({ total: 3, updated: 3 });
    expect(await app.pods()).toHaveLength(3);
    expect(app.restartedPods()).toEqual([]);
  },

  async 'a fleet in its first wave'({ cluster, worker, upgrade }) {
    const apps = await Promise.all(
      ['first', 'second'].map((name) => cluster.deploy(statefulSet({ name, replicas: 1 }))),
    );
    const pull = await cluster.nodes.hold('pull', 'app:2');
    const waves = apps.map(({ target }) => ({
      members: [{ spec: { target, change: image('app:2') } }],
    }));
    const [name, { taskQueue }] = [cluster.namespace, worker];
    const run = await cluster.start('fleet', fleetId(taskQueue, name), { name, waves }, taskQueue);
    await pull.reached();
    await upgrade();
    await pull.release();
    expect(await run.reaches('Succeeded')).toMatchObject({ total: 2, updated: 2 });
    for (const app of apps) await expectUpdatedOnce(app);
  },
};

/** A busy machine must not pass for a dead worker. */
const WORKER_TIMEOUT_MS = 60_000;

/** Runs the released command, and resolves with what it prints once it has exited with 0. */
async function releasedCommand({ cluster, worker, release }: Stage, line: string) {
  const flags = ['-n', cluster.namespace, '--task-queue', worker.taskQueue];
  const { code, stdout, stderr } = await cluster.run(
    process.execPath,
    [join(release, 'cli/main.js'), ...line.split(' '), ...flags],
    { env: { STAYPUT_WORKER_TIMEOUT: `${WORKER_TIMEOUT_MS}ms` } },
  );
  expect(code, `stayput ${line}\n${stderr}${stdout}`).toBe(0);
  return stdout + stderr;
}

export const CLIENTS: Record<string, Story> = {
  async 'the released command drives this worker'(stage) {
    const app = await stage.cluster.deploy(statefulSet(small));
    const stayput = (line: string) => releasedCommand(stage, line);
    await stage.upgrade();
    const change = 'sts/app --image app=app:2 --steps 1,pause';
    expect(await stayput(`plan ${change}`)).toMatch(/app-1 +n\d +in place/);
    expect(await stayput(`rollout ${change} --until waiting`)).toContain('Waiting');
    await stayput('advance sts/app');
    expect(await stayput('wait sts/app')).toContain('Succeeded');
    await expectUpdatedOnce(app);
    expect(await stayput('history sts/app')).toMatch(/2 \(current\) .*app=app:2/);
  },

  async 'the released library drives this worker'({ cluster, worker, upgrade, release }) {
    const app = await cluster.deploy(statefulSet({ ...small, claims: ['data'] }));
    const { target } = app;
    const entry = pathToFileURL(join(release, 'client/index.js')).href;
    const { Stayput } = (await import(entry)) as typeof Library;
    const { taskQueue } = worker;
    const stayput = new Stayput(cluster.temporal, {
      taskQueue,
      workerTimeoutMs: WORKER_TIMEOUT_MS,
    });
    const spec = { target, change: image('app:2'), steps: [1, 'pause'] };
    const first = await stayput.start(spec);
    await stayput.follow(first, { until: 'waiting' });
    await upgrade();

    const again = await stayput.start(spec);
    expect(again).toMatchObject({ attached: true, phase: 'Waiting' });
    await stayput.signal(target, 'advance', { step: again.step });
    expect(await stayput.follow(again)).toMatchObject({ phase: 'Succeeded', inPlace: 2 });
    await expectUpdatedOnce(app);
    expect(await stayput.inspect(target)).toMatchObject({ held: false, upToDate: true });

    await cluster.grant('deleteClaims');
    const fresh = { target, pods: ['app-1'], volumes: 'fresh' as const };
    const deleteClaims = ['data-app-1'];
    await expect(stayput.replace(fresh)).rejects.toMatchObject({ unconfirmedClaims: deleteClaims });
    const replaced = await stayput.follow(await stayput.replace({ ...fresh, deleteClaims }));
    expect(replaced).toMatchObject({ phase: 'Succeeded', recreated: 1 });
    const scaled = await stayput.follow(await stayput.scale({ target, replicas: 3 }));
    expect(scaled).toMatchObject({ phase: 'Succeeded', total: 3 });
  },
};
