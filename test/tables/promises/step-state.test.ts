import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Progress, initialProgress } from '../../../core/api/progress.js';
import { partitionOf } from '../../../core/api/steps.js';
import {
  advance,
  isOnlySuperseded,
  modeOf,
  nextStep,
  partitionsOf,
} from '../../../core/progress/step-state.js';
import { SEEDED } from './model.js';

const amounts = fc.oneof(
  fc.nat(12),
  fc.nat(100).map((share) => `${share}%`),
);
const steps = fc.array(fc.oneof(amounts, fc.constantFrom('pause', '1m')), { maxLength: 6 });
const events = fc.array(fc.oneof(fc.constantFrom('reached', 'advance', 'pause', 'stall'), amounts));

function after(state: Progress, event: string | number, total: number): Progress {
  if (event === 'reached') return modeOf(state) === 'move' ? nextStep(state) : state;
  if (event === 'pause') return { ...state, paused: true };
  if (event === 'stall') return { ...state, stall: { why: 'a pod failed' } };
  const next = advance(state, event === 'advance' ? undefined : { to: event }, total);
  return typeof next === 'string' ? state : next;
}

/** Calls `check` for every state that random steps and signals lead through. */
function forEveryState(check: (state: Progress, total: number, before: Progress) => void): void {
  const property = fc.property(steps, events, fc.nat(12), (written, happenings, total) => {
    let state: Progress = { ...initialProgress(), steps: written };
    for (const event of happenings) {
      const before = state;
      state = after(state, event, total);
      check(state, total, before);
    }
  });
  fc.assert(property, SEEDED);
}

const reachOf = (state: Progress, total: number) => partitionOf(partitionsOf(state), total);

test('the partition never moves backward', () =>
  forEveryState((state, total, before) =>
    expect(reachOf(state, total)).toBeGreaterThanOrEqual(reachOf(before, total)),
  ));

test('a rollout ends only on a partition of every pod', () =>
  forEveryState((state, total) => {
    if (modeOf(state) === 'end') expect(reachOf(state, total)).toBe(total);
  }));

test('advance is ignored while pods are moving', () =>
  forEveryState((state, total) => {
    if (['move', 'end'].includes(modeOf(state))) {
      expect(advance(state, undefined, total)).toBe('pods are moving');
    }
  }));

test('an advance that names its step, sent twice, passes no later step', () =>
  forEveryState((state, total) => {
    const payload = { step: state.index + 1 };
    const once = advance(state, payload, total);
    const twice = typeof once === 'string' ? once : advance(once, payload, total);
    if (typeof twice !== 'string') expect(twice.index).toBeLessThanOrEqual(state.index + 1);
  }));

test('advance to a partition goes exactly that far, and waits there', () =>
  forEveryState((state, total) => {
    const to = reachOf(state, total) + 1;
    const moving = advance(state, { to }, total);
    if (typeof moving === 'string') return;
    expect(reachOf(moving, total)).toBe(to);
    expect(modeOf(nextStep(moving))).toBe('rest');
  }));

test.for([
  [false, undefined, false],
  [true, undefined, true],
  [true, { why: 'a pod failed' }, false],
  [false, { why: 'a pod failed' }, false],
])('superseded: %s, with the stall %j, is only superseded: %s', ([superseded, stall, expected]) => {
  expect(isOnlySuperseded({ ...initialProgress(), superseded, stall })).toBe(expected);
});
