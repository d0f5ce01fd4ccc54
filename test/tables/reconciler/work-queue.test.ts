import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { WorkQueue } from '../../../controllers/work-queue.js';

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

/** A queue whose reconciles take 10 ms, and the list of when each began. */
function queueOf(outcome: (call: number) => unknown = () => undefined, concurrency = 2) {
  const calls: string[] = [];
  const reconcile = async (item: string) => {
    const call = calls.push(`${item}@${Date.now()}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
    return outcome(call);
  };
  const log = { warn: () => undefined };
  return { calls, queue: new WorkQueue({ keyOf: String, reconcile, concurrency, log }) };
}

test('items wait their turn, each once however often it is added', async () => {
  const { queue, calls } = queueOf();
  for (const item of 'abcabc') queue.add(item);
  await vi.runAllTimersAsync();
  expect(calls).toEqual(['a@0', 'b@0', 'c@10']);
});

test('an item that changes during its reconcile gets another, afterwards', async () => {
  const { queue, calls } = queueOf();
  queue.add('a');
  await vi.advanceTimersByTimeAsync(5);
  queue.add('a');
  queue.add('b');
  await vi.runAllTimersAsync();
  expect(calls).toEqual(['a@0', 'b@5', 'a@10']);
});

test('the shortest delay counts, and a reconcile may ask for the next', async () => {
  const { queue, calls } = queueOf((call) => (call === 1 ? 500 : undefined));
  for (const delay of [300, 100, 200]) queue.add('a', delay);
  await vi.runAllTimersAsync();
  expect(calls).toEqual(['a@100', 'a@610']);
});

test('failures back off further each time, until a success', async () => {
  const { queue, calls } = queueOf((call) => {
    if (call === 4) return 1000;
    if (call < 6) throw new Error('down');
  });
  queue.add('a');
  await vi.advanceTimersByTimeAsync(50);
  queue.addUnlessBusy('a');
  await vi.runAllTimersAsync();
  expect(calls).toEqual(['a@0', 'a@110', 'a@320', 'a@730', 'a@1740', 'a@1850']);
});

test('nothing begins after a stop', async () => {
  const { queue, calls } = queueOf(() => 5, 1);
  for (const item of 'ab') queue.add(item);
  await vi.advanceTimersByTimeAsync(5);
  queue.stop();
  await vi.runAllTimersAsync();
  expect(calls).toEqual(['a@0']);
});
