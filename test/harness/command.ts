import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Changes } from './changes.js';

export interface CommandOptions {
  stdin?: string;
  /** Added to the sandbox's. An undefined value removes a variable. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

export interface Outcome {
  /** Null when a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Await it for the outcome, or steer it meanwhile. */
export interface Command extends Promise<Outcome> {
  /** Resolves with all output so far, once it has this in it. */
  prints(text: string | RegExp): Promise<string>;
  /** Both streams so far. */
  output(): string;
  pid?: number;
  kill(signal?: NodeJS.Signals): void;
}

export type Stream = 'stdout' | 'stderr';

/** Starts a program. `ended` resolves with its exit code, after the last of its output. */
export type Launch = (onOutput: (stream: Stream, text: string) => void) => {
  pid?: number;
  ended: Promise<number | null>;
  kill(signal?: NodeJS.Signals): void;
};

export function command(
  program: string,
  args: string[],
  { stdin, env, cwd }: CommandOptions = {},
): Command {
  return follow((onOutput) => {
    const child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
    for (const stream of ['stdout', 'stderr'] as const) {
      child[stream].setEncoding('utf8').on('data', (text: string) => onOutput(stream, text));
    }
    // A program may well exit without reading its input.
    child.stdin.on('error', () => undefined).end(stdin);
    return {
      pid: child.pid,
      ended: once(child, 'close').then(([code]) => code as number | null),
      kill: (signal) => void child.kill(signal),
    };
  });
}

export function follow(launch: Launch): Command {
  const changes = new Changes();
  const streams = { stdout: '', stderr: '' };
  const { pid, ended, kill } = launch((stream, text) => {
    streams[stream] += text;
    changes.notify();
  });
  let hasEnded = false;
  const outcome = ended.then((code) => {
    hasEnded = true;
    changes.notify();
    return { code, ...streams };
  });
  const output = () => streams.stdout + streams.stderr;
  const prints = async (text: string | RegExp) => {
    const has = () => (typeof text === 'string' ? output().includes(text) : text.test(output()));
    await changes.until(
      () => hasEnded || has(),
      () => `${text} in:\n${output()}`,
    );
    if (!has()) throw new Error(`The command ended without printing ${text}:\n${output()}`);
    return output();
  };
  return Object.assign(outcome, { pid, prints, output, kill });
}
