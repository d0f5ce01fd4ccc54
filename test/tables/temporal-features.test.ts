import { expect, test } from 'vitest';
import { checkServerFeatures } from '../../worker/temporal-features.js';

const since118 = { upsertMemo: true, encodedFailureAttributes: true };
const since120 = { ...since118, sdkMetadata: true };

test.for([
  [{}, 'This Temporal server lacks memo upserts, SDK metadata, encoded failures.'],
  [
    { serverVersion: '1.19.1', capabilities: since118 },
    '1.19.1 lacks SDK metadata. Stayput needs 1.20',
  ],
] as const)('the server %j is refused by what it lacks', ([info, why]) => {
  expect(() => checkServerFeatures(info)).toThrow(why);
});

test.for([
  ['1.24.2', ['user metadata', 'task priorities']],
  ['1.25.0', ['task priorities']],
  ['1.28.0', []],
  ['1.31.0-150.0', []],
  ['', []],
] as const)('server version "%s" is warned of for %j', ([serverVersion, features]) => {
  expect(checkServerFeatures({ serverVersion, capabilities: since120 })).toEqual(
    features.map((feature) => expect.stringContaining(feature)),
  );
});
