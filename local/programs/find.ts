import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { devNull } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { defaultCache, fillEntry } from './cache.js';
import { install } from './conda.js';
import { type DownloadOptions, download } from './download.js';
import type { Source } from './source.js';

export interface FindOptions extends DownloadOptions {
  cache?: string;
  /** Where to look for programs and installers. Default: PATH. */
  searchPath?: string;
}

/** The program's path: from PATH, else the cache, else conda-forge, else its own release. */
export async function findProgram(
  name: string,
  source: Source,
  options: FindOptions,
): Promise<string> {
  const { file = name } = source;
  return (await installed(file, source, options)) ?? cached(file, source, options);
}

export function cacheOf({ cache = defaultCache() }: FindOptions): string {
  return resolve(cache, `${process.platform}-${process.arch}`);
}

export function installerOf(
  options: FindOptions,
  tools = ['micromamba', 'mamba', 'conda'],
): string | undefined {
  return tools.flatMap((tool) => onPath(tool, options))[0];
}

function onPath(name: string, { searchPath = process.env.PATH ?? '' }: FindOptions): string[] {
  const folders = searchPath.split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).filter((file) => existsSync(file));
}

async function installed(
  name: string,
  source: Source,
  options: FindOptions,
): Promise<string | undefined> {
  const [file] = onPath(name, options);
  if (!file) return undefined;
  const execOptions = { timeout: 10_000, env: { ...process.env, KUBECONFIG: devNull } };
  const answer = await promisify(execFile)(file, source.versionArgs, execOptions).catch(
    () => undefined,
  );
  return answer && source.isSuitable(answer.stdout || answer.stderr) ? file : undefined;
}

async function cached(name: string, source: Source, options: FindOptions): Promise<string> {
  const cache = cacheOf(options);
  const release = createHash('sha256').update(source.release.url).digest('hex').slice(0, 8);
  const fromConda = join(cache, `conda-${source.conda.replace('=', '-')}`);
  const fromRelease = join(cache, `${name}-${release}`);
  const inside = (entry: string): string => join(entry, 'bin', name);
  const ready = [fromConda, fromRelease].map(inside).find((file) => existsSync(file));
  if (ready) return ready;

  const failures: string[] = [];
  const attempt = async (
    entry: string,
    fill: Parameters<typeof fillEntry>[1],
  ): Promise<boolean> => {
    await fillEntry(entry, fill).catch((error: Error) => failures.push(error.message));
    options.signal?.throwIfAborted();
    return existsSync(inside(entry));
  };
  const installer = installerOf(options);
  if (installer) {
    options.onProgress?.(`Fetching ${source.conda} from conda-forge, once`);
    const done = await attempt(fromConda, (target, scratch) =>
      install(installer, source.conda, target, scratch, options),
    );
    if (done) return inside(fromConda);
  }
  options.onProgress?.(`Downloading ${source.release.url}, once`);
  const done = await attempt(fromRelease, (target, scratch) =>
    download(source.release, inside(target), scratch, options),
  );
  if (done) return inside(fromRelease);
  const advice = `Put ${name} on PATH${installer ? '' : ', or install micromamba'}.`;
  throw new Error(`Cannot get ${name}: ${failures.join('; ')}. ${advice}`);
}
