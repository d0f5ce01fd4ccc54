import { expect, test } from 'vitest';
import { finalMessage } from '../../workflows/rollout/final-message.js';
import type { RolloutState } from '../../workflows/rollout/state.js';

function stateOf(isHeld: boolean) {
  return {
    isHeld,
    total: 3,
    target: { kind: 'StatefulSet', name: 'cache', namespace: 'shop' },
    pods: { counts: () => ({ updated: 1 }) },
  } as unknown as RolloutState;
}

test('a run that is superseded before its hold counts no pods', () => {
  expect(finalMessage(stateOf(false), 'Superseded', 'nothing was changed')).toBe(
    'superseded; nothing was changed',
  );
});

test('a run that is superseded later says how far it got, and how to release the workload', () => {
  expect(finalMessage(stateOf(true), 'Superseded', undefined)).toBe(
    'superseded with 1 of 3 updated; it stays held until the next rollout, or: stayput release sts/cache -n shop',
  );
});
