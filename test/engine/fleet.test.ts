import { randomUUID } from 'node:crypto';
import { describe, vi } from 'vitest';
import { fleetId } from '../../core/api/contract.js';
import type { FleetStatus, Status } from '../../core/api/status.js';
import { resetToStart } from '../harness/played-worker.js';
import { Run } from '../harness/run.js';
import { App, NEW, expect, noted, test, waitingAt } from './harness/index.js';
import { GOOD } from './harness/scripted-workload.js';
import type { EngineWorker } from './harness/worker.js';

const CANARY = { steps: [1, 'pause'] };
const NO_JOURNAL = { catchUp: async () => undefined } as never;
const PATIENCE_MS = 30_000;

const memberOf = ({ target }: App, options = {}) => ({
  spec: { target, change: { images: { app: NEW } }, ...options },
});
const phasesIn = (status: object) => (status as FleetStatus).members.map(({ phase }) => phase);
const withPhases =
  (...phases: string[]) =>
  (status: Status) =>
    phasesIn(status).join() === phases.join();
const twoApps = (worker: EngineWorker) => [new App(worker, 1), new App(worker, 1)] as const;

async function startFleet({ client, taskQueue, scripts }: EngineWorker, request: object) {
  const name = randomUUID();
  const workflowId = fleetId(taskQueue, name);
  const notifications: string[] = [];
  scripts.set(workflowId, { queueNotification: ({ event }) => void notifications.push(event) });
  await client.workflow.start('fleet', { workflowId, taskQueue, args: [{ name, ...request }] });
  const run = new Run(client.workflow.getHandle(workflowId), NO_JOURNAL);
  const reset = (options?: { resend: boolean }) => resetToStart(client, workflowId, options);
  return Object.assign(run, { reset, notifications });
}

describe.concurrent('a fleet', () => {
  test('stalls with its member, until advance', async ({ worker }) => {
    const [a, b] = twoApps(worker);
    a.set({ failure: { why: 'it crashes' } });
    const fleet = await startFleet(worker, {
      waves: [{ members: [memberOf(a)] }, { members: [memberOf(b)] }],
    });
    expect(phasesIn(await fleet.reaches('Stalled'))).toEqual(['Stalled', 'Pending']);
    a.set({ failure: undefined });
    await fleet.advance();
    expect(phasesIn(await fleet.reaches('Succeeded'))).toEqual(['Succeeded', 'Succeeded']);
  });

  test('that rolls back on failure never reads Stalled', async ({ worker }) => {
    const [a] = twoApps(worker);
    a.set({ failure: { why: 'it crashes' } });
    const fleet = await startFleet(worker, {
      waves: [{ members: [memberOf(a)] }],
      onFailure: 'Rollback',
    });
    await fleet.handle.signal('progress', { id: a.workflowId, status: { message: '' } });
    await fleet.handle.signal('advance', { step: { toString: 1 } });
    await fleet.reaches('RolledBack');
    const phases = (await fleet.memoStatuses()).map(({ phase }) => phase);
    expect([...new Set(phases)]).toEqual(['Progressing', 'RollingBack', 'RolledBack']);
  });

  test.for([
    ['cancel', 'RolledBack', GOOD],
    ['supersede', 'Superseded', NEW],
  ] as const)('passes %s on to its members', async ([signal, phase, image], { worker }) => {
    const [a, b] = twoApps(worker);
    const fleet = await startFleet(worker, {
      waves: [{ members: [memberOf(a), memberOf(b, CANARY)] }],
    });
    await fleet.reaches(withPhases('Succeeded', 'Waiting'));
    await fleet[signal]();
    expect(phasesIn(await fleet.reaches(phase))[1]).toBe(phase);
    expect(a.images).toEqual([image]);
  });

  test('tries a member whose lock is taken again on advance', async ({ worker, app }) => {
    const other = await app.rollout(CANARY, 'app:9');
    await other.reaches('Waiting');
    const fleet = await startFleet(worker, { waves: [{ members: [memberOf(app)] }] });
    expect((await fleet.reaches('Stalled')).message).toContain('Another workflow');
    await other.advance();
    await other.reaches('Succeeded');
    await fleet.advance();
    await fleet.reaches('Succeeded');
    expect(app.images).toEqual([NEW, NEW, NEW]);
  });

  test('goes on by itself after a timed wait between waves', async ({ worker }) => {
    const [a, b] = twoApps(worker);
    const waves = [{ members: [memberOf(a)], then: '1s' }, { members: [memberOf(b)] }];
    const fleet = await startFleet(worker, { waves });
    await fleet.reaches('Succeeded');
    expect(await fleet.memoStatuses()).toContainEqual(
      expect.objectContaining({ waitsUntil: expect.any(String) }),
    );
    expect(fleet.notifications).toEqual(['Started', 'Waiting', 'Succeeded']);
  });

  test("lists its members' latest counts in its memo, and fails an Update that it ignores", async ({
    worker,
    app,
  }) => {
    app.set({ slow: true });
    const fleet = await startFleet(worker, { waves: [{ members: [memberOf(app)] }] });
    await vi.waitUntil(
      async () => (await fleet.memo()).members?.[0]?.message.includes('app-0 to be ready'),
      PATIENCE_MS,
    );
    await expect(fleet.handle.executeUpdate('advance')).rejects.toMatchObject({
      cause: { message: 'advance ignored: members are moving' },
    });
    await fleet.abort();
    app.set({ slow: false });
    await fleet.reaches('RolledBack');
  });

  test('keeps its wave and can undo its members after it has continued as new', async ({
    worker,
  }) => {
    const [a, b] = twoApps(worker);
    const waves = [{ members: [memberOf(a)], then: 'pause' }, { members: [memberOf(b)] }];
    const fleet = await startFleet(worker, { waves });
    await fleet.reaches('Waiting');
    await fleet.outgrowHistory();
    await fleet.reaches(noted('resume ignored'));
    await fleet.reset();
    await fleet.abort();
    expect(phasesIn(await fleet.reaches('RolledBack'))).toEqual(['RolledBack', 'Pending']);
    expect([a.restarts, b.restarts]).toEqual([[`app-0 ${NEW}`, `app-0 ${GOOD}`], []]);
  });
});

describe.concurrent.for([
  ['by a worker', false],
  ['by hand', true],
] as const)('a fleet that is reset %s', ([, resend]) => {
  test('finds its open members again, and counts no advance twice', async ({ worker }) => {
    const [a, b] = twoApps(worker);
    const steps = [1, 'pause', 'pause'];
    const waves = [
      { members: [memberOf(a)], then: 'pause' },
      { members: [memberOf(b, { steps })] },
    ];
    const fleet = await startFleet(worker, { waves });
    await fleet.reaches('Waiting');
    await fleet.advance();
    await fleet.reaches(withPhases('Succeeded', 'Waiting'));
    await fleet.reset({ resend });
    expect(await fleet.reaches(withPhases('Succeeded', 'Waiting'))).toMatchObject({ step: 2 });
    await fleet.advance();
    await b.run.reaches(waitingAt(3));
    // The member is reset too, and so is the fleet for a second time.
    await Promise.all([b.reset(), fleet.reset({ resend })]);
    await b.run.reaches(waitingAt(3));
    await fleet.reaches(withPhases('Succeeded', 'Waiting'));
    await fleet.advance();
    expect(await fleet.reaches('Succeeded')).toMatchObject({ total: 2, updated: 2 });
    expect([a.restarts, b.restarts]).toEqual([[`app-0 ${NEW}`], [`app-0 ${NEW}`]]);
    expect(fleet.notifications).toEqual(['Started', 'Waiting', 'Succeeded']);
  });

  test('stays paused, keeps the end of its wait, and can undo an earlier wave', async ({
    worker,
  }) => {
    const [a, b] = twoApps(worker);
    const waves = [{ members: [memberOf(a)], then: '1h' }, { members: [memberOf(b)] }];
    const fleet = await startFleet(worker, { waves });
    const { waitsUntil } = await fleet.reaches('Waiting');
    await fleet.pause();
    await fleet.reset({ resend });
    await fleet.reaches('Paused');
    await fleet.resume();
    expect(await fleet.reaches('Waiting')).toMatchObject({ waitsUntil });
    await fleet.abort();
    expect(phasesIn(await fleet.reaches('RolledBack'))).toEqual(['RolledBack', 'Pending']);
    expect([a.images, b.restarts]).toEqual([[GOOD], []]);
  });
});

test.concurrent(
  'a fleet that was reset learns that a member was terminated',
  async ({ worker, app }) => {
    const fleet = await startFleet(worker, { waves: [{ members: [memberOf(app, CANARY)] }] });
    await fleet.reaches('Waiting');
    await fleet.reset();
    await app.run.terminate();
    expect((await fleet.reaches('Stalled')).message).toContain('Its rollout ended early');
    await fleet.abort();
    await fleet.reaches('RolledBack');
  },
);
