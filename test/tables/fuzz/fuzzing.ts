import { runInThisContext } from 'node:vm';
import fc from 'fast-check';
import { expect } from 'vitest';
import { Refusal } from '../../../core/api/refusal.js';

/** Fixed, so that a run in CI is the run on your machine. PROPERTY_SEED tries others. */
const SEED = Number(process.env.PROPERTY_SEED ?? 1);
/** PROPERTY_SCALE=100 tries a hundred times as many cases. */
const SCALE = Number(process.env.PROPERTY_SCALE ?? 1);
/** Tens of times what any test here takes, so that only work that runs away reaches it. */
const RUNAWAY_MS = 30_000;
/** A refusal is read in a terminal or an Event. */
const LONGEST_REFUSAL = 4000;

export function forAll<T>(
  inputs: fc.Arbitrary<T>,
  check: (input: T) => unknown,
  cases = 250,
): void {
  let latest: T | undefined;
  const property = fc.property(inputs, (input) => void check((latest = input)));
  try {
    withinLimit(() => fc.assert(property, settings(cases)), RUNAWAY_MS * Math.ceil(SCALE));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new Error(`Ran away on ${fc.stringify(latest).slice(0, 500)}`, { cause: error });
  }
}

export function forAllAsync<T>(
  inputs: fc.Arbitrary<T>,
  check: (input: T) => Promise<unknown>,
  cases = 150,
): Promise<void> {
  const property = fc.asyncProperty(inputs, async (input) => void (await check(input)));
  return fc.assert(property, settings(cases));
}

function settings(cases: number) {
  return { seed: SEED, numRuns: Math.ceil(cases * SCALE) };
}

/** A test's own timeout cannot interrupt a loop or a regular expression, but a script's can. */
export function withinLimit<T>(work: () => T, timeout = RUNAWAY_MS): T {
  Object.assign(globalThis, { limitedWork: work });
  return runInThisContext('limitedWork()', { timeout }) as T;
}

/** What was read, or undefined after a clear refusal. Any other error fails the test. */
export function valueOrRefusal<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    return expectClearRefusal(error);
  }
}

export function expectClearRefusal(error: unknown): undefined {
  if (!(error instanceof Refusal)) throw error;
  expectClear(error.message);
}

/** No generated input contains these words, so they can only come from a slip in the code. */
export function expectClear(message: string): void {
  expect(message.length).toBeGreaterThan(10);
  expect(message.length).toBeLessThanOrEqual(LONGEST_REFUSAL);
  expect(message).not.toMatch(/\[object |\bundefined\b|Cannot read prop|Cannot convert|call stack/);
}

/** Fails unless a property saw both outcomes, since either one alone would prove little. */
export function expectBothOutcomes(accepted: boolean[]): void {
  expect(new Set(accepted)).toEqual(new Set([true, false]));
}
