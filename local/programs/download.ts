import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { chmod, mkdir, rename } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import type { Request } from 'got';
import { proxyAgents } from '../../kube/connection/proxy.js';
import type { Release } from './source.js';

const SILENCE_MS = 60_000;

export interface DownloadOptions {
  /** A server that has each release URL under `<mirror>/<host>/<path>`. */
  mirror?: string;
  onProgress?: (message: string) => void;
  signal?: AbortSignal;
}

/** Puts a release's program at `file`, once its checksum has been verified. */
export async function download(
  release: Release,
  file: string,
  scratch: string,
  options: DownloadOptions,
): Promise<void> {
  const name = basename(release.url);
  const saved = join(scratch, name);
  const expected = checksumOf(name, await get(release.checksumsUrl, options, text));
  await get(release.url, options, (body) => save(body, saved, options));
  const hash = createHash('sha256');
  await pipeline(createReadStream(saved), hash);
  const actual = hash.digest('hex');
  if (actual !== expected) {
    throw new Error(`${name} has the checksum ${actual}, but ${expected} was published`);
  }
  if (release.member) {
    await promisify(execFile)('tar', ['-xf', saved, '-C', scratch, release.member]);
  }
  await mkdir(dirname(file), { recursive: true });
  await rename(release.member ? join(scratch, release.member) : saved, file);
  await chmod(file, 0o755);
}

async function get<T>(
  url: string,
  { mirror, signal: interrupt }: DownloadOptions,
  read: (body: Request) => Promise<T>,
): Promise<T> {
  const address = mirror ? url.replace('https:/', mirror) : url;
  const { got, HTTPError } = await import('got');
  // Each socket leaves a listener on its signal, and Node warns once a signal has ten.
  const signal = interrupt && AbortSignal.any([interrupt]);
  const agent = await proxyAgents(signal);
  const body = got.stream(address, { agent, signal, timeout: { socket: SILENCE_MS } });
  try {
    return await read(body);
  } catch (error) {
    const why =
      error instanceof HTTPError ? `HTTP ${error.response.statusCode}` : (error as Error).message;
    throw new Error(`${address}: ${why}`, { cause: error });
  } finally {
    // Otherwise got goes on listening to the signal, and a later Ctrl-C raises an uncaught error.
    body.destroy();
  }
}

/** Reads both a lone checksum and a `sha256sum` listing. */
function checksumOf(name: string, listing: string): string {
  for (const line of listing.split('\n')) {
    const [sum = '', file = name] = line.trim().split(/\s+\*?/);
    if (/^[0-9a-f]{64}$/.test(sum) && basename(file) === name) return sum;
  }
  throw new Error(`no checksum is published for ${name}`);
}

function save(body: Request, file: string, { onProgress }: DownloadOptions): Promise<void> {
  let reported = 0;
  body.on('downloadProgress', ({ percent: fraction }) => {
    const percent = Math.floor(fraction * 5) * 20;
    if (percent > reported) onProgress?.(`Downloading ${basename(file)}: ${percent}%`);
    reported = percent;
  });
  return pipeline(body, createWriteStream(file));
}
