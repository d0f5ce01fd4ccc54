import { join } from 'node:path';
import type { Child } from '../../local/processes/child.js';
import { WORKER_NAMESPACE } from '../../sandbox/credentials.js';
import type { SandboxAddress } from '../../sandbox/index.js';
import { Processes } from '../../local/processes/processes.js';
import { type Meddling, Relay, type Write } from './relay.js';

export type Meddler = (write: Write, worker: number) => Meddling | undefined;

/** A new worker costs as much CPU as several trials do, and each mishap hits every trial. */
const REST_MS = 25_000;
/** With both workers dead, every rollout stands still for seconds. */
const OUTAGE_EVERY_MS = 180_000;
/** Trades memory for CPU, which is what limits a run. */
const ROOMY_HEAP = { NODE_OPTIONS: '--max-semi-space-size=64' };

export interface Launch {
  /** The compiled command that the workers run. */
  main: string;
  namespaces: string[];
  args: string[];
  /** Further arguments for the first worker. */
  webhook: string[];
}

/** Two workers on one task queue, each behind a relay. */
export class WorkerPool {
  /** By namespace. */
  readonly meddlers = new Map<string, Meddler>();
  /** Failures that belong to no single trial: a worker ended by itself, or wrote out of its scope. */
  readonly troubles: string[] = [];
  isLaunching = false;
  private readonly processes: Processes;
  private readonly relays: Relay[] = [];
  private readonly workers: Child[] = [];
  private readonly killed = new WeakSet<Child>();
  private wholeSince = 0;
  private lastOutage = 0;
  private mishap?: Promise<void>;

  constructor(
    private readonly sandbox: SandboxAddress,
    readonly taskQueue: string,
    private readonly how: Launch,
    private readonly whileUp: <T>(work: () => Promise<T>) => Promise<T>,
  ) {
    this.processes = new Processes(sandbox.dir);
  }

  get isWhole(): boolean {
    return this.mishap === undefined && Date.now() - this.wholeSince > REST_MS;
  }

  get mayAllDie(): boolean {
    return this.isWhole && Date.now() - this.lastOutage > OUTAGE_EVERY_MS;
  }

  async start(): Promise<void> {
    const startOne = async (worker: number) => {
      const relay = new Relay(this.sandbox.workerKubeconfig, (write) => {
        if (!this.how.namespaces.includes(write.namespace)) {
          this.troubles.push(`No new power: a worker sent ${write.line} in ${write.namespace}.`);
        }
        return this.meddlers.get(write.namespace)?.(write, worker);
      });
      this.relays.push(relay);
      await relay.listen(this.kubeconfigOf(worker));
      await this.launch(worker);
    };
    await Promise.all([0, 1].map(startOne));
  }

  /** SIGKILL, and then a new process. */
  kill(worker: number): Promise<void> {
    return this.replace([worker], async () => {});
  }

  killAll(meanwhile: () => Promise<void>): Promise<void> {
    this.lastOutage = Date.now();
    return this.replace([0, 1], meanwhile);
  }

  freeze(worker: number, meanwhile: () => Promise<void>): Promise<void> {
    return this.during(async () => {
      this.workers[worker]?.signal('SIGSTOP');
      await meanwhile().finally(() => this.workers[worker]?.signal('SIGCONT'));
    });
  }

  async stop(): Promise<void> {
    await this.mishap?.catch(() => undefined);
    for (const child of this.workers) this.killed.add(child);
    await this.processes.stop();
    for (const relay of this.relays) relay.close();
  }

  private replace(workers: number[], meanwhile: () => Promise<void>): Promise<void> {
    return this.during(async () => {
      this.isLaunching = true;
      try {
        const children = workers.flatMap((worker) => this.workers[worker] ?? []);
        await Promise.all(children.map((child) => (this.killed.add(child), child.kill())));
        await meanwhile();
      } finally {
        await Promise.allSettled(workers.map((worker) => this.launch(worker)));
        this.isLaunching = false;
      }
    });
  }

  private during(mishap: () => Promise<void>): Promise<void> {
    return (this.mishap = mishap().finally(() => {
      this.mishap = undefined;
      this.wholeSince = Date.now();
    }));
  }

  /** A worker that finds a server down at its start exits, for its supervisor to try again. */
  private launch(worker: number): Promise<void> {
    const { main, namespaces, args, webhook } = this.how;
    const scope = ['--task-queue', this.taskQueue, '--namespaces', namespaces.join(',')];
    scope.push('--probe-namespace', WORKER_NAMESPACE);
    return this.whileUp(async () => {
      const child = this.processes.start(
        `${this.taskQueue}-${worker}`,
        process.execPath,
        [main, 'worker', ...scope, ...args, ...(worker === 0 ? webhook : [])],
        { ...this.sandbox.env, ...ROOMY_HEAP, KUBECONFIG: this.kubeconfigOf(worker) },
      );
      this.workers[worker] = child;
      await child.until(() => child.output().includes('"msg":"worker ready"'));
      void child.ended.then((how) => this.revive(worker, child, how));
    }).catch((error: Error) => {
      this.troubles.push(`Worker ${worker} did not start: ${error.message}`);
      throw error;
    });
  }

  private async revive(worker: number, child: Child, how: string): Promise<void> {
    if (this.killed.has(child)) return;
    this.troubles.push(`Worker ${worker} ${how}:\n${child.output().slice(-2000)}`);
    await this.launch(worker).catch(() => undefined);
  }

  private kubeconfigOf(worker: number): string {
    return join(this.sandbox.dir, `${this.taskQueue}-${worker}.kubeconfig`);
  }
}
