import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { chmod, mkdir, rename } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import type { Release } from './source.js';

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
  const expected = checksumOf(name, await (await get(release.checksumsUrl, options)).text());
  const saved = join(scratch, name);
  const actual = await save(await get(release.url, options), saved, options);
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

async function get(url: string, { mirror, signal }: DownloadOptions): Promise<Response> {
  const address = mirror ? url.replace('https:/', mirror) : url;
  const response = await fetch(address, { signal }).catch((error: Error) => {
    throw new Error(`${address}: ${(error.cause as Error | undefined)?.message ?? error.message}`);
  });
  if (!response.ok) throw new Error(`${address}: HTTP ${response.status}`);
  return response;
}

/** Reads both a lone checksum and a `sha256sum` listing. */
function checksumOf(name: string, listing: string): string {
  for (const line of listing.split('\n')) {
    const [sum = '', file = name] = line.trim().split(/\s+\*?/);
    if (/^[0-9a-f]{64}$/.test(sum) && basename(file) === name) return sum;
  }
  throw new Error(`no checksum is published for ${name}`);
}

async function save(response: Response, file: string, options: DownloadOptions): Promise<string> {
  const hash = createHash('sha256');
  const total = Number(response.headers.get('content-length'));
  async function* chunks(): AsyncGenerator<Uint8Array> {
    let received = 0;
    let reported = 0;
    for await (const chunk of response.body ?? []) {
      hash.update(chunk);
      received += chunk.length;
      const percent = total ? Math.floor((received / total) * 5) * 20 : 0;
      if (percent > reported) options.onProgress?.(`Downloading ${basename(file)}: ${percent}%`);
      reported = percent;
      yield chunk;
    }
  }
  await pipeline(chunks, createWriteStream(file), { signal: options.signal });
  return hash.digest('hex');
}
