import { expect, test } from 'vitest';
import { checkServerVersion } from '../../worker/temporal-features.js';

test.for(['1.9.2', '1.19.1', '1.24.2'])('Temporal server %s is refused', (version) => {
  expect(() => checkServerVersion(version)).toThrow(
    `Temporal server ${version} is too old. Stayput needs 1.25 or later.`,
  );
});

test.for([
  ['1.25.0', ['task priorities', 'one that was reset']],
  ['1.28.0', []],
  ['1.31.0-150.0', []],
  ['2.0.0', []],
  ['', []],
] as const)('server version "%s" is warned of for %j', ([version, features]) => {
  expect(checkServerVersion(version)).toEqual(
    features.map((feature) => expect.stringContaining(feature)),
  );
});
