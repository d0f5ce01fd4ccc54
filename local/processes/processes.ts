import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { built } from './built.js';
import { Child } from './child.js';

/** Child processes that never outlive this one. Their logs go to `directory`. */
export class Processes {
  private readonly children = new Set<Child>();
  private readonly reaper: ChildProcessByStdio<Writable, null, null>;
  private readonly reaped: Promise<unknown>;
  private stopped = false;

  constructor(
    private readonly directory: string,
    /** A folder to remove once they have ended, even if this process is killed. */
    { remove }: { remove?: string } = {},
  ) {
    const args = [built('local/processes/reaper.js'), ...(remove ? [remove] : [])];
    this.reaper = spawn(process.execPath, args, {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    // Without its reaper, stop() still ends every child.
    this.reaper.stdin.on('error', () => undefined);
    this.reaped = once(this.reaper, 'exit');
  }

  /** `env` is added to this process's own; an undefined value removes a variable. */
  start(name: string, command: string, args: string[], env: NodeJS.ProcessEnv = {}): Child {
    if (this.stopped) throw new Error(`Cannot start ${name}: this program is shutting down.`);
    const log = join(this.directory, `${name}.log`);
    const child = new Child(name, command, args, { ...process.env, ...env }, log);
    if (child.pid === undefined) return child;
    this.children.add(child);
    this.reaper.stdin.write(`+${child.pid}\n`);
    void child.ended.then(() => {
      this.children.delete(child);
      if (this.reaper.stdin.writable) this.reaper.stdin.write(`-${child.pid}\n`);
    });
    return child;
  }

  /** Has a process group that was started elsewhere killed too. Returns how to kill it sooner. */
  adopt(group: number): () => void {
    this.reaper.stdin.write(`+${group}\n`);
    return () => {
      try {
        process.kill(-group, 'SIGKILL');
      } catch {
        // All of its processes have ended.
      }
      this.reaper.stdin.write(`-${group}\n`);
    };
  }

  pids(): number[] {
    return [this.reaper, ...this.children].flatMap(({ pid }) => pid ?? []);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all([...this.children].map((child) => child.kill()));
    this.reaper.stdin.end();
    await this.reaped;
  }
}

/** Removes every variable with that prefix, which a program would read as its own settings. */
export function without(prefix: string): NodeJS.ProcessEnv {
  const names = Object.keys(process.env).filter((name) => name.startsWith(prefix));
  return Object.fromEntries(names.map((name) => [name, undefined]));
}
