import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, onTestFinished, test, vi } from 'vitest';
import { LONGEST_TURN_MS, TURNS_AT_ONCE, createTurns } from '../../activities/turns.js';

test('work that never ends does not keep the rest out, and each has its own context', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const inTurn = createTurns();
  const context = new AsyncLocalStorage<number>();
  const started: (number | undefined)[] = [];
  const all = Array.from({ length: TURNS_AT_ONCE + 3 }, (_, index) => index);
  const endless = () => new Promise(() => started.push(context.getStore()));
  for (const index of all) void context.run(index, () => inTurn(endless));
  await vi.advanceTimersByTimeAsync(LONGEST_TURN_MS - 1);
  expect(started).toEqual(all.slice(0, TURNS_AT_ONCE));
  await vi.advanceTimersByTimeAsync(1);
  expect(started).toEqual(all);
});

test('work that ends or fails gives up its turn at once', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const inTurn = createTurns();
  const failing = Array.from({ length: TURNS_AT_ONCE }, () => inTurn(() => Promise.reject('no')));
  const results = await Promise.allSettled([...failing, inTurn(async () => 'yes')]);
  expect(results.at(0)).toEqual({ status: 'rejected', reason: 'no' });
  expect(results.at(-1)).toEqual({ status: 'fulfilled', value: 'yes' });
});
