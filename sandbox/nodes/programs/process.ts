import { type ChildProcessByStdio, type SpawnOptions, spawn } from 'node:child_process';
import { readFileSync, readlinkSync, realpathSync } from 'node:fs';
import { constants } from 'node:os';
import { dirname } from 'node:path';
import type { Readable } from 'node:stream';
import type { Processes } from '../../../local/processes/processes.js';

const LOG_CHARACTERS = 64 * 1024;

export interface Launch {
  command: string[];
  options: Pick<SpawnOptions, 'cwd' | 'uid' | 'gid' | 'env'>;
  processes: Processes;
}

export interface Outcome {
  /** False if there is no such program. */
  started: boolean;
  code: number;
  stdout: string;
  stderr: string;
}

/** A container that is an ordinary child process. When it ends, so does all that ran in it. */
export class ProgramProcess {
  log = '';
  /** Resolves with the exit code. */
  readonly ended: Promise<number>;
  private readonly main: ChildProcessByStdio<null, Readable, Readable>;
  /** How to kill each process group. */
  private readonly groups = new Map<number, () => void>();

  constructor(private readonly launch: Launch) {
    this.main = this.spawn(launch.command);
    const keep = (text: string): void => void (this.log = (this.log + text).slice(-LOG_CHARACTERS));
    for (const stream of [this.main.stdout, this.main.stderr]) stream.on('data', keep);
    this.ended = exitCodeOf(this.main, 'exit', keep).finally(() => this.kill());
  }

  /** The command runs to its end, as under containerd, even if its caller has disconnected. */
  async exec(command: string[], timeoutMs?: number): Promise<Outcome> {
    const child = this.spawn(command);
    const end = (): void => this.killGroup(child.pid ?? 0);
    const timer = timeoutMs === undefined ? undefined : setTimeout(end, timeoutMs);
    const output = { stdout: '', stderr: '' };
    child.stdout.on('data', (text: string) => (output.stdout += text));
    child.stderr.on('data', (text: string) => (output.stderr += text));
    const code = await exitCodeOf(child, 'close', (text) => (output.stderr += text));
    clearTimeout(timer);
    end();
    return { started: child.pid !== undefined, code, ...output };
  }

  async stop(graceMs: number): Promise<number> {
    this.main.kill('SIGTERM');
    const timer = setTimeout(() => this.kill(), graceMs);
    return this.ended.finally(() => clearTimeout(timer));
  }

  kill(): void {
    this.adoptDaemon();
    for (const group of [...this.groups.keys()]) this.killGroup(group);
  }

  /** PostgreSQL leaves its parent's process group, so its container names its PID_FILE. */
  adoptDaemon(): void {
    const { options, processes } = this.launch;
    if (!options.env?.PID_FILE) return;
    try {
      const pid = parseInt(readFileSync(options.env.PID_FILE, 'utf8'));
      // A stale file may name someone else's process by now.
      if (
        !readlinkSync(`/proc/${pid}/cwd`).startsWith(realpathSync(dirname(options.env.PID_FILE)))
      ) {
        return;
      }
      const [, , group] =
        readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [];
      if (group && !this.groups.has(Number(group))) {
        this.groups.set(Number(group), processes.adopt(Number(group)));
      }
    } catch {
      // It is not running.
    }
  }

  private killGroup(group: number): void {
    this.groups.get(group)?.();
    this.groups.delete(group);
  }

  private spawn([program = '', ...args]: string[]): ChildProcessByStdio<null, Readable, Readable> {
    const { options, processes } = this.launch;
    const child = spawn(program || 'false', args, {
      ...options,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    child.stdout.setEncoding('utf8');
    child.stderr.setEncoding('utf8');
    if (child.pid !== undefined) this.groups.set(child.pid, processes.adopt(child.pid));
    return child;
  }
}

function exitCodeOf(
  child: ChildProcessByStdio<null, Readable, Readable>,
  event: 'exit' | 'close',
  onError: (text: string) => void,
): Promise<number> {
  return new Promise((resolve) => {
    child.once('error', ({ message }) => {
      onError(message);
      resolve(127);
    });
    child.once(event, (code: number | null, signal: NodeJS.Signals) =>
      resolve(code ?? 128 + constants.signals[signal]),
    );
  });
}
