import { afterAll, beforeAll, describe, inject, test } from 'vitest';
import { CLIENTS, OPERATIONS } from '../upgrade/operations.js';
import { buildRelease } from '../upgrade/release.js';
import { ROLLOUTS } from '../upgrade/rollouts.js';
import { SideBySide } from '../upgrade/side-by-side.js';

const STORIES = { ...ROLLOUTS, ...OPERATIONS, ...CLIENTS };

// The release is built from git history. Without that history this fails, unless it is left out.
const leftOut = process.env.STAYPUT_TEST_SKIP?.split(',').includes('upgrade');

describe.skipIf(leftOut).concurrent('across an upgrade from the released worker', () => {
  let stories: SideBySide;

  beforeAll(async () => {
    stories = new SideBySide(inject('sandbox'));
    await stories.start(STORIES, await buildRelease());
  });
  afterAll(() => stories.stop());

  for (const name of Object.keys(STORIES)) test(name, () => stories.outcome(name));
});
