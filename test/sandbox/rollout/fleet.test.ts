import { inject } from 'vitest';
import type { FleetInput } from '../../../core/api/requests.js';
import type { SpecInput } from '../../../core/api/spec.js';
import type { FleetStatus } from '../../../core/api/status.js';
import { type Sandbox, startSandbox } from '../../../sandbox/index.js';
import { Cluster } from '../../harness/cluster.js';
import {
  type Workload,
  deployment,
  expect,
  statefulSet,
  test as base,
} from '../../harness/index.js';
import { Run } from '../../harness/run.js';

const WEST = 'west';

const test = base.extend<{ second: Sandbox; west: Cluster }>({
  second: [
    // eslint-disable-next-line no-empty-pattern -- Vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      const temporal = inject('sandbox').temporalAddress;
      const taskQueue = `${WEST}-${process.pid}`;
      const sandbox = await startSandbox({ temporal, taskQueue, nodes: 1, worker: ['--no-watch'] });
      await use(sandbox);
      await sandbox.stop();
    },
    { scope: 'file' },
  ],
  west: async ({ second }, use) => {
    const west = await Cluster.open({ ...second, restartUrl: '' });
    await use(west);
    await west.close();
  },
});

async function memberIn(
  cluster: Cluster,
  name: string,
  image = `${name}:2`,
  options: Partial<SpecInput> = {},
) {
  const workload = await cluster.deploy(statefulSet({ name, replicas: 1 }));
  return { workload, member: memberOf(cluster, workload, image, options) };
}

function memberOf(cluster: Cluster, { target }: Workload, app: string, options = {}) {
  const spec = { target, change: { images: { app } }, ...options };
  return { taskQueue: cluster.sandbox.taskQueue, spec };
}

function startFleet(cluster: Cluster, request: Omit<FleetInput, 'name'>): Promise<Run> {
  const name = cluster.namespace;
  return cluster.start('fleet', `${cluster.sandbox.taskQueue}/fleet/${name}`, { name, ...request });
}

const phasesIn = (status: object) => (status as FleetStatus).members.map(({ phase }) => phase);

test.concurrent(
  'waves cross two clusters in order, within the limit',
  async ({ cluster, west }) => {
    const [a, b, c] = await Promise.all([
      memberIn(cluster, 'a'),
      memberIn(west, 'b'),
      memberIn(cluster, 'c'),
    ]);
    const pull = await west.nodes.hold('pull', 'b:2');
    const waves = [
      { members: [a.member], then: 'pause' },
      { members: [b.member, c.member], maxConcurrent: 1 },
    ];
    const request = JSON.stringify({ name: cluster.namespace, waves });
    const command = cluster.stayput(['fleet', '-f', '-'], { stdin: request, namespace: false });
    await command.prints('waiting for advance');
    const handle = cluster.temporal.workflow.getHandle(
      `${cluster.sandbox.taskQueue}/fleet/${cluster.namespace}`,
    );
    const fleet = new Run(handle, cluster.journal);
    expect(await fleet.memo()).toMatchObject({
      status: { phase: 'Waiting', step: 1, total: 3, updated: 1 },
    });
    await fleet.advance({ step: 1 });
    await fleet.advance({ step: 1 });
    await pull.reached();
    await fleet.pause();
    const paused = await fleet.reaches('Paused');
    expect(paused.notes).toEqual([expect.stringContaining('advance ignored')]);
    expect(phasesIn(paused)[2]).toBe('Pending');
    await pull.release();
    await b.workload.ready();
    expect(await c.workload.images()).toEqual(['c:1']);
    await fleet.resume();
    expect(await fleet.reaches('Succeeded')).toMatchObject({ total: 3, inPlace: 3 });
    expect(await command).toMatchObject({ code: 0 });
    for (const { workload } of [a, b, c]) await workload.keptPromises();
  },
);

test.concurrent(
  'one member that would be refused keeps all from being touched',
  async ({ cluster, west }) => {
    const [a, b] = await Promise.all([memberIn(cluster, 'a'), memberIn(west, 'b')]);
    const spec = { ...b.member.spec, change: { images: { typo: 'b:2' } } };
    const waves = [{ members: [a.member] }, { members: [{ ...b.member, spec }] }];
    const status = await (await startFleet(cluster, { waves })).reaches('Refused');
    expect(status).toMatchObject({ step: 0, message: expect.stringContaining('typo') });
    expect(phasesIn(status)).toEqual(['Pending', 'Refused']);
    expect((await a.workload.get()).metadata.generation).toBe(1);

    const twice = await startFleet(cluster, { waves: [{ members: [a.member, a.member] }] });
    expect((await twice.reaches('Refused')).message).toContain('twice');
  },
);

test.concurrent(
  'a failure stops later waves and rolls back earlier ones',
  async ({ cluster, west }) => {
    const [web, b, c] = await Promise.all([
      cluster.deploy(deployment({ replicas: 1 })),
      memberIn(west, 'b', 'b:2-crash', { timeout: '3s' }),
      memberIn(cluster, 'c'),
    ]);
    const first = memberOf(cluster, web, 'web:2', { maxUnavailable: 1 });
    const waves = [
      { members: [first], then: '1s' },
      { members: [b.member] },
      { members: [c.member] },
    ];
    const fleet = await startFleet(cluster, { waves, onFailure: 'Rollback' });
    const status = await fleet.reaches('RolledBack');
    expect(status.message).toContain('b-0');
    expect(phasesIn(status)).toEqual(['RolledBack', 'RolledBack', 'Pending']);
    expect([await web.images(), await b.workload.images()]).toEqual([['web:1'], ['b:1']]);
    expect(c.workload.restartedPods()).toEqual([]);
    for (const workload of [web, b.workload]) await workload.keptPromises({ disruptions: 2 });
  },
);
