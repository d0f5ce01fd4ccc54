/*
 * Temporal's development server has no TLS and no users, and whoever reaches one of its ports acts
 * with the rights of the command's worker. So it runs in a network namespace of its own. The only way
 * in is a Unix socket in a private folder, to which each command forwards its own user's connections.
 */
import { execFile } from 'node:child_process';
import { delimiter } from 'node:path';
import { promisify } from 'node:util';
import { Refusal } from '../../core/api/refusal.js';
import { isSingleUser } from './own-user.js';

/** A new network namespace has its loopback interface down. */
const UNSHARE = ['-Urn', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];

/** How to start a program in a network namespace of its own. */
export function isolated(
  program: string,
  args: string[],
): { program: string; args: string[]; env: NodeJS.ProcessEnv } {
  if (isSingleUser()) return { program, args, env: process.env };
  // `ip` is often in a folder that only root has on the PATH.
  const PATH = [process.env.PATH, '/usr/sbin', '/sbin'].join(delimiter);
  return {
    program: 'unshare',
    args: [...UNSHARE, program, ...args],
    env: { ...process.env, PATH },
  };
}

/** Refuses if this machine does not let the user make a network namespace. */
export async function requireIsolation(): Promise<void> {
  if (isSingleUser()) return;
  const { program, args, env } = isolated('true', []);
  await promisify(execFile)(program, args, { env }).catch(
    ({ stderr, message }: Error & { stderr: string }) => {
      throw new Refusal(
        `--local keeps this machine's other users out of its Temporal with Linux's unshare and ip, which failed (${stderr.trim() || message}). ` +
          'If nobody else runs programs here, as on a laptop or in a CI job, set STAYPUT_SINGLE_USER=true.',
      );
    },
  );
}
