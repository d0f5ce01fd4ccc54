import fc from 'fast-check';
import { expect, test } from 'vitest';
import { amountOf, quantity } from '../../../core/objects/quantity.js';
import { expectBothOutcomes, forAll } from './fuzzing.js';
import { ANNOTATION_BYTES, jumble, oddValue, repeated } from './inputs.js';

/** Each suffix in billionths, so that the model needs only whole numbers. */
const SUFFIXES = new Map<string, bigint>([
  ...['n', 'u', 'm', '', 'k', 'M', 'G'].map((name, n) => [name, 1000n ** BigInt(n)] as const),
  ...['Ki', 'Mi', 'Gi'].map((name, n) => [name, 1024n ** BigInt(n + 1) * 10n ** 9n] as const),
  ...[-3, 0, 2, 6].map((power) => [`e${power}`, 10n ** BigInt(9 + power)] as const),
]);
const PIECES = ['0', '1', '9', '.', '-', '+', 'e', 'E', 'i', 'K', 'M', 'm', 'x', ' ', 'Infinity'];

const roundUp = (amount: bigint, unit: bigint) => Number((amount + unit - 1n) / unit);

test('a quantity is rounded up to millicores and bytes, as exact arithmetic does', () => {
  const hundredths = fc.oneof(fc.nat(300), fc.nat(50_000));
  forAll(
    fc.tuple(hundredths, fc.constantFrom(...SUFFIXES)),
    ([count, [suffix, size]]) => {
      const text = `${count / 100}${suffix}`;
      const exact = BigInt(count) * size;
      expect(amountOf('memory', text)).toBe(roundUp(exact, 10n ** 11n));
      expect(amountOf('cpu', text)).toBe(roundUp(exact, 10n ** 8n) / 1000);
    },
    500,
  );
});

test('any other value is a finite number that reads back, or is not a number', () => {
  const accepted: boolean[] = [];
  forAll(
    fc.oneof(jumble(PIECES, 4), oddValue),
    (value) => {
      const amount = quantity(value as string);
      accepted.push(!Number.isNaN(amount));
      if (Number.isNaN(amount)) return;
      expect(amount).toSatisfy(Number.isFinite);
      expect(quantity(String(amount)) === amount).toBe(true);
    },
    500,
  );
  expectBothOutcomes(accepted);
});

test('a very long one is never infinite', () => {
  forAll(
    repeated(PIECES, ANNOTATION_BYTES),
    (text) => expect(Math.abs(quantity(text))).not.toBe(Infinity),
    50,
  );
});
