import { expect, test } from 'vitest';
import type { Pod } from '../../../core/objects/objects.js';
import { type Scaling, batchProgressOf } from '../../../core/planner/scaling.js';
import { batchesOf } from '../../../core/progress/scale-batches.js';

test.each([
  [0, 1, [1]],
  [3, 12, [4, 6, 10, 12]],
  [1, 8, [2, 4, 8]],
  [5, 2, [2]],
  [2, 2, [2]],
])('from %i to %i goes by %j', (from, to, batches) => {
  expect(batchesOf(from, to)).toEqual(batches);
});

test.each([
  [1, 2, ['cache-1 is not ready']],
  [2, 2, ['cache-0 is not ready', 'cache-1 is not ready']],
  [3, 2, []],
])('from %i to %i with both pods down waits for %j', (from, to, awaited) => {
  const slots = [0, 1].map((ordinal) => {
    const name = `cache-${ordinal}`;
    const pod = { metadata: { name }, spec: {} } as Pod;
    return { id: name, name, ordinal, pod, labelled: true };
  });
  const crowd = { slots, surplus: [], isUp: () => false, watched: () => ({ now: 0 }) };
  expect(batchProgressOf({ from, to } as Scaling, crowd).awaited).toEqual(awaited);
});
