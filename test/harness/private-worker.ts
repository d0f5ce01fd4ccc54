import { readFileSync } from 'node:fs';
import type { Child } from '../../local/processes/child.js';
import type { Processes } from '../../local/processes/processes.js';
import { type WorkerLaunch, startWorker } from '../../sandbox/worker.js';

/** A worker process that one test may kill and freeze. */
export class PrivateWorker {
  private child!: Child;

  constructor(
    private readonly processes: Processes,
    readonly taskQueue: string,
    private readonly launch: WorkerLaunch,
  ) {}

  async start(): Promise<this> {
    this.child = await startWorker(this.processes, this.launch);
    return this;
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  kill(): Promise<void> {
    return this.child.kill('SIGKILL');
  }

  /** Asks for a clean shutdown. Resolves with how it ended, such as `ended with code 0`. */
  stop(): Promise<string> {
    this.child.signal('SIGTERM');
    return this.child.ended;
  }

  freeze(): void {
    this.child.signal('SIGSTOP');
  }

  wake(): void {
    this.child.signal('SIGCONT');
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  /** All that it has printed, across restarts. */
  output(): string {
    return readFileSync(this.child.logFile, 'utf8');
  }

  logs(): Record<string, unknown>[] {
    const lines = this.output().split('\n').slice(0, -1);
    return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
  }
}
