/*
 * Only one Temporal server may have a database open. Its supervisor holds the newest of the files
 * lock.1, lock.2 and so on. The next takes a new number rather than replacing a dead one's file, so
 * that two which start together cannot both win.
 */
import { once } from 'node:events';
import { readFile, readdir, rm } from 'node:fs/promises';
import { type Socket, connect } from 'node:net';
import { join } from 'node:path';
import { isAlive } from './programs/cache.js';
import { createOnce } from './state-folder.js';

export interface Holder {
  pid: number;
  /** Where the supervisor listens, on loopback. */
  port: number;
  /** The supervisor says it first, since after a reboot another program may have that port. */
  token: string;
}

const KEPT_FILES = 10;
const SILENCE_MS = 10_000;

/** A connection to the lock's holder, if it is alive. */
export async function reachHolder(dir: string): Promise<Socket | undefined> {
  return reach(dir, await newest(dir));
}

/** False if another supervisor has it. */
export async function takeLock(dir: string, holder: Holder): Promise<boolean> {
  const last = await newest(dir);
  const other = await reach(dir, last);
  other?.destroy();
  if (other || !(await createOnce(fileOf(dir, last + 1), JSON.stringify(holder)))) return false;
  await rm(fileOf(dir, last - KEPT_FILES), { force: true });
  return true;
}

function fileOf(dir: string, number: number): string {
  return join(dir, `lock.${number}`);
}

async function newest(dir: string): Promise<number> {
  const numbers = (await readdir(dir)).map((name) => Number(/^lock\.(\d+)$/.exec(name)?.[1] ?? 0));
  return Math.max(0, ...numbers);
}

async function reach(dir: string, number: number): Promise<Socket | undefined> {
  const holder = await readFile(fileOf(dir, number), 'utf8')
    .then((text) => JSON.parse(text) as Holder)
    .catch(() => undefined);
  if (!holder || !isAlive(holder.pid)) return undefined;
  const socket = connect(holder.port, '127.0.0.1').on('error', () => undefined);
  const signal = AbortSignal.timeout(SILENCE_MS);
  const [first] = await Promise.race([
    once(socket, 'data', { signal }),
    once(socket, 'close'),
  ]).catch(() => []);
  if (String(first) === holder.token) return socket;
  socket.destroy();
  if (!signal.aborted) return undefined;
  throw new Error(
    `Process ${holder.pid} has the history in ${dir} open, and does not answer. If it is not Stayput's, delete ${fileOf(dir, number)}.`,
  );
}
