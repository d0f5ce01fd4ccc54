import { afterAll, beforeAll, describe, inject, test } from 'vitest';
import { WORKER_NAMESPACE } from '../../sandbox/credentials.js';
import { APPROVALS } from './upgrade/approvals.js';
import { CLOSED_RUNS } from './upgrade/closed-runs.js';
import { MANAGED } from './upgrade/managed.js';
import { OPERATIONS } from './upgrade/operations.js';
import { PARENTS } from './upgrade/parents.js';
import { ROLLOUTS } from './upgrade/rollouts.js';
import { Upgrade } from './upgrade/stage.js';

const OF_BOTH = { ...APPROVALS, ...PARENTS, ...OPERATIONS, ...CLOSED_RUNS };
const RELEASES = [
  ['0.1.0', { ...OF_BOTH, ...ROLLOUTS }, []],
  ['0.2.0', { ...OF_BOTH, ...MANAGED }, ['--probe-namespace', WORKER_NAMESPACE]],
] as const;

// The release is built from git history. Without that history this fails, unless it is left out.
const leftOut = process.env.STAYPUT_TEST_SKIP?.split(',').includes('upgrade');

/** The first run on a machine installs and builds each release. */
const BUILD_MS = 600_000;

describe.skipIf(leftOut).concurrent.for(RELEASES)(
  'across an upgrade from %s',
  ([version, all, args]) => {
    let stories: Upgrade;

    beforeAll(async () => {
      stories = new Upgrade(inject('sandbox'));
      await stories.start(all, version, [...args]);
    }, BUILD_MS);
    afterAll(() => stories.stop());

    for (const name of Object.keys(all)) test(name, () => stories.outcome(name));
  },
);
