import { expect, test } from 'vitest';
import { Memory } from '../../../controllers/workload/memory.js';
import { observedOf } from './builders.js';

const informers = { open: () => ({ informer: new Promise(() => undefined), close: () => null }) };

test.for([
  ['a decision that began before then', -1, {}, true],
  ['one at that time', 0, {}, false],
  ['a later one that has no pods yet', 1, { cluster: undefined }, true],
  ['one on a workload with no guard', -1, { role: undefined, guard: undefined }, false],
])('pods that must be watched until some time, after %s', ([, late, change, isWatched]) => {
  const observed = { ...observedOf(), ...change };
  const memory = new Memory(observed.target, informers, () => undefined);
  memory.watchPodsUntil = observed.now - late;
  memory.watchPods(false, observed);
  expect(memory.pods.isOpen).toBe(isWatched);
});
