import { expect, test } from 'vitest';
import { type Progress, initialProgress } from '../../../core/api/progress.js';
import { caughtUp, inheritedProgress } from '../../../core/progress/resume.js';
import { advance, modeOf, nextStep } from '../../../core/progress/step-state.js';
import { progressSchema } from '../../../core/stored/progress-schema.js';

const asked = { template: 'new', steps: [1, 'pause', 2, 'pause'] };
const at = (revision: number, more: Partial<Progress> = {}): Progress => ({
  ...initialProgress(),
  ...asked,
  revision,
  ...more,
});

test('of two copies of the progress, the later counts', () => {
  const [earlier, later] = [at(2, { index: 1 }), at(5, { index: 3 })];
  expect([caughtUp(earlier, later), caughtUp(later, earlier)]).toEqual([later, later]);
});

test.for([{ paused: true }, { abort: 'aborted' }, { superseded: true }])(
  'a run that catches up keeps %j, and has that stored',
  (own) => {
    const merged = caughtUp(at(2, own), at(5, { index: 3 }));
    expect(merged).toMatchObject({ ...own, index: 3, revision: 6 });
  },
);

test('an abort is not held up by the stall that a run catches up with', () => {
  const merged = caughtUp(at(2, { abort: 'aborted' }), at(5, { stall: { why: 'a pod failed' } }));
  expect(modeOf(merged)).toBe('end');
});

test.for([
  ['the same rollout', {}, true],
  ['another template', { template: 'other' }, false],
  ['other steps', { steps: [1, 'pause'] }, false],
  ['a run that was superseded', { superseded: true }, false],
])('a new workflow and the progress of %s', ([, stored, inherits]) => {
  const progress = at(5, { index: 3, paused: true, ...stored });
  expect(inheritedProgress(progress, asked)).toEqual(inherits ? progress : undefined);
});

test("a new workflow inherits a failure's stall, but repairs someone else's change", () => {
  const stalled = (external: boolean) =>
    inheritedProgress(at(5, { index: 1, stall: { why: 'why', external } }), asked)!;
  expect(modeOf(stalled(false))).toBe('stall');
  expect(modeOf(stalled(true))).toBe('move');
  expect(nextStep(stalled(true))).toMatchObject({ index: 1 });
});

test('advancing pod by pod through a large workload keeps the stored progress small', () => {
  let progress = at(1, { steps: [1, 'pause'], index: 1 });
  for (let to = 2; to < 500; to++) progress = nextStep(advance(progress, { to }, 500) as Progress);
  expect(progressSchema.parse(progress).advancedTo.at(-1)).toBe(499);
  expect(JSON.stringify(progress).length).toBeLessThan(300);
});
