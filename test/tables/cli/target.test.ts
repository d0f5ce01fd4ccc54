import fc from 'fast-check';
import { expect, test } from 'vitest';
import { podNames, readSubject, readTarget, takeTarget } from '../../../cli/input/target.js';
import { Refusal } from '../../../core/api/refusal.js';
import { target } from '../../../core/api/schema.js';

test.for([
  ['sts/cache', 'StatefulSet'],
  ['statefulset cache', 'StatefulSet'],
  ['StatefulSets.apps/cache', 'StatefulSet'],
  ['statefulset.v1.apps/cache', 'StatefulSet'],
  ['ds cache', 'DaemonSet'],
  ['deploy/cache', 'Deployment'],
  ['deployment.apps/cache', 'Deployment'],
])('%s is a %s', ([typed, kind]) => {
  expect(readTarget(typed.split(' '))).toEqual({ kind, name: 'cache', namespace: 'default' });
});

test.for([
  ['cache', /needs its kind/],
  ['job/cache', /not a StatefulSet/],
  ['fleet/spring', /not a StatefulSet/],
  ['sts', /Which StatefulSet/],
  ['sts/prod/cache', /namespace with -n/],
  ['sts/Cache', /not a valid name/],
  ['sts/a sts/b', /Unexpected "sts\/b"/],
] as const)('%s is refused', ([typed, cause]) => {
  expect(() => readTarget(typed.split(' '))).toThrow(cause);
});

test('a fleet is a subject of signals and status', () => {
  expect(readSubject(['fleet/spring'])).toEqual({ fleet: 'spring' });
});

test('pods follow the target, as names or as kubectl prints them', () => {
  const [, rest] = takeTarget(['sts', 'cache', 'cache-0', 'pod/cache-1', 'cache-0']);
  expect(podNames(rest)).toEqual(['cache-0', 'cache-1']);
});

test('any words give a target that the schema accepts, or a refusal', () => {
  const piece = fc.oneof(fc.constantFrom('sts', 'ds', '/', '.apps', 'a', '-'), fc.string());
  const word = fc.array(piece, { maxLength: 3 }).map((pieces) => pieces.join(''));
  const property = fc.property(fc.array(word, { maxLength: 3 }), (words) => {
    let read;
    try {
      read = readTarget(words);
    } catch (error) {
      return void expect(error).toBeInstanceOf(Refusal);
    }
    expect(target.parse(read)).toEqual(read);
  });
  fc.assert(property, { seed: 7, numRuns: 3000 });
});
