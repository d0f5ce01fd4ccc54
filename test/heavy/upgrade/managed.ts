// Stories that begin on release 0.2.0, the first with guards, policies, Rollout objects and --local.
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import {
  KINDS,
  addPolicy,
  deployManaged,
  guardedAs,
  manifestOf,
  setImage,
  sortedImages,
  startedFor,
} from '../../sandbox/managed/managing.js';
import type { Story } from './stage.js';

const CANARY = { steps: [1, 'pause'], maxUnavailable: 1 };

const inPlace =
  (kind: (typeof KINDS)[number]): Story =>
  async ({ cluster, worker, upgrade }) => {
    await addPolicy(cluster, CANARY);
    const workload = await cluster.deploy(manifestOf(kind));
    await guardedAs(cluster, workload);
    await setImage(cluster, workload, 'app:2');
    const run = await startedFor(workload, worker);
    await run.reaches('Waiting');
    await upgrade();
    expect(await run.reaches('Waiting')).toMatchObject({ step: 2, updated: 1 });
    const advance = ['advance', workload.ref, '--via', 'kubernetes'];
    expect(await cluster.stayput(advance)).toMatchObject({ code: 0 });
    expect(await run.reaches('Succeeded')).toMatchObject({ inPlace: 3 });
    await workload.keptPromises({ managed: true });
  };

export const MANAGED: Record<string, Story> = {
  ...Object.fromEntries(KINDS.map((kind) => [`a ${kind}'s canary goes on`, inPlace(kind)])),

  'a surged canary keeps its step through scaling': async ({ cluster, worker, upgrade }) => {
    const web = await deployManaged(cluster, 'Deployment', { steps: [1, 'pause'] });
    await setImage(cluster, web, 'app:2');
    const run = await startedFor(web, worker);
    await run.reaches('Waiting');
    await upgrade();
    await run.reaches('Waiting');
    await web.scale(4);
    const atStep = ['app:1', 'app:1', 'app:1', 'app:2'];
    await vi.waitFor(async () => expect(await sortedImages(web)).toEqual(atStep), 60_000);
    await run.advance();
    expect(await run.reaches('Succeeded')).toMatchObject({ updated: 4 });
  },

  'the run in a --local folder goes on': async ({ cluster, release, upgrade }) => {
    const cache = await cluster.deploy(manifestOf('StatefulSet'));
    const state = join(cluster.sandbox.dir, `${cluster.namespace}-state`);
    const options = { env: { STAYPUT_STATE: state, STAYPUT_SINGLE_USER: 'true' } };
    const rollout = `rollout ${cache.ref} --image app=app:2 --steps 1,pause --until waiting --local`;
    const args = [join(release, 'cli/main.js'), ...rollout.split(' '), '-n', cluster.namespace];
    expect(await cluster.run(process.execPath, args, options)).toMatchObject({ code: 0 });
    await upgrade();
    const stayput = (...line: string[]) =>
      cluster.stayput([...line, cache.ref, '--local'], options);
    const waiting = { phase: 'Waiting', step: 2, updated: 1 };
    expect(JSON.parse((await stayput('status', '-o', 'json')).stdout)).toMatchObject(waiting);
    expect(await stayput('pause')).toMatchObject({ code: 0 });
    await cache.keptPromisesSoFar({ partition: 1 });
    const advanced = await stayput('advance');
    expect(advanced).toMatchObject({ code: 0 });
    expect(await cache.images()).toEqual(Array(3).fill('app:2'));
    await cache.keptPromises();
  },

  'a rollback stays held, and its revert ends the hold': async ({ cluster, worker, upgrade }) => {
    const cache = await deployManaged(cluster, 'StatefulSet', CANARY);
    await setImage(cluster, cache, 'app:2');
    const run = await startedFor(cache, worker);
    await run.reaches('Waiting');
    await run.abort();
    await run.reaches('RolledBack');
    await cache.mark();
    await upgrade();
    await setImage(cluster, cache, 'app:1');
    await (await startedFor(cache, worker)).reaches('Succeeded');
    expect(cache.restartedPods()).toEqual([]);
  },
};
