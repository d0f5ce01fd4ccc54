import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { WorkflowHandle } from '@temporalio/client';
import { vi } from 'vitest';
import { built } from '../../../local/processes/built.js';
import type { Child } from '../../../local/processes/child.js';
import { WORKER_NAMESPACE } from '../../../sandbox/credentials.js';
import { Processes } from '../../../local/processes/processes.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { Cluster } from '../../harness/cluster.js';
import type { SharedSandbox } from '../../harness/global-setup.js';
import { type Version, buildRelease } from './release.js';

export interface Stage {
  cluster: Cluster;
  /** The released worker until `upgrade`, and this checkout's afterwards. */
  worker: { taskQueue: string };
  /**
   * Waits for all the other stories, then kills the released worker and starts this one. It resolves
   * once that worker has reset the story's open runs, with no signal or query to prompt it.
   */
  upgrade(whileNoWorkerRuns?: () => Promise<unknown>): Promise<void>;
  /** The folder of the release's build. */
  release: string;
  version: string;
}

export type Story = (stage: Stage) => Promise<void>;

/** The runs of the story that the released worker has begun and left open. */
async function openRuns(cluster: Cluster, taskQueue: string): Promise<WorkflowHandle[]> {
  const listed = await cluster.workflows(
    `TaskQueue = '${taskQueue}' AND ExecutionStatus = 'Running'`,
  );
  const handles = listed
    .filter(({ execution }) => execution?.workflowId?.includes(cluster.namespace))
    .map(({ execution }) =>
      cluster.temporal.workflow.getHandle(execution!.workflowId!, execution!.runId!),
    );
  const runs = await Promise.all(handles.map((handle) => handle.describe()));
  return handles.filter((_, index) => !runs[index]!.closeTime && runs[index]!.memo?.status);
}

async function wasReset(run: WorkflowHandle): Promise<boolean> {
  return Boolean((await run.describe()).raw.workflowExtendedInfo?.resetRunId);
}

/** Plays stories in a namespace each, around one change of worker that they all share. */
export class Upgrade {
  private readonly taskQueue = `upgrade-${randomBytes(4).toString('hex')}`;
  private readonly processes: Processes;
  private readonly plays = new Map<string, { cluster: Cluster; end: Promise<void> }>();
  private readonly clusters: Cluster[] = [];
  private readonly workers: Child[] = [];

  constructor(private readonly sandbox: SharedSandbox) {
    this.processes = new Processes(sandbox.dir);
  }

  async start(stories: Record<string, Story>, version: Version, args: string[]): Promise<void> {
    const release = await buildRelease(version);
    const all = Object.entries(stories);
    this.clusters.push(...(await Promise.all(all.map(() => Cluster.open(this.sandbox)))));
    const released = await this.startWorker('released', join(release, 'cli/main.js'), ...args);
    const worker = { taskQueue: this.taskQueue };
    const meanwhile: Promise<unknown>[] = [];
    const arrivals = all.map(
      ([name, story], index) =>
        new Promise<void>((arrive) => {
          const cluster = this.clusters[index] as Cluster;
          const upgrade: Stage['upgrade'] = async (whileNoWorkerRuns) => {
            const open = killed.then(async () => {
              const runs = await openRuns(cluster, this.taskQueue);
              await whileNoWorkerRuns?.();
              return runs;
            });
            meanwhile.push(open);
            arrive();
            await upgraded;
            for (const run of await open) await vi.waitUntil(() => wasReset(run), PATIENCE_MS);
          };
          const end = story({ cluster, worker, upgrade, release, version });
          // A story that fails early must not keep the others waiting. `outcome` reports it.
          end.then(arrive, () => arrive());
          this.plays.set(name, { cluster, end });
        }),
    );
    const killed = Promise.all(arrivals).then(() => released.kill('SIGKILL'));
    const upgraded = killed.then(async () => {
      await Promise.allSettled(meanwhile);
      await this.startWorker(
        'upgraded',
        built('cli/main.js'),
        '--probe-namespace',
        WORKER_NAMESPACE,
      );
    });
  }

  async outcome(name: string): Promise<void> {
    const { cluster, end } = this.plays.get(name)!;
    await end.catch(async (error: unknown) => {
      const logs = this.workers.flatMap((worker) => worker.output().split('\n'));
      const own = logs.filter((line) => line.includes(cluster.namespace)).slice(-10);
      console.error([await cluster.postMortem(), ...own].join('\n'));
      throw error;
    });
  }

  async stop(): Promise<void> {
    await this.processes.stop();
    await Promise.all(this.clusters.map((cluster) => cluster.close()));
  }

  private async startWorker(name: string, main: string, ...args: string[]): Promise<Child> {
    const namespaces = this.clusters.map(({ namespace }) => namespace).join();
    const worker = this.processes.start(
      `${this.taskQueue}-${name}`,
      process.execPath,
      [main, 'worker', '--task-queue', this.taskQueue, '--namespaces', namespaces, ...args],
      { ...this.sandbox.env, KUBECONFIG: this.sandbox.workerKubeconfig },
    );
    this.workers.push(worker);
    await worker.until(() => worker.output().includes('"msg":"worker ready"'));
    return worker;
  }
}
