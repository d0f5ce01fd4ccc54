import { closeSync, fstatSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { tryLock, unlock } from 'fs-native-extensions';

/** How often a process looks at a lock that it waits for. */
export const POLL_MS = 40;

/**
 * - `server`: the supervisor has it alone, so only one Temporal has the database open.
 * - `commands`: every command shares it. The supervisor ends once it can have it alone.
 * - `drivers`: the commands that drive the run share it.
 */
type Name = 'server' | 'commands' | 'drivers';
type Mode = 'shared' | 'exclusive';

/** A lock of the operating system on a file in a state folder. Even `kill -9` releases it. */
export class Lock {
  readonly file: string;
  readonly fd: number;

  constructor(dir: string, name: Name) {
    this.file = join(dir, `${name}.lock`);
    this.fd = openSync(this.file, 'a+', 0o600);
  }

  tryTake(mode: Mode): boolean {
    return tryLock(this.fd, { shared: mode === 'shared' });
  }

  release(): void {
    unlock(this.fd);
  }

  /** Whether it could be taken now. Only for a lock that this object does not hold. */
  isFree(mode: Mode): boolean {
    if (!this.tryTake(mode)) return false;
    this.release();
    return true;
  }

  isDeleted(): boolean {
    return fstatSync(this.fd).nlink === 0;
  }

  /** A child process that was given `fd` goes on holding the lock. */
  close(): void {
    closeSync(this.fd);
  }
}
