import fc from 'fast-check';
import { expect, test } from 'vitest';
import { idOf, scaleId, subjectOfId } from '../../core/api/subject.js';
import { KINDS, type Target, lockId } from '../../core/api/target.js';
import { idUnder } from '../../core/api/temporal-names.js';

const named = (longest: number) =>
  fc.string({ unit: fc.constantFrom(...'ab0'), minLength: 1, maxLength: longest, size: 'max' });
const targets = fc.record(
  { kind: fc.constantFrom(...KINDS), namespace: named(63), name: named(253) },
  { noNullPrototype: true },
);
const queues = fc.string({
  unit: fc.constantFrom('q', '/', '~', 'é', '語', '😀'),
  minLength: 1,
  maxLength: 100,
  size: 'max',
});

function idsOf(queue: string, target: Target): string[] {
  const [lock, fleet] = [lockId(queue, target), idOf(queue, { fleet: target.name })];
  const under = ['notify', 'inspect/0a1b2c3d'].map((suffix) => idUnder(lock, suffix));
  return [lock, scaleId(queue, target), ...under, fleet, idUnder(fleet, 'notify')];
}

test('every ID has at most 255 bytes of whole characters, and one that fits is spelled out', () => {
  const property = fc.property(queues, targets, (queue, target) => {
    const lock = `${queue}/${target.namespace}/${target.kind.toLowerCase()}/${target.name}`;
    const fleet = `${queue}/fleet/${target.name}`;
    const suffixes = ['', '/scale', '/notify', '/inspect/0a1b2c3d'];
    const wholes = [...suffixes.map((suffix) => lock + suffix), fleet, `${fleet}/notify`];
    for (const [index, id] of idsOf(queue, target).entries()) {
      expect(Buffer.byteLength(id)).toBeLessThanOrEqual(255);
      expect(id).not.toMatch(/\p{Cs}/u);
      expect(id === wholes[index]).toBe(Buffer.byteLength(wholes[index]) <= 255);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('workloads whose names differ only at the end share no ID', () => {
  const property = fc.property(queues, targets, (queue, target) => {
    const ids = ['x', 'y'].flatMap((last) => idsOf(queue, { ...target, name: target.name + last }));
    expect(new Set(ids).size).toBe(ids.length);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a run's ID and memo give its subject back", () => {
  const property = fc.property(queues, targets, (queue, target) => {
    const fleet = { fleet: target.name };
    expect(subjectOfId(queue, lockId(queue, target), { target })).toEqual(target);
    expect(subjectOfId(queue, scaleId(queue, target), { target })).toEqual(target);
    expect(subjectOfId(queue, idOf(queue, fleet), fleet)).toEqual(fleet);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

const long: Target = { kind: 'Deployment', namespace: 'shop', name: 'w'.repeat(253) };

test.for([
  undefined,
  { target: { ...long, name: 'other' } },
  { target: { ...long, name: 7 } },
  { target: 'web' },
  { fleet: 'all' },
])('an ID that was cut has no subject if the memo is not its own (%#)', (memo) => {
  expect(subjectOfId('eu', lockId('eu', long), memo)).toBeUndefined();
});

test('the lock of a long name stays as it is, since open runs hold it', () => {
  expect(lockId('eu', long)).toBe(`eu/shop/deployment/${'w'.repeat(221)}~14ewv0211bb2vt`);
});
