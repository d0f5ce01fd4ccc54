import { expect, test } from 'vitest';
import { type Outcome, finalMessage } from '../../workflows/rollout/final-message.js';

const superseded: Outcome = {
  type: 'rollout',
  phase: 'Superseded',
  target: { kind: 'StatefulSet', name: 'cache', namespace: 'shop' },
  ...{ total: 3, updated: 1, inPlace: 1, recreated: 0, skipped: [] },
  held: true,
  isRollingBack: false,
};

test('a run that is superseded before its hold counts no pods', () => {
  expect(finalMessage({ ...superseded, held: false, nothingToDo: 'nothing was changed' })).toBe(
    'superseded; nothing was changed',
  );
});

test('a run that is superseded later says how far it got, and how to release the workload', () => {
  expect(finalMessage(superseded)).toBe(
    'superseded with 1 of 3 updated; it stays held until the next rollout, or: stayput release sts/cache -n shop',
  );
});
