import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { RELEASE } from '../../core/api/release.js';

test("runs are marked with the package's version, so that an upgrade resets them", () => {
  const { version } = JSON.parse(
    readFileSync(new URL('../../package.json', import.meta.url), 'utf8'),
  );
  expect(RELEASE).toBe(version);
});
