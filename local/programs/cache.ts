import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

export function defaultCache(): string {
  const { STAYPUT_CACHE, XDG_CACHE_HOME } = process.env;
  return STAYPUT_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'stayput');
}

/**
 * Makes a cache entry appear whole or not at all. Two processes may fill the same entry at once:
 * the first rename wins, so no lock is needed and none can go stale.
 */
export async function fillEntry(
  entry: string,
  fill: (target: string, scratch: string) => Promise<void>,
): Promise<void> {
  const cache = dirname(entry);
  await mkdir(cache, { recursive: true });
  await removePartialEntries(cache);
  const scratch = await mkdtemp(join(cache, `.partial-${process.pid}-`));
  try {
    const target = join(scratch, 'entry');
    await fill(target, scratch);
    await rename(target, entry).catch((error: unknown) => {
      if (!existsSync(entry)) throw error;
    });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Removes what killed processes left half done. */
async function removePartialEntries(cache: string): Promise<void> {
  for (const name of await readdir(cache)) {
    const owner = /^\.partial-(\d+)-/.exec(name)?.[1];
    if (owner && !isAlive(Number(owner))) {
      await rm(join(cache, name), { recursive: true, force: true });
    }
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
