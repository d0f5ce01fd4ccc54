import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, type Launch, follow } from './command.js';

const SHUTDOWN_MS = 5000;

/** A worker process that one test may kill and freeze. */
export class PrivateWorker {
  private readonly runs: Command[] = [];

  constructor(
    readonly taskQueue: string,
    private readonly launch: Launch,
  ) {}

  get pid(): number | undefined {
    return this.current.pid;
  }

  async start(): Promise<this> {
    this.runs.push(follow(this.launch));
    await this.current.prints('"msg":"worker ready"');
    return this;
  }

  async kill(): Promise<void> {
    this.current.kill('SIGKILL');
    await this.current;
  }

  /** Asks for a clean shutdown. Resolves with how it ended, such as `ended with code 0`. */
  async stop(): Promise<string> {
    this.current.kill('SIGTERM');
    return `ended with code ${(await this.current).code}`;
  }

  /** A worker that stops cleanly leaves its process warm for the next test. */
  async close(): Promise<void> {
    await Promise.race([this.stop(), sleep(SHUTDOWN_MS, undefined, { ref: false })]);
    await this.kill();
  }

  freeze(): void {
    this.current.kill('SIGSTOP');
  }

  wake(): void {
    this.current.kill('SIGCONT');
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  /** All that it has printed, across restarts. */
  output(): string {
    return this.runs.map((run) => run.output()).join('');
  }

  logs(): Record<string, unknown>[] {
    const lines = this.output().split('\n').slice(0, -1);
    return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
  }

  private get current(): Command {
    return this.runs.at(-1) as Command;
  }
}
