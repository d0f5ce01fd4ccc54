import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { defaultCache, fillEntry } from '../../../local/programs/cache.js';

const COMMITS = {
  '0.1.0': '5a4280fc16fd33ce5786690b0b1c9974ca6144e7',
  '0.2.0': '6afdda885a6fb1986d15c1a772a3337f4da130c1',
};

export type Version = keyof typeof COMMITS;

const checkout = fileURLToPath(new URL('../../..', import.meta.url));
const run = promisify(execFile);

/** Builds the release from git history, once, and resolves with the folder that it was built to. */
export async function buildRelease(version: Version): Promise<string> {
  const commit = COMMITS[version];
  // Checked even when the build is cached, so that one checkout behaves the same on every machine.
  await run('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: checkout }).catch((cause) => {
    throw new Error(
      `The upgrade test builds commit ${commit.slice(0, 7)}, which this checkout does not have. ` +
        'Run `git fetch --unshallow`, or leave the test out with STAYPUT_TEST_SKIP=upgrade.',
      { cause },
    );
  });
  const entry = join(defaultCache(), `release-${commit.slice(0, 7)}`);
  if (!existsSync(entry)) {
    await fillEntry(entry, async (target, scratch) => {
      const archive = join(scratch, 'source.tar');
      await mkdir(target);
      await run('git', ['archive', '--output', archive, commit], { cwd: checkout });
      await run('tar', ['-xf', archive], { cwd: target });
      // With the packages that it was released with, so that its histories are what users have.
      await run('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: target });
      await run('npm', ['run', '--silent', 'build'], { cwd: target });
    });
  }
  return join(entry, 'dist');
}
