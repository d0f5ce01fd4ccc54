import { expect, test } from 'vitest';
import { whyIgnored } from '../../../client/ignored-signals.js';

const none = { ignored: {}, notes: [] };
const ignoredAdvance = (count: number) => ({
  ignored: { advance: { count, note: 'any wording' } },
  notes: ['any wording'],
});

test('a signal was ignored if its count rose, whatever the note says', () => {
  expect(whyIgnored('advance', none, ignoredAdvance(1))).toBe('any wording');
  expect(whyIgnored('advance', ignoredAdvance(1), ignoredAdvance(2))).toBe('any wording');
});

test('an earlier or different ignored signal is not reported', () => {
  expect(whyIgnored('advance', ignoredAdvance(1), ignoredAdvance(1))).toBeUndefined();
  expect(whyIgnored('pause', none, ignoredAdvance(1))).toBeUndefined();
});

test("a note that begins with the signal's name counts only if the worker lacks the query", () => {
  const notes = ['pause ignored: it is paused'];
  expect(whyIgnored('pause', none, { ignored: {}, notes })).toBeUndefined();
  const old = { ignored: undefined, notes: [] };
  expect(whyIgnored('pause', old, { ...old, notes })).toBe(notes[0]);
  expect(whyIgnored('resume', old, { ...old, notes })).toBeUndefined();
});
