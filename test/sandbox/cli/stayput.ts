import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Cluster, expect } from '../../harness/index.js';

type Options = Parameters<Cluster['stayput']>[1];

/** Starts a command line, split at spaces. A busy machine must not pass for a dead worker. */
export function stayput(cluster: Cluster, line: string, options: Options = {}) {
  const env = { STAYPUT_WORKER_TIMEOUT: '1m', ...options.env };
  return cluster.stayput(line.split(' '), { ...options, env });
}

/** Runs it with `-o json`, and fails unless it exits with `code`. */
export async function json(cluster: Cluster, line: string, code = 0, options: Options = {}) {
  const outcome = await stayput(cluster, `${line} -o json`, options);
  expect(outcome.code, `stayput ${line}\n${outcome.stderr}${outcome.stdout}`).toBe(code);
  return JSON.parse(outcome.stdout);
}

/** The same without `-o json`. Resolves with all that it printed. */
export async function text(cluster: Cluster, line: string, code = 0, options: Options = {}) {
  const { stdout, stderr, code: actual } = await stayput(cluster, line, options);
  expect(actual, `stayput ${line}\n${stderr}${stdout}`).toBe(code);
  return stderr + stdout;
}

/** Writes a file that goes with the sandbox. */
export function file(cluster: Cluster, name: string, content: string | Buffer): string {
  const path = join(cluster.sandbox.dir, `${cluster.namespace}-${name}`);
  writeFileSync(path, content);
  return path;
}

export function writesOf(cluster: Cluster) {
  return cluster
    .workerRequests()
    .filter(({ verb, dryRun }) => !dryRun && !['get', 'list', 'watch'].includes(verb));
}

/** A module for `--codec`, which flips every bit. */
export function codecFile(cluster: Cluster): string {
  return file(
    cluster,
    'codec.mjs',
    `const flip = (bytes) => Buffer.from(bytes).map((byte) => byte ^ 0xff);
     const turn = (from, to) => async (payloads) => payloads.map((payload) =>
       Buffer.from(payload.metadata.encoding).toString() === from
         ? { metadata: { encoding: Buffer.from(to) }, data: flip(payload.data) }
         : payload);
     export default { encode: turn('json/plain', 'flipped'), decode: turn('flipped', 'json/plain') };`,
  );
}
