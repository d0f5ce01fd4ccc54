import { type Server, createServer } from 'node:http';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import type { SpecInput } from '../../core/api/spec.js';
import type { Pod } from '../../core/objects/objects.js';
import type { HookInput } from '../../core/progress/hook-calls.js';
import { freePort } from '../../sandbox/index.js';
import type { Cluster } from '../harness/index.js';
import type { Scenario } from './scenario.js';

// By default it would report each restart of Temporal, and keep Ctrl-C from ending the run.
Runtime.install({ logger: new DefaultLogger('ERROR', () => {}), shutdownSignals: [] });

/** The application's side of `http` and `activity` hooks. The simulated nodes answer `exec`. */
export class Hooks {
  /** UIDs of the pods for which one of those was called. */
  readonly called = new Set<string>();
  private stopWorker?: () => Promise<void>;

  private constructor(
    readonly port: number,
    readonly taskQueue: string,
  ) {}

  static async open(taskQueue: string): Promise<Hooks> {
    return new Hooks(await freePort(), taskQueue);
  }

  async startWorker(address: string): Promise<void> {
    const connection = await NativeConnection.connect({ address });
    const activities = { prepare: async ({ uid }: HookInput) => void this.called.add(uid) };
    const worker = await Worker.create({ connection, taskQueue: this.taskQueue, activities });
    const running = worker.run();
    this.stopWorker = async () => {
      worker.shutdown();
      await running;
      await connection.close();
    };
  }

  /** A server on the loopback address of each pod of the namespace, until the trial ends. */
  async servePods(cluster: Cluster): Promise<void> {
    const servers = new Map<string, Server>();
    cluster.afterwards(() => servers.forEach((server) => server.close().closeAllConnections()));
    await cluster.watch<Pod>('pods', (pod) => {
      const ip = pod?.status?.podIP;
      if (!pod || !ip?.startsWith('127.') || servers.has(ip)) return;
      const server = createServer((_, response) => {
        this.called.add(pod.metadata.uid);
        response.end();
      });
      // A server that cannot listen shows as a hook that fails.
      servers.set(ip, server.on('error', () => {}).listen(this.port, ip));
    });
  }

  async stop(): Promise<void> {
    await this.stopWorker?.();
  }
}

export function hooksOf(
  { port, taskQueue }: Hooks,
  kind: NonNullable<Scenario['hook']>,
): SpecInput['hooks'] {
  const hook = {
    http: { http: { port } },
    exec: { exec: { command: ['true'] } },
    activity: { activity: { name: 'prepare', taskQueue } },
  }[kind];
  return { beforeUpdate: [hook], afterReady: [hook] };
}
