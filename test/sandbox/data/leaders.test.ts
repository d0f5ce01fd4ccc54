import { describe } from 'vitest';
import { FIRST_ADDRESS } from '../../../sandbox/nodes/programs/host.js';
import { deployment, expect, statefulSet, test } from '../../harness/index.js';
import { annotated, deployManaged, guardedAs, setImage, startedFor } from '../managed/managing.js';
import { membersOf } from './members.js';

const NEW = { images: { app: 'cache:2' } };

describe.concurrent('a leader', () => {
  test('goes last, after a pause and one hand-over, as plan shows', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const { options, hook, calls } = await membersOf(cluster, cache, 'cache-2');
    const hooks = {
      beforeRollout: [hook('/backup', { runOn: 'Leader' })],
      afterRollout: [hook('/done', { runOn: 'Leader' })],
    };
    const spec = {
      leader: { ...options, pauseBefore: true },
      hooks,
      maxUnavailable: 2,
      steps: [1, '1ms'],
    };
    const args = ['plan', cache.ref, '--image=app=cache:2', '--spec=-', '--worker-timeout=60s'];
    const { stdout } = await cluster.stayput(args, { stdin: JSON.stringify(spec) });
    expect(stdout).toContain('Leaders now: cache-2.');
    expect(stdout).toMatch(/Order: cache-1, cache-0(,| and) cache-2/);
    expect(calls).toEqual([]);

    const run = await cache.rollout(NEW, spec);
    expect(await run.reaches(({ phase, step }) => phase === 'Waiting' && step === 3)).toMatchObject(
      {
        updated: 2,
        accepts: ['advance', 'abort'],
      },
    );
    expect(calls).toEqual(['cache-2 /backup']);
    await run.advance();
    await run.reaches('Succeeded');
    expect(calls).toEqual(['cache-2 /backup', 'cache-2 /step-down', 'cache-1 /done']);
    expect(cache.restartedPods()).toEqual(['cache-1', 'cache-0', 'cache-2']);
    await cache.keptPromises({ maxUnavailable: 1 });
  });

  // The first answer is for planning, the second for the write, and the third is the last word.
  test.for([1, 2])(
    'that is elected just after its answer %i is not restarted',
    async (nth, { cluster }) => {
      const cache = await cluster.deploy(statefulSet());
      const system = await membersOf(cluster, cache, 'cache-0');
      const asked: string[] = [];
      system.onProbe = (pod) => asked.push(pod) === nth * 3 && (system.leaders = ['cache-2']);
      await (await cache.rollout(NEW, { leader: system.options })).reaches('Succeeded');
      expect(cache.restartedPods()).toEqual(['cache-1', 'cache-0', 'cache-2']);
      expect(system.calls).toEqual(['cache-2 /step-down']);
    },
  );

  test('must be there, and alone, and the precondition must hold', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const system = await membersOf(cluster, cache, 'cache-0');
    const hooks = { precondition: [system.hook('/quorum')] };
    const says = (text: string) => run.reaches(({ message }) => message.includes(text));
    system.leaders = [];
    const run = await cache.rollout(NEW, { leader: system.options, hooks });
    await says('no pod says that it leads');
    system.leaders = ['cache-0', 'cache-1'];
    await says('each say');
    Object.assign(system, { leaders: ['cache-0'], hasQuorum: false });
    await says('the precondition for cache-2 to go down: GET /quorum: 503');
    expect(cache.restartedPods()).toEqual([]);
    system.hasQuorum = true;
    await run.reaches('Succeeded');
  });

  test('of a managed workload is recreated last', async ({ cluster }) => {
    const annotations = { [FIRST_ADDRESS]: '127.250.250.1' };
    const spec = { updateStrategy: { type: 'RollingUpdate' } };
    const [worker, cache] = await Promise.all([
      cluster.startWorker(),
      cluster.deploy(statefulSet({ annotations, spec })),
    ]);
    const { options: leader, hook, calls } = await membersOf(cluster, cache, 'cache-2');
    const rollout = { leader, hooks: { precondition: [hook('/quorum')] }, steps: [1, 'pause'] };
    await cache.patch(annotated(rollout));
    await guardedAs(cluster, cache);
    await cluster.kubectl('set', 'env', cache.ref, 'MODE=new');
    const run = await startedFor(cache, worker);
    await run.reaches('Waiting');
    await run.advance();
    expect(await run.reaches('Succeeded')).toMatchObject({ recreated: 3 });
    expect(cache.restartedPods()).toEqual(['cache-1', 'cache-0', 'cache-2']);
    expect(calls).toEqual(['cache-2 /step-down']);
    await cache.keptPromises({ managed: true });
  });

  test('hands over before it is replaced', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const system = await membersOf(cluster, cache, 'cache-2');
    const leader = {
      ...system.options,
      handOver: [system.hook('/take-over', { runOn: 'Successor' })],
    };
    const run = await cache.start('replace', { pods: ['cache-2'], leader });
    await run.reaches(({ message }) => message.includes('cache-2 to stop leading'));
    expect([system.calls.length, cache.restartedPods()]).toEqual([1, []]);
    system.leaders = [system.calls[0]!.split(' ')[0]!];
    expect(await run.reaches('Succeeded')).toMatchObject({ recreated: 1 });
  });

  test('is refused for a Deployment', async ({ cluster }) => {
    const web = await cluster.deploy(deployment({ replicas: 1 }));
    const { message } = await (await web.rollout(NEW, { recipe: 'etcd' })).reaches('Refused');
    expect(message).toContain('is for a StatefulSet');
  });
});

describe.concurrent('afterRollout', () => {
  test.for([
    ['abort', 'RolledBack'],
    ['supersede', 'Superseded'],
  ] as const)('runs after %s, and its failure is told', async ([signal, phase], { cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const { hook, calls } = await membersOf(cluster, cache, 'cache-0');
    const hooks = {
      beforeRollout: [hook('/off')],
      afterRollout: [hook('/on'), hook('/fail', { retries: 0 })],
    };
    const run = await cache.rollout(NEW, { steps: [1, 'pause'], hooks });
    await run.reaches('Waiting');
    await run[signal]();
    expect((await run.reaches(phase)).message).toContain(
      'It failed its afterRollout hook GET /fail: 503',
    );
    expect(calls.map((call) => call.split(' ')[1])).toEqual(['/off', '/on', '/fail']);
  });
});

describe.concurrent('rollback: Never', () => {
  const NEVER = 'rollback is Never';

  test('makes a failure, an abort and a cancellation stall, and refuses undo', async ({
    cluster,
  }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const options = { rollback: 'Never', onFailure: 'Rollback' } as const;
    const bad = await cache.rollout({ images: { app: 'cache:2-crash' } }, options);
    expect(await bad.reaches('Stalled')).toMatchObject({
      accepts: ['advance'],
      message: expect.stringContaining(NEVER),
    });
    await bad.supersede();
    await bad.reaches('Superseded');
    const undo = await cache.rollout({ images: { app: 'cache:1' } }, options);
    expect((await undo.reaches('Refused')).message).toContain(NEVER);

    const fix = await cache.rollout(NEW, { ...options, steps: [1, 'pause'] });
    for (const stop of ['abort', 'cancel'] as const) {
      await fix.reaches('Waiting');
      await fix[stop]();
      expect((await fix.reaches('Stalled')).message).toContain(NEVER);
      expect(await cache.images()).toEqual(['cache:1', 'cache:2']);
      await fix.advance();
    }
    await fix.reaches('Waiting');
    await fix.advance();
    await fix.reaches('Succeeded');
  });

  test('stalls a managed workload whose template is reverted', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const cache = await deployManaged(cluster, 'StatefulSet', {
      rollback: 'Never',
      steps: [1, 'pause'],
    });
    await setImage(cluster, cache, 'app:2');
    await (await startedFor(cache, worker)).reaches('Waiting');
    await cluster.kubectl('rollout', 'undo', cache.ref);
    const { message } = await (await startedFor(cache, worker)).reaches('Stalled');
    expect(message).toContain(`cache-2 would go back to an earlier template, and ${NEVER}`);
    expect(await cache.images()).toEqual(['app:1', 'app:1', 'app:2']);
  });
});

describe.concurrent('noDowngradeBelow', () => {
  const noDowngradeBelow = { app: ['2'] };
  const WHY = 'would go from app:2 down to app:1, and nothing below 2 can read its data';

  test('refuses a downgrade, and lets an unfinished rollout go back', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2, image: 'app:1' }));
    const to = (image: string, more = {}) =>
      cache.rollout({ images: { app: image } }, { noDowngradeBelow, ...more });
    const tried = await to('app:2', { steps: [1, 'pause'] });
    await tried.reaches('Waiting');
    await tried.abort();
    await tried.reaches('RolledBack');
    await (await to('app:2')).reaches('Succeeded');
    expect((await (await to('app:1')).reaches('Refused')).message).toContain(WHY);
    expect(await cache.images()).toEqual(['app:2', 'app:2']);
  });

  test('stalls a rollback once every pod serves on the new version', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2, image: 'app:1' }));
    const run = await cache.rollout(
      { images: { app: 'app:2' } },
      { noDowngradeBelow, steps: [2, 'pause'] },
    );
    await run.reaches('Waiting');
    await run.abort();
    const ending = await run.reaches(({ phase }) => phase === 'Stalled' || phase === 'RolledBack');
    expect(ending.message).toContain(WHY);
    expect(await cache.images()).toEqual(['app:2', 'app:2']);
  });

  test('stalls a managed workload before its first pod, and a lost pod keeps its version', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const cache = await deployManaged(
      cluster,
      'StatefulSet',
      { noDowngradeBelow },
      { image: 'app:2' },
    );
    await setImage(cluster, cache, 'app:1');
    expect((await (await startedFor(cache, worker)).reaches('Stalled')).message).toContain(WHY);
    const pods = await cluster.watch('pods');
    const uid = await cache.excuse('cache-0');
    await cache.deletePod('cache-0');
    await cluster.until(() => !pods.items.has(uid) && pods.items.size === 3);
    expect(await cache.images()).toEqual(['app:2', 'app:2', 'app:2']);
  });
});
