import { afterAll, beforeAll, describe, inject, test } from 'vitest';
import { WORKER_NAMESPACE } from '../../sandbox/credentials.js';
import { MANAGED } from './upgrade/managed.js';
import { CLIENTS, OPERATIONS } from './upgrade/operations.js';
import { buildRelease } from './upgrade/release.js';
import { ROLLOUTS } from './upgrade/rollouts.js';
import { SideBySide } from './upgrade/side-by-side.js';

const RELEASES = [
  ['0.1.0', { ...ROLLOUTS, ...OPERATIONS, ...CLIENTS }, []],
  ['0.2.0', MANAGED, ['--probe-namespace', WORKER_NAMESPACE]],
] as const;

// The release is built from git history. Without that history this fails, unless it is left out.
const leftOut = process.env.STAYPUT_TEST_SKIP?.split(',').includes('upgrade');

describe.skipIf(leftOut).concurrent.for(RELEASES)(
  'across an upgrade from %s',
  ([version, all, args]) => {
    let stories: SideBySide;

    beforeAll(async () => {
      stories = new SideBySide(inject('sandbox'));
      await stories.start(all, await buildRelease(version), [...args]);
    });
    afterAll(() => stories.stop());

    for (const name of Object.keys(all)) test(name, () => stories.outcome(name));
  },
);
