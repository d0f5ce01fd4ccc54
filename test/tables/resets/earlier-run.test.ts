import { describe, expect, test } from 'vitest';
import { earlierRunIn } from '../../../activities/history/earlier-run.js';
import { fingerprint } from '../../../core/api/fingerprint.js';
import { initialProgress } from '../../../core/api/progress.js';
import type { SignalRecord } from '../../../core/api/status.js';
import type { RunEvent } from '../../../core/progress/run-history.js';
import { upgradeFirstResult } from '../../../migrations/first-results.js';
import { leftUnsignedSnapshot } from '../../../migrations/unsigned-snapshot.js';
import { workerStartOf } from '../../../migrations/worker-start.js';
import {
  call,
  cancellation,
  memo,
  resent,
  reset,
  run,
  signal,
  status,
  update,
} from './histories.js';

const at = (index: number) => ({ ...initialProgress(), index });
const checkpoint = (index: number) => memo({ checkpoint: at(index) });
const names = (earlier?: { unhandled: { name: string }[] }) =>
  earlier?.unhandled.map(({ name }) => name);

describe('a run that was reset', () => {
  test('handles only the signals after the last record', async () => {
    const events = [
      signal('advance'),
      checkpoint(2),
      signal('pause'),
      signal('other'),
      update('abort'),
    ];
    const earlier = await earlierRunIn([reset(), run(events)]);
    expect(earlier).toMatchObject({ progress: at(2), resent: 0 });
    expect(names(earlier)).toEqual(['pause']);
  });

  test('looks past a run that was reset before it had recorded anything', async () => {
    const between = reset([resent('pause'), status('Progressing', 0), signal('abort')]);
    const first = run([signal('pause'), checkpoint(1), signal('resume')]);
    const earlier = await earlierRunIn([reset([resent('pause'), resent('other')]), between, first]);
    expect(earlier).toMatchObject({ progress: at(1), resent: 1 });
    expect(names(earlier)).toEqual(['resume', 'abort']);
  });

  test('looks past a run that a worker of an early release began again from its first step', async () => {
    const begunAgain = reset([call('prepareRollout', []), status('Waiting', 2)]);
    const earlier = await earlierRunIn([reset(), begunAgain, run([status('Paused', 4)])]);
    expect(earlier?.progress).toMatchObject({ index: 3, paused: true });
  });

  test('takes a cancellation as an abort', async () => {
    const earlier = await earlierRunIn([reset(), run([checkpoint(1), cancellation])]);
    expect(earlier?.progress).toEqual({ ...at(1), cancelled: true });
    expect(names(earlier)).toEqual(['abort']);
  });

  test('trusts the memo that a run began with only if it had continued as new', async () => {
    const start = { memo: { checkpoint: at(3) } };
    const continued = run([], { ...start, isContinued: true });
    expect((await earlierRunIn([reset(), continued]))?.progress).toEqual(at(3));
    expect((await earlierRunIn([reset(), run([], start)]))?.progress).toBeUndefined();
  });
});

test('a first run, and one that has only continued as new, have no earlier run', async () => {
  const claimed = { args: [{}, { course: { index: 5 } }] };
  expect(await earlierRunIn([run([signal('advance')], claimed)])).toBeUndefined();
  expect(await earlierRunIn([run([], { isContinued: true, args: [{}, {}] })])).toBeUndefined();
});

describe('a run of 0.1.0 or 0.2.0', () => {
  const look = (mode: string, steps: unknown[] = [1, 'pause', 2, '1h'], rest = {}, options = {}) =>
    call('look', [{ mode, hooks: {}, retriedAt: 0, options: { steps, ...options }, ...rest }]);
  const event = (reason: string, message: string) => call('recordEvent', [{}, { reason, message }]);
  const atPause = [memo({ template: 'new' }), look('rest'), status('Waiting', 2, { held: true })];
  const ignored = { notes: ['advance ignored: it is for step 1, and this is step 2'] };
  const toTwo = [signal('advance', { to: 2 }), look('move'), status('Progressing', 3)];
  const timer: RunEvent = { kind: 'timer', ends: 5000 };
  const stalled = [event('RolloutStalled', 'a check failed'), status('Progressing', 2)];
  const record = { name: 'advance', id: 'once' } as SignalRecord;
  const foreign = call('wait', [], { next: { kind: 'failed', why: 'changed', foreign: true } });

  test.for<[string, RunEvent[], object]>([
    [
      'at a pause',
      [],
      {
        steps: [1, 'pause', 2, '1h'],
        index: 1,
        template: 'new',
        paused: false,
        abort: undefined,
        catchingUp: false,
      },
    ],
    ['paused', [signal('pause'), status('Paused', 2)], { index: 1, paused: true }],
    [
      'with an advance that its status does not show',
      [signal('advance'), look('move')],
      { index: 1, catchingUp: false },
    ],
    ['moving to a partition', toTwo, { index: 2, advancedTo: [2], extraStep: 'moving' }],
    ['at that partition', [...toTwo, look('rest'), status('Waiting', 3)], { extraStep: 'waiting' }],
    [
      'past that partition',
      [...toTwo, status('Waiting', 3), update('advance'), status('Waiting', 4)],
      { index: 3, advancedTo: [2], extraStep: undefined },
    ],
    [
      'tried again on its way there',
      [...toTwo, status('Stalled', 3), signal('advance'), status('Progressing', 3)],
      { extraStep: 'moving' },
    ],
    [
      'with a partition from its Rollout object',
      [
        call('readObjectSignal', [], { name: 'advance', payload: { to: '50%' } }),
        status('Progressing', 2),
      ],
      { advancedTo: ['50%'], extraStep: 'moving' },
    ],
    [
      'with a partition that was ignored',
      [signal('advance', { to: 3 }), status('Waiting', 2, ignored)],
      { advancedTo: [], extraStep: undefined },
    ],
    [
      'with two signals in one task, of which the second was ignored',
      [
        signal('advance', { to: 2 }),
        signal('advance', { to: 3 }),
        status('Progressing', 3, ignored),
      ],
      { advancedTo: [2] },
    ],
    ['at a timer', [timer, status('Waiting', 4)], { index: 3, timerEnds: 5000 }],
    ['at a pause after a timer', [timer, status('Waiting', 2)], { timerEnds: undefined }],
    ['catching up', [look('move'), status('Progressing', 2)], { catchingUp: true }],
    [
      'whose pods have yet to settle after a failure',
      stalled,
      { stall: { why: 'a check failed', external: false } },
    ],
    [
      'tried again after a stall',
      [...stalled, signal('advance'), look('move', [], { retriedAt: 7 }), status('Progressing', 2)],
      { stall: undefined, retriedAt: 7 },
    ],
    [
      'stalled by someone else',
      [foreign, event('RolloutStalled', 'changed'), status('Stalled', 2)],
      { stall: { why: 'changed', external: true } },
    ],
    [
      'paused in its rollback',
      [...stalled, event('RollingBack', 'it crashed'), status('Paused', 2)],
      { abort: 'it crashed', paused: true, stall: undefined },
    ],
    [
      'aborted, with rollback Never',
      [look('rest', [], {}, { rollback: 'Never' }), signal('abort'), ...stalled],
      { abort: undefined, stall: { why: 'a check failed' } },
    ],
    ['cancelled', [cancellation, status('Paused', 2)], { abort: 'cancelled', cancelled: true }],
    ['superseded', [signal('supersede'), status('Progressing', 2)], { superseded: true }],
    [
      'past its first hook and its hand-over',
      [look('move', [], { hooks: { 'beforeRollout/': 'passed' }, handOverApproved: true })],
      { beforeRolloutPassed: true, handOverApproved: true },
    ],
    [
      'with a signed signal',
      [status('Waiting', 2, { signals: [record] })],
      { signalIds: [fingerprint('once')] },
    ],
  ])('%s', async ([, events, progress]) => {
    const earlier = await earlierRunIn([reset(), run([...atPause, ...events])]);
    expect(earlier?.progress).toMatchObject(progress);
  });

  test('that has continued as new goes on from its argument', async () => {
    const course = {
      steps: [{}],
      index: 2,
      extra: [2],
      detour: 'waiting',
      paused: true,
      superseded: false,
    };
    const saved = { course, hold: { template: 'new' }, notes: [] };
    const start = { isContinued: true, args: [{}, saved] };
    const progress = { index: 2, advancedTo: [2], extraStep: 'waiting', template: 'new' };
    const notBegun = await earlierRunIn([run([], start)]);
    expect(notBegun?.progress).toMatchObject({ ...progress, paused: true });
    const begun = run([signal('resume'), look('rest'), status('Waiting', 3)], start);
    expect((await earlierRunIn([reset(), begun]))?.progress).toMatchObject({
      ...progress,
      paused: false,
    });
  });

  test('that a worker started is known by its memo', () => {
    expect(workerStartOf({ heldBy: 'guard' })).toBeUndefined();
    expect(workerStartOf({ trigger: '2', heldBy: 'guard', repair: 'why' })).toEqual({
      holder: 'guard',
      repairs: true,
    });
  });

  test('keeps the pods and claims that its request meant', () => {
    const [lineage, start] = [
      { id: 'a', elders: ['uid'] },
      { id: 'a', olderPods: ['uid'] },
    ];
    const [purpose, claims] = [{ kind: 'replace' }, { 'app-0': {} }];
    const upgraded = (result: object) => upgradeFirstResult(call('prepare', [], result) as never);
    expect(upgraded({ goal: { purpose, lineage } })).toEqual({ desired: { purpose, start } });
    expect(upgraded({ claims, lineage })).toEqual({ claims, start });
  });

  test.for([
    [{ shape: {} }, '7', undefined, true],
    [{ shape: {} }, '7', 'completed', false],
    [{ shape: {}, signingKey: 'key' }, '7', undefined, false],
    [{ shape: {} }, '0.3.0/7', undefined, false],
    [{ unreadablePayload: true }, '7', undefined, false],
  ] as const)(
    'with the replacement %j as %s, %s, left an unsigned snapshot: %s',
    ([given, id, outcome, left]) => {
      expect(
        leftUnsignedSnapshot({ kind: 'activity', type: 'reshape', id, args: [{}, given], outcome }),
      ).toBe(left);
    },
  );
});
