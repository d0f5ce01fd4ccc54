/* What `--local` keeps between commands: a folder for each cluster, and in it one for each workload. */
import { createHash, randomBytes } from 'node:crypto';
import { chmod, link, mkdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { homedir, hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { Refusal } from '../core/api/refusal.js';
import { SHORT_NAMES, type Target } from '../core/api/target.js';
import { LOCAL_PREFIX } from '../core/hold/installation.js';
import type { Connection } from '../kube/connection/connection.js';

export interface StateFolder {
  /** Each workload has its own Temporal database, so a command's worker drives no other's run. */
  dir: string;
  /** Kept outside the database, so that a held workload is still ours after the history is lost. */
  installation: string;
}

/** With no target, a folder for plans, which leave no run open. */
export async function openStateFolder(
  { server, clusterKey }: Pick<Connection, 'server' | 'clusterKey'>,
  target: Target | undefined,
): Promise<StateFolder> {
  const cluster = join(stateRoot(), folderName(new URL(server).hostname, clusterKey));
  const name = target && `${target.namespace}_${SHORT_NAMES[target.kind]}_${target.name}`;
  const dir = join(cluster, name ? folderName(name, name) : 'plans');
  try {
    await mkdir(dir, { recursive: true, mode: 0o700 });
    await makePrivate(cluster);
    const file = join(cluster, 'installation');
    await createOnce(file, `${hostname().slice(0, 63)}-${randomBytes(4).toString('hex')}\n`);
    return { dir, installation: LOCAL_PREFIX + (await readFile(file, 'utf8')).trim() };
  } catch (error) {
    throw new Refusal(
      `Cannot keep the history in ${dir} (${(error as Error).message}). Set STAYPUT_STATE to another folder.`,
    );
  }
}

/** The folder may have been there already: restored from a cache, or made by another user. */
async function makePrivate(dir: string): Promise<void> {
  const { uid } = await stat(dir);
  if (uid !== (process.geteuid?.() ?? uid)) throw new Error(`${dir} belongs to another user`);
  await chmod(dir, 0o700);
}

/** Two commands may start at once. Both must read the same name, and neither half of one. */
async function createOnce(file: string, content: string): Promise<void> {
  const partial = `${file}.partial-${process.pid}`;
  await writeFile(partial, content);
  try {
    await link(partial, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  } finally {
    await rm(partial, { force: true });
  }
}

/** The URL is kept, so that a later command that drives the run judges its checks too. */
export async function rememberPrometheus(
  dir: string,
  given: string | undefined,
): Promise<string | undefined> {
  const file = join(dir, 'prometheus-url');
  if (given) await writeFile(file, given, { mode: 0o600 });
  return given ?? readFile(file, 'utf8').catch(() => undefined);
}

function stateRoot(): string {
  const { STAYPUT_STATE, XDG_STATE_HOME } = process.env;
  const home = XDG_STATE_HOME || join(homedir(), '.local', 'state');
  return resolve(STAYPUT_STATE || join(home, 'stayput'));
}

function folderName(readable: string, unique: string): string {
  const hash = createHash('sha256').update(unique).digest('hex').slice(0, 10);
  return `${readable.replace(/[^\w.-]/g, '_').slice(0, 100)}-${hash}`;
}
