import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const START_TIMEOUT_MS = 120_000;

/** A program in a process group of its own, writing to a log file. */
export class Child {
  readonly pid: number | undefined;
  /** Resolves with a description of how it ended, for an error message. */
  readonly ended: Promise<string>;
  private exitDescription: string | undefined;
  private readonly process: ChildProcess;
  private readonly logStart: number;

  constructor(
    readonly name: string,
    command: string,
    args: string[],
    env: NodeJS.ProcessEnv,
    readonly logFile: string,
  ) {
    const log = openSync(logFile, 'a');
    this.logStart = statSync(logFile).size;
    // Detached, so that Ctrl-C reaches only the parent, which then stops things in order.
    this.process = spawn(command, args, { env, detached: true, stdio: ['ignore', log, log] });
    closeSync(log);
    this.pid = this.process.pid;
    this.ended = new Promise<string>((resolve) => {
      this.process.once('error', (error) => resolve(`could not start (${error.message})`));
      this.process.once('exit', (code, signal) =>
        resolve(`ended with ${signal ?? `code ${code}`}`),
      );
    }).then((how) => (this.exitDescription = how));
  }

  /** What this process has printed so far. */
  output(): string {
    return readFileSync(this.logFile).subarray(this.logStart).toString();
  }

  signal(signal: NodeJS.Signals): void {
    if (this.pid === undefined || this.exitDescription) return;
    try {
      process.kill(-this.pid, signal);
    } catch (error) {
      // These two mean that the process group has just ended.
      if (!['ESRCH', 'EPERM'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
    }
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.signal(signal);
    await this.ended;
  }

  /** Polls until `isUp` is true, and fails as soon as the process ends. */
  async until(isUp: () => Promise<unknown> | boolean, signal?: AbortSignal): Promise<void> {
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!(await Promise.resolve(isUp()).catch(() => false))) {
      if (this.exitDescription) throw this.failure(this.exitDescription);
      if (Date.now() > deadline) throw this.failure(`is not up after ${START_TIMEOUT_MS / 1000}s`);
      await sleep(50, null, { signal });
    }
  }

  async succeeds(signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    const kill = (): void => this.signal('SIGKILL');
    signal?.addEventListener('abort', kill);
    const how = await this.ended;
    signal?.removeEventListener('abort', kill);
    signal?.throwIfAborted();
    if (this.process.exitCode !== 0) throw this.failure(how);
  }

  private failure(what: string): Error {
    const tail = this.output().trim().split('\n').slice(-8).join('\n');
    return new Error(`${this.name} ${what}${tail && `:\n${tail}`}`);
  }
}
