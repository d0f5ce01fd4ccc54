import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { RolloutLimit } from '../../../controllers/workload/rollout-limit.js';
import { Schedule } from '../../../controllers/workload/schedule.js';

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

const target = (name: string) => ({ kind: 'StatefulSet', namespace: 'shop', name });
const running = (phase: string, message = '', step = 1) => ({
  name: 'Running',
  run: { runId: 'r', memo: { status: { phase, message, step } } },
});

/** A limit of one, with `a` at work and `b` and `c` queued. */
function atLimit() {
  const turns: string[] = [];
  const limit = new RolloutLimit(1, ({ name }) => turns.push(name));
  for (const name of 'abc') {
    limit.update(target(name), { name: limit.mayStart(target(name)) ? 'Due' : 'Queued' });
  }
  return { limit, turns };
}

test.for([
  ['ends', { name: 'Closing' }, ['b']],
  ['waits at a step', running('Waiting'), ['b']],
  ['is paused', running('Paused'), ['b']],
  ['stalls', running('Stalled'), ['b']],
  ['loses its workload', undefined, ['b']],
  ['moves pods', running('Progressing'), []],
  ['is being asked for', { name: 'NeedsRuns' }, []],
])('who gets a turn when the run at work %s', ([, state, expected]) => {
  const { limit, turns } = atLimit();
  limit.update(target('a'), state);
  expect(turns).toEqual(expected);
  expect(['b', 'c'].filter((name) => limit.mayStart(target(name)))).toEqual(expected);
});

test('a run keeps its place while its status changes, and loses it while it waits for slow pods', () => {
  const { limit, turns } = atLimit();
  for (const message of ['1 of 9', '2 of 9', '3 of 9', '3 of 9']) {
    expect(turns).toEqual([]);
    limit.update(target('a'), running('Progressing', message));
    vi.advanceTimersByTime(1500);
  }
  expect(turns).toEqual(['b']);
});

test('a run that a slow API server has yet to accept keeps its place', () => {
  const { limit, turns } = atLimit();
  limit.update(target('a'), running('Progressing', 'starting', 0));
  vi.advanceTimersByTime(30_000);
  expect(turns).toEqual([]);
});

test('a workload in the middle of a release goes first', () => {
  const { limit, turns } = atLimit();
  limit.update(target('held'), { name: 'Queued' }, true);
  for (const name of ['a', 'held', 'b']) limit.update(target(name), { name: 'Idle' });
  expect(turns).toEqual(['held', 'b', 'c']);
});

test('an action is due once every decision has called for it for long enough', () => {
  const schedule = new Schedule();
  const heal = { kind: 'heal', afterMs: 1000 };
  schedule.update([heal], 0);
  schedule.update([heal], 500);
  expect(schedule.dueAt(heal)).toBe(1000);
  schedule.update([], 600);
  schedule.update([heal], 700);
  expect(schedule.dueAt(heal)).toBe(1700);
});

test('an action is repeated ever more slowly on one basis, and at once on another', () => {
  const schedule = new Schedule();
  const write = { kind: 'writeStatus', basis: '1' };
  const warn = { kind: 'warn', repeatAfterMs: Infinity };
  schedule.update([write, warn], 0);
  const dueTimes = [0, 1000, 3000].map((now) => {
    for (const action of [write, warn]) schedule.markDone(action, now);
    return schedule.dueAt(write);
  });
  expect(dueTimes).toEqual([1000, 3000, 7000]);
  expect([schedule.dueAt({ ...write, basis: '2' }), schedule.dueAt(warn)]).toEqual([0, Infinity]);
});
