import fc from 'fast-check';
import { expect, test } from 'vitest';
import type * as z from 'zod';
import { LIMITS } from '../../../core/api/limits.js';
import * as requests from '../../../core/api/requests.js';
import { parse } from '../../../core/api/schema.js';
import { spec } from '../../../core/api/spec.js';
import { expectBothOutcomes, forAll, valueOrRefusal, withinLimit } from './fuzzing.js';
import { mutated, oddValue, repeated } from './inputs.js';
import { fleet, hooks, specs, target } from './samples.js';

const claims = { deleteClaims: ['data-cache-0'] };
const REQUESTS: [string, z.ZodType, unknown[]][] = [
  ['spec', spec, specs],
  ['fleet', requests.fleetRequest, [fleet]],
  [
    'replace',
    requests.replaceRequest,
    [{ target, pods: ['cache-0'], volumes: 'fresh', hooks, ...claims }],
  ],
  ['release', requests.releaseRequest, [{ target, force: true, timeout: '1m' }]],
  ['scale', requests.scaleRequest, [{ target, replicas: 3, timeout: '1m', ...claims }]],
  ['inspect', requests.inspectRequest, [{ target }]],
  ['pin', requests.pinRequest, [{ target, policy: 'Required' }]],
  ['unpin', requests.unpinRequest, [{ target, pods: ['cache-0'] }]],
];

// The client checks a request and sends the result as JSON, and the worker then checks that.
test.for(REQUESTS)('a damaged %s is refused, or reads the same twice', ([what, schema, valid]) => {
  for (const sample of valid) parse(schema, sample, what);
  const accepted: boolean[] = [];
  const inputs = fc.oneof({ arbitrary: mutated(...valid), weight: 9 }, oddValue);
  const cases = what === 'spec' ? 800 : 150;
  forAll(
    inputs,
    (input) => {
      const read = valueOrRefusal(() => parse(schema, input, what));
      accepted.push(read !== undefined);
      if (read === undefined) return;
      const sent: unknown = JSON.parse(JSON.stringify(read));
      expect(JSON.stringify(parse(schema, sent, what))).toBe(JSON.stringify(sent));
    },
    cases,
  );
  expectBothOutcomes(accepted);
});

test('text of the largest size is read or refused in any field', () => {
  const pieces = ['a', '0', '-', '.', '/', '%', 's', ' ', '\n', '*'];
  forAll(
    repeated(pieces, LIMITS.specBytes / 2 - 1000),
    (text) => {
      const http = { port: text.slice(0, 1024), headers: { a: text } };
      const inputs = [
        { target: { ...target, name: text } },
        { target: { ...target, namespace: text } },
        { target, change: { images: { app: text } } },
        { target, change: { images: { [text]: null } } },
        { target, steps: [text] },
        { target, maxUnavailable: text },
        { target, hooks: { afterReady: [{ http }] } },
        { target, [text]: 1 },
      ];
      for (const input of inputs) valueOrRefusal(() => parse(spec, input, 'spec'));
    },
    4,
  );
});

const numbered = (count: number) => Array.from({ length: count }, (_, index) => `k${index}`);

test.for([
  ['unknown keys', () => Object.fromEntries(numbered(45_000).map((key) => [key, 1]))],
  ['bad steps', () => ({ steps: numbered(45_000) })],
  ['bad hooks', () => ({ hooks: { afterReady: Array(150_000).fill({}) } })],
  ['bad names', () => ({ skip: Array(200_000).fill(0) })],
  ['levels', () => JSON.parse(`${'{"a":'.repeat(50_000)}1${'}'.repeat(50_000)}`) as object],
] as const)('a spec with very many %s is refused briefly', ([, fields]) => {
  const read = () => parse(spec, { target, ...fields() }, 'spec');
  expect(withinLimit(() => valueOrRefusal(read))).toBeUndefined();
});
