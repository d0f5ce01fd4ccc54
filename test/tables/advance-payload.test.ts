import { expect, test } from 'vitest';
import { readSignal } from '../../core/progress/signal-log.js';
import { readAdvance } from '../../core/progress/step-state.js';

test.for([
  [{ by: 'bob', comment: 'ok' }, 'has the unknown key "comment"'],
  [{ step: '2' }, 'has a "step" that is not a whole number'],
  [{ to: 'half' }, 'has a "to" that is neither a count nor a percent'],
  [{ by: 7 }, 'has a value for "by" that is not text'],
  ['go', 'is not a JSON object'],
  [[1], 'is not a JSON object'],
] as const)('an advance with %j is ignored, since its payload %s', ([payload, problem]) => {
  expect(readAdvance(readSignal('advance', payload).rest)).toBe(
    `its payload ${problem}. It may have step, to, by, reason and id`,
  );
});
