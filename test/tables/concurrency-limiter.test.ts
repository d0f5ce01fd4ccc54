import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, test } from 'vitest';
import { createConcurrencyLimiter, nextConcurrency } from '../../activities/concurrency-limiter.js';

test.for([
  ['widens while work queues and the loop is idle', 8, 5, 0.1, 9],
  ['narrows while the loop is busy', 8, 5, 0.9, 6],
  ['never closes', 1, 5, 1, 1],
  ['goes back to rest with no queue', 40, 0, 0.9, 8],
] as const)('the turnstile %s', ([, width, queued, busy, next]) => {
  expect(nextConcurrency(width, queued, busy)).toBe(next);
});

test('work that never ends does not keep the rest out, and each has its own context', async () => {
  const limiter = createConcurrencyLimiter();
  const context = new AsyncLocalStorage<string>();
  for (let index = 0; index < 10; index++) {
    void context.run('stuck', () => limiter(() => new Promise(() => {})));
  }
  const seen = context.run('mine', () => limiter(async () => context.getStore()));
  expect(await seen).toBe('mine');
});
