import { describe, expect, test } from 'vitest';
import { earlierFleetIn } from '../../../activities/fleet/earlier-fleet.js';
import { type Phase, blankStatus } from '../../../core/api/status.js';
import type { Child, RunEvent } from '../../../core/progress/run-history.js';
import { call, memo, reset, run, signal, status } from './histories.js';

const targetOf = (name: string) => ({ kind: 'StatefulSet', namespace: 'default', name });

function accepted(then = 'pause', onFailure = 'Pause'): RunEvent[] {
  const members = ['a', 'b'].map((id, index) => ({
    id,
    wave: index + 1,
    taskQueue: 'q',
    spec: { target: targetOf(id) },
  }));
  const plans = members.map(({ id, spec }) =>
    child(`${id}/plan`, {
      type: 'plan',
      hasEnded: true,
      result: { ...spec, message: 'planned', pods: [{}, {}] },
    }),
  );
  const fleet = { onFailure, members, waves: [{ then }, {}] };
  return [status('Progressing', 0), call('checkFleet', [], fleet), ...plans];
}

function child(workflowId: string, rest: Partial<Child>): Child {
  return { kind: 'child', type: 'rollout', workflowId, taskQueue: 'q', args: [], ...rest };
}

const ended = (id: string, phase: Phase) =>
  child(id, {
    runId: 'closed',
    hasEnded: true,
    result: { ...blankStatus(phase, 'ended'), previousRevision: 4 },
  });
const checkpoint = (wave: number, rest = {}) =>
  memo({ fleetCheckpoint: { wave, paused: false, ...rest } });
const savedAfter = async (events: RunEvent[]) =>
  (await earlierFleetIn([reset(), run(events)]))?.saved;

describe('a fleet that was reset', () => {
  test('begins again, with every signal, if it was still planning', async () => {
    const earlier = await earlierFleetIn([reset(), run([signal('pause'), ...accepted()])]);
    expect(earlier).toMatchObject({ saved: undefined, unhandled: [{ name: 'pause' }] });
  });

  test.for<[string, RunEvent[], object]>([
    ['has yet to start', [], { status: { phase: 'Pending', total: 2, message: 'planned' } }],
    ['has succeeded', [ended('a', 'Succeeded')], { status: { phase: 'Succeeded' }, undoTo: 4 }],
    ['has failed', [ended('a', 'RolledBack')], { failed: true }],
    [
      'was terminated',
      [child('a', { hasEnded: true })],
      { failed: true, status: { phase: 'Stalled' } },
    ],
    [
      'is to be tried again',
      [ended('a', 'RolledBack'), checkpoint(1, { retried: ['a'] })],
      { failed: false },
    ],
    ['is running', [child('a', { runId: 'open' })], { open: { runId: 'open', undelivered: [] } }],
    [
      'has yet to get a signal',
      [
        child('a', { runId: 'open' }),
        { kind: 'sentSignal', workflowId: 'a', name: 'advance', isSettled: true },
        { kind: 'sentSignal', workflowId: 'a', name: 'abort' },
      ],
      { open: { undelivered: [{ name: 'abort' }] } },
    ],
    [
      'is being undone',
      [ended('a', 'Succeeded'), child('a', { runId: 'open' })],
      { status: { phase: 'RollingBack' }, undoTo: 4 },
    ],
    [
      'has been undone',
      [ended('a', 'Succeeded'), ended('a', 'Succeeded')],
      { status: { phase: 'RolledBack', message: 'Undone' } },
    ],
  ])('finds a member that %s', async ([, events, member]) => {
    expect((await savedAfter([...accepted(), checkpoint(1), ...events]))?.members[0]).toMatchObject(
      member,
    );
  });

  test('a second time knows what the run between has waited for', async () => {
    const saved = await savedAfter([...accepted(), child('a', { runId: 'open' }), checkpoint(1)]);
    const ending = { status: { ...blankStatus('Succeeded', ''), previousRevision: 4 } };
    const between = reset([
      call('readEarlierFleet', [], { saved }),
      call('awaitMember', ['a'], ending),
      checkpoint(2),
    ]);
    const again = (await earlierFleetIn([reset(), between]))?.saved;
    expect(again).toMatchObject({ wave: 2, members: [{ undoTo: 4 }, {}] });
    expect(again?.members[0]?.open).toBeUndefined();
  });
});

test("a fleet takes no state from a client's second argument", async () => {
  const args = [{}, { wave: 2 }];
  expect(await earlierFleetIn([run([], { args })])).toBeUndefined();
  expect((await earlierFleetIn([run([], { args, isContinued: true })]))?.saved).toEqual({
    wave: 2,
  });
});

const says = (phase: Phase, message: string) => status(phase, 1, { message });
const DONE = '1 of 2 members updated; wave 1 is done; waiting';

test.for<[string, RunEvent[], object]>([
  [
    'whose members wait',
    [...accepted(), says('Waiting', '0 of 2 members updated')],
    { wave: 1, gate: undefined },
  ],
  [
    'at a pause',
    [...accepted(), says('Waiting', `${DONE} for advance`)],
    { gate: {}, paused: false },
  ],
  [
    'at a timer',
    [...accepted('1h'), says('Waiting', `${DONE} until 1970-01-01T00:00:05.000Z`)],
    { gate: { until: 5000 } },
  ],
  [
    'paused between waves',
    [...accepted(), says('Paused', '1 of 2 members updated')],
    { gate: {}, paused: true },
  ],
  [
    'stalled and paused',
    [...accepted(), signal('pause'), says('Stalled', 'a')],
    { paused: true, rollback: undefined },
  ],
  [
    'stalled in its rollback',
    [...accepted(), says('RollingBack', 'Rolling back a (aborted by bob)'), says('Stalled', 'a')],
    { rollback: 'aborted by bob' },
  ],
  [
    'superseded',
    [...accepted(), signal('supersede'), says('Progressing', '')],
    { superseded: true },
  ],
])('a fleet of 0.1.0 or 0.2.0 %s', async ([, events, progress]) => {
  expect(await savedAfter(events)).toMatchObject(progress);
});
