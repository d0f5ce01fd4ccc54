import { DURATION, milliseconds } from './duration.js';

/** A count of pods, or a percent of them such as `25%`. */
export type Amount = number | string;

/** Code that looks at `kind` switches over every case, so a new kind fails to compile there. */
export type Step =
  { kind: 'partition'; amount: Amount } | { kind: 'pause' } | { kind: 'timer'; ms: number };

export const EVERY_POD: Amount = '100%';

/** An amount that is written as text. */
export const AMOUNT = /^((100|\d{1,2}(\.\d+)?)%|\d{1,9})$/;

export function isAmount(value: unknown): value is Amount {
  if (typeof value === 'number') return Number.isSafeInteger(value) && value >= 0;
  return typeof value === 'string' && AMOUNT.test(value);
}

export function isStep(value: unknown): value is Amount {
  return (
    isAmount(value) || value === 'pause' || (typeof value === 'string' && DURATION.test(value))
  );
}

/** The steps as they run: 100% is implied at the end. */
export function readSteps(written: Amount[]): Step[] {
  const steps = written.map((step): Step => {
    if (step === 'pause') return { kind: 'pause' };
    if (DURATION.test(String(step))) return { kind: 'timer', ms: milliseconds(String(step)) };
    return { kind: 'partition', amount: step };
  });
  return written.at(-1) === EVERY_POD
    ? steps
    : [...steps, { kind: 'partition', amount: EVERY_POD }];
}

/** The partition that a step moves to: one, or none for a step that waits. */
export function amountsOf(step: Step): Amount[] {
  switch (step.kind) {
    case 'partition':
      return [step.amount];
    case 'pause':
    case 'timer':
      return [];
  }
}

export function countOf(amount: Amount, total: number, round: (share: number) => number): number {
  if (!String(amount).endsWith('%')) return Number(amount);
  // Floating point would put 7% of 100 a hair above 7, and round it up to 8.
  return round(Number(((parseFloat(String(amount)) * total) / 100).toFixed(6)));
}

/** How many pods are updated once all of these partitions are reached. None moves backward. */
export function partitionOf(amounts: Amount[], total: number): number {
  return Math.min(total, Math.max(0, ...amounts.map((each) => countOf(each, total, Math.ceil))));
}

export function budgetOf(maxUnavailable: Amount, total: number): number {
  return Math.max(1, countOf(maxUnavailable, total, Math.floor));
}
