import { expect, test } from 'vitest';
import {
  CheckEvaluator,
  type Series,
  sampleTimesOf,
  warmUpEnd,
} from '../../../core/hooks/checks.js';

const check = { name: 'errors', query: 'errors', min: 0, max: 1 };
const moments = { first: 0, last: 3000, every: 1000 };

function series(texts: (string | null)[], metric = {}): Series {
  const values = texts.flatMap((text, at): [number, string][] => (text ? [[at, text]] : []));
  return { metric, values };
}

test.each([
  [['0', '1', '0.5', '1e-9'], undefined],
  [[null, 'NaN', '1', '1'], undefined],
  [['0', '2', '3', '0'], 'was 2, above its max of 1, at 00:00:01 UTC'],
  [['-0.5', '0', '0', '0'], 'was -0.5, below its min of 0, at 00:00:00 UTC'],
  [['0', '0', '0', '+Inf'], 'was Infinity, above its max of 1, at 00:00:03 UTC'],
  [['-Inf', '0', '0', '0'], 'was -Infinity, below its min of 0, at 00:00:00 UTC'],
  [[null, null, null, '0'], 'had no data at 00:00:02 UTC'],
  [['0', null, '0', '0'], 'had no data at 00:00:01 UTC'],
  [['0', '0', '0', 'NaN'], 'was NaN at 00:00:03 UTC'],
])('with two seconds to warm up, %j: %s', (texts, why) => {
  expect(new CheckEvaluator(check, 2000).failureIn([series(texts)], moments)).toBe(
    why && `check errors ${why}`,
  );
});

test('every series must be within bounds, and the one that is not is named', () => {
  const pods = [series(['0', '0', '0', '0']), series([null, '7'], { __name__: 'x', pod: 'b' })];
  expect(new CheckEvaluator(check, 0).failureIn(pods, moments)).toContain('was 7 for {pod="b"}');
});

test('a value in one answer ends the warm-up for the next', () => {
  const judge = new CheckEvaluator(check, 60_000);
  expect(judge.failureIn([series(['0'])], { ...moments, last: 0 })).toBeUndefined();
  expect(judge.failureIn([], { ...moments, first: 1000 })).toContain('had no data');
});

test.each([0, 1, 400, 1000, 1999, 61_000, 600_000, 86_400_000])(
  'a step of %d ms with no data at all fails',
  (ms) => {
    for (const from of [5000, 5001, 5999]) {
      const step = { from, until: from + ms };
      expect(sampleTimesOf(step).every).toBeLessThanOrEqual(15_000);
      expect(
        new CheckEvaluator(check, warmUpEnd(step)).failureIn([], sampleTimesOf(step)),
      ).toContain('no data');
    }
  },
);
