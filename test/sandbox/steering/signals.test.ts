import { readFile } from 'node:fs/promises';
import { describe } from 'vitest';
import { fleetId } from '../../../core/api/contract.js';
import { KEYS } from '../../../core/api/keys.js';
import { DAYS } from '../../../core/api/windows.js';
import { type Run, daemonSet, deployment, expect, statefulSet, test } from '../../harness/index.js';
import { shows } from './objects.js';

const NEW = { images: { app: 'app:2' } };
const update = (run: Run, name: string, payload?: unknown) =>
  run.handle.executeUpdate(name, { args: [payload] });

describe.concurrent('an Update', () => {
  test('steers a fleet', async ({ cluster }) => {
    const members = await Promise.all(
      ['a', 'b'].map((name) => cluster.deploy(statefulSet({ name, replicas: 1 }))),
    );
    const waves = members.map(({ target }, index) => ({
      members: [{ spec: { target, change: NEW } }],
      then: index === 0 ? 'pause' : undefined,
    }));
    const name = cluster.namespace;
    const run = await cluster.start('fleet', fleetId(cluster.sandbox.taskQueue, name), {
      name,
      waves,
    });
    await run.reaches('Waiting');
    await expect(update(run, 'resume')).rejects.toMatchObject({ cause: { type: 'Ignored' } });
    expect(await update(run, 'advance', { by: 'alice' })).toMatchObject({ counted: true });
    expect((await run.reaches('Succeeded')).signals?.at(-1)).toMatchObject({ by: 'alice' });
    const received = (await run.history()).events!.flatMap(
      (event) => event.workflowExecutionSignaledEventAttributes?.signalName ?? [],
    );
    expect(received).not.toContain('progress');
    expect(received).toContainEqual(expect.stringMatching(/^progress: sts\/a .* 1\/1$/));
  });
});

test.concurrent("a fleet ignores a member's progress that arrives late", async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const waves = [{ members: [{ spec: { target: cache.target, change: NEW, steps: ['pause'] } }] }];
  const name = cluster.namespace;
  const run = await cluster.start('fleet', fleetId(cluster.sandbox.taskQueue, name), {
    name,
    waves,
  });
  await run.reaches('Waiting');
  const status = { ...(await cache.attach().status()), phase: 'Progressing' };
  await run.handle.signal('progress', { id: cache.workflowId(), status, sequence: 1 });
  expect(await run.status()).toMatchObject({ phase: 'Waiting' });
});

describe.concurrent('the command', () => {
  test("gives Temporal the user's name, and adds nothing to its list", async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const as = (user: string, ...args: string[]) =>
      cluster.stayput([...args, '--worker-timeout=60s'], { env: { STAYPUT_USER: user } });
    await as(
      'alice',
      'rollout',
      'sts/cache',
      '--image=app=app:2',
      '--steps=1,pause',
      '--until=waiting',
    );
    await as('bob', 'advance', 'sts/cache', '--reason', 'fine\u001b[2J');
    await as('bob', 'wait', 'sts/cache');
    const { stdout } = await as('carol', 'history', 'sts/cache');
    expect(stdout).toMatch(/Succeeded +2\/2 +\w+ +alice /);
    expect(stdout).toMatch(/advance +[-\d :]+UTC +bob \(claimed\) +yes +fine/);
    expect(stdout).not.toContain('\u001b');
    const [started] = (await cache.attach().history()).events!;
    expect(started?.workflowExecutionStartedEventAttributes?.identity).toMatch(/^alice@/);
    const listed = await cluster.workflows(`WorkflowId STARTS_WITH '${cache.workflowId()}'`);
    expect(listed.map(({ type }) => type?.name)).toEqual(['rollout']);
    const filter = `StayputWorkload = '${cluster.namespace}/statefulset/cache' AND StayputPhase = 'Succeeded' AND StayputNamespace = '${cluster.namespace}'`;
    expect(await cluster.workflows(filter)).toHaveLength(1);
  });
});

test.concurrent("the manual's kubectl commands send a signal that counts", async ({ cluster }) => {
  const manual = await readFile(new URL('../../../docs/steering.md', import.meta.url), 'utf8');
  const blockWith = (start: string) =>
    manual
      .split('```sh\n')
      .find((each) => each.startsWith(start))!
      .split('```')[0];
  const inNamespace = `kubectl() { command kubectl -n ${cluster.namespace} "$@"; }`;
  const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
  const run = await cache.rollout(NEW, { steps: [1, 'pause'] });
  await shows(cluster, cache, 'Waiting');
  const script = [inNamespace, blockWith('me='), blockWith('generation=')].join('\n');
  expect(await cluster.run('sh', ['-ec', script])).toMatchObject({ code: 0 });
  const { signals } = await run.reaches('Succeeded');
  expect(signals).toMatchObject([
    { by: 'admin', verified: true, reason: 'looks fine', counted: true },
  ]);
});

describe.concurrent('the history', () => {
  const gated = { name: 'gated', podSpec: { readinessGates: [{ conditionType: KEYS.gate }] } };
  const recreatedInRows = async (run: Run) => {
    const events = (await run.history()).events!;
    return events.flatMap(({ activityTaskCompletedEventAttributes: done }) => {
      const { activityType, input } =
        events[Number(done?.scheduledEventId ?? 0) - 1]?.activityTaskScheduledEventAttributes ?? {};
      if (activityType?.name !== 'recreate') return [];
      const actions = JSON.parse(Buffer.from(input!.payloads![1]!.data!).toString());
      return actions.filter(({ method }) => method).map(({ pod }) => pod);
    });
  };

  test('has no completed recreate for an eviction that was turned down', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const run = await cache.rollout(NEW, { strategy: 'Recreate', steps: [1, 'pause'] });
    await run.reaches('Waiting');
    for (const name of ['a', 'b']) {
      await cluster.kubectl('create', 'pdb', name, '--selector=app=cache', '--max-unavailable=1');
      await cluster.kubectl('wait', `pdb/${name}`, '--for=jsonpath={.status.disruptionsAllowed}=1');
    }
    await run.advance();
    await run.reaches('Stalled');
    expect(await recreatedInRows(run)).toEqual(['cache-1']);
    expect(JSON.stringify(await run.history())).toMatch(/Not done: .*more than one/);
  });

  test.for([
    statefulSet({ replicas: 4 }),
    statefulSet(gated),
    daemonSet(),
    deployment({ replicas: 4 }),
  ])(
    'of the $kind $metadata.name has one completed recreate for each pod',
    async (manifest, { cluster }) => {
      const workload = await cluster.deploy(manifest);
      const run = await workload.rollout(NEW, {
        strategy: 'Recreate',
        maxUnavailable: 1,
        drain: '0s',
      });
      const { recreated } = await run.reaches('Succeeded');
      expect(await recreatedInRows(run)).toHaveLength(recreated);
    },
  );
});

describe.concurrent('windows', () => {
  const clock = (at: number) => new Date(at).toISOString().slice(11, 16);

  test('keep a rollout waiting until one opens', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const opens = Math.ceil((Date.now() + 15_000) / 60_000) * 60_000;
    const windows = [{ from: clock(opens), to: clock(opens + 3_600_000) }];
    const run = await cache.rollout(NEW, { windows });
    const waiting = await run.reaches('Waiting');
    expect(waiting).toMatchObject({ updated: 0, waitsUntil: new Date(opens).toISOString() });
    expect(waiting.message).toContain(`${clock(opens)} UTC`);
    await run.reaches('Succeeded');
    const patches = (await cache.pods()).map(
      ({ status }) => status!.containerStatuses![0]!.state!.running!.startedAt!,
    );
    expect(Math.min(...patches.map(Date.parse))).toBeGreaterThanOrEqual(opens);
  });

  test('cannot be passed with advance, and do not hold back a rollback', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const first = await cache.rollout(NEW, { steps: [1, 'pause'] });
    await first.reaches('Waiting');
    await first.supersede();
    await first.reaches('Superseded');
    const windows = [
      { days: [DAYS[(new Date().getUTCDay() + 2) % 7]!], from: '02:00', to: '05:00' },
    ];
    const run = await cache.rollout(undefined, { windows });
    await run.reaches('Waiting');
    await expect(update(run, 'advance')).rejects.toMatchObject({
      cause: { message: expect.stringMatching(/it is waiting for .*window/) },
    });
    await run.abort();
    await run.reaches('RolledBack');
    expect(await cache.images()).toEqual(['cache:1', 'cache:1', 'cache:1']);
  });
});
