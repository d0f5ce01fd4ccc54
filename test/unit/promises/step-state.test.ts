import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  type StepState,
  advance,
  initialStepState,
  modeOf,
  nextStep,
  partitionsOf,
} from '../../../core/progress/step-state.js';
import { partitionOf, readSteps } from '../../../core/progress/steps.js';
import { SEEDED } from './model.js';

const amounts = fc.oneof(
  fc.nat(12),
  fc.nat(100).map((share) => `${share}%`),
);
const steps = fc.array(fc.oneof(amounts, fc.constantFrom('pause', '1m')), { maxLength: 6 });
const events = fc.array(fc.oneof(fc.constantFrom('reached', 'advance', 'pause', 'stall'), amounts));

function after(course: StepState, event: string | number, total: number): StepState {
  if (event === 'reached') return modeOf(course) === 'move' ? nextStep(course) : course;
  if (event === 'pause') return { ...course, paused: true };
  if (event === 'stall') return { ...course, stall: { why: 'a pod failed' } };
  const next = advance(course, event === 'advance' ? undefined : { to: event }, total);
  return typeof next === 'string' ? course : next;
}

/** Calls `check` for every course that random steps and signals lead through. */
function forEveryCourse(
  check: (course: StepState, total: number, before: StepState) => void,
): void {
  const property = fc.property(steps, events, fc.nat(12), (written, happenings, total) => {
    let course = { ...initialStepState(), steps: readSteps(written) };
    for (const event of happenings) {
      const before = course;
      course = after(course, event, total);
      check(course, total, before);
    }
  });
  fc.assert(property, SEEDED);
}

const reachOf = (course: StepState, total: number) => partitionOf(partitionsOf(course), total);

test('the partition never moves backward', () =>
  forEveryCourse((course, total, before) =>
    expect(reachOf(course, total)).toBeGreaterThanOrEqual(reachOf(before, total)),
  ));

test('a rollout ends only on a partition of every pod', () =>
  forEveryCourse((course, total) => {
    if (modeOf(course) === 'end') expect(reachOf(course, total)).toBe(total);
  }));

test('advance is ignored while pods are moving', () =>
  forEveryCourse((course, total) => {
    if (['move', 'end'].includes(modeOf(course)))
      expect(advance(course, undefined, total)).toBe('pods are moving');
  }));

test('an advance that names its step, sent twice, passes no later step', () =>
  forEveryCourse((course, total) => {
    const payload = { step: course.index + 1 };
    const once = advance(course, payload, total);
    const twice = typeof once === 'string' ? once : advance(once, payload, total);
    if (typeof twice !== 'string') expect(twice.index).toBeLessThanOrEqual(course.index + 1);
  }));

test('advance to a partition goes exactly that far, and waits there', () =>
  forEveryCourse((course, total) => {
    const to = reachOf(course, total) + 1;
    const moving = advance(course, { to }, total);
    if (typeof moving === 'string') return;
    expect(reachOf(moving, total)).toBe(to);
    expect(modeOf(nextStep(moving))).toBe('rest');
  }));
