import { hostname } from 'node:os';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import type { Stayput } from '../client/stayput.js';
import { defaultUser } from '../client/user.js';
import { scaleId } from '../core/api/subject.js';
import { DEFAULT_TASK_QUEUE, type Target, lockId } from '../core/api/target.js';
import type { Kube } from '../kube/client.js';
import { requireIsolation } from './private-temporal.js';
import { LocalServer } from './server.js';
import { openStateFolder, rememberPrometheus } from './state-folder.js';
import type { LocalWorker } from './worker.js';

/**
 * What a command does about a run that is open already:
 * - `drive`: moves it on.
 * - `start`: moves it on only once it has turned out to be the same request, or is superseded.
 * - `ask`: only queries or signals it.
 * - `browse`: shows its history.
 */
export type Role = 'drive' | 'start' | 'ask' | 'browse';

export interface SessionOptions {
  role: Role;
  /** Absent for a plan of several workloads. */
  target?: Target;
  user?: string;
  workerTimeoutMs?: number;
  prometheusUrl?: string;
  onProgress: (message: string) => void;
}

/** A worker that has just started may have a task of a killed command to wait out. */
const WORKER_TIMEOUT_MS = 30_000;
/** The development server would keep a run that has ended for one day. */
const RETENTION = '30d';

/** One command's Temporal server, client and worker. */
export class Session {
  private worker?: LocalWorker;
  private stopped?: Promise<void>;
  private isDriving = false;

  private constructor(
    readonly stayput: Stayput,
    readonly uiUrl: string,
    readonly dir: string,
    private readonly server: LocalServer,
    private readonly client: Client,
    private readonly target: Target | undefined,
  ) {}

  static async open(kube: Kube, options: SessionOptions): Promise<Session> {
    const { role, target, user = defaultUser(), workerTimeoutMs = WORKER_TIMEOUT_MS } = options;
    await requireIsolation();
    // Nothing is fetched or stored for a cluster that does not answer.
    if (role !== 'browse') await kube.get('/version', { retry: false });
    const { dir, installation } = await openStateFolder(kube.connection, target);
    const { joined } = await LocalServer.start(dir, role === 'drive', options.onProgress);
    // The SDK loads while the server starts.
    const [{ server, address, uiUrl, otherDrivers }, modules] = await Promise.all([
      joined,
      Promise.all([
        import('@temporalio/client'),
        import('../client/stayput.js'),
        import('./worker.js'),
        import('../worker/prometheus-settings.js'),
        import('@temporalio/common'),
      ]),
    ]);
    const [
      { Client, Connection },
      { Stayput },
      { startLocalWorker },
      { loadPrometheus },
      { msToTs },
    ] = modules;
    const settings = {
      connectionOptions: { address },
      namespace: 'default',
      taskQueue: DEFAULT_TASK_QUEUE,
      dataConverter: {},
    };
    const identity = user && `${user}@${hostname()}`;
    // A proxy in the environment is not meant for loopback.
    const channelArgs = { 'grpc.enable_http_proxy': 0 };
    const client = new Client({ connection: Connection.lazy({ address, channelArgs }), identity });
    const stayput = new Stayput(client, { user, workerTimeoutMs });
    const session = new Session(stayput, uiUrl, dir, server, client, target);
    try {
      await client.workflowService.updateNamespace({
        namespace: settings.namespace,
        config: { workflowExecutionRetentionTtl: msToTs(RETENTION) },
      });
      // A worker that holds activities back would delay the command that drives.
      if (role === 'browse' || (role === 'ask' && otherDrivers > 0)) return session;
      await loadPrometheus(options);
      const prometheusUrl = await rememberPrometheus(dir, options.prometheusUrl);
      const policy = {
        only: target,
        namespaces: target && [target.namespace],
        // The user's own rights decide.
        allowExec: true,
        guardName: installation,
        policyQueues: [],
        prometheus: await loadPrometheus({ prometheusUrl }),
      };
      const logFile = join(dir, 'worker.log');
      const open = role === 'drive' || otherDrivers > 0 ? [] : await session.openRuns();
      // A request cannot be compared with one that has not been checked yet.
      const held = open.filter(({ isAccepted }) => isAccepted || role === 'ask');
      const heldRuns = held.map(({ runId }) => runId);
      session.worker = await startLocalWorker({
        kube,
        client,
        settings,
        policy,
        logFile,
        heldRuns,
      });
      // Once the supervisor has gone, another user could listen on its port and hand out tasks.
      void server.closed.then(() => session.stopWorker());
      if (role !== 'ask' && held.length === 0) await session.drive();
      return session;
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  /** Starts to move the run on. False if another command does that already. */
  async drive(): Promise<boolean> {
    if (!this.worker || this.isDriving) return this.isDriving;
    this.isDriving = true;
    this.worker.drive();
    await this.server.ask({ kind: 'drive' });
    return true;
  }

  /** Returns whether a run is left open that no other command drives. */
  async close(): Promise<boolean> {
    await this.stopWorker();
    // With no answer from Temporal, the warning is the safer guess.
    const isOpen = await this.openRuns().then(
      ({ length }) => length > 0,
      () => true,
    );
    await this.client.connection.close();
    const answer = await this.server.leave();
    return isOpen && !answer?.otherDrivers;
  }

  private async stopWorker(): Promise<void> {
    await (this.stopped ??= this.worker?.stop());
  }

  private async openRuns(): Promise<{ runId: string; isAccepted: boolean }[]> {
    const { client, target } = this;
    if (!target) return [];
    const { Temporal } = await import('../client/temporal.js');
    const { isAccepted, latestRun } = await import('../client/runs.js');
    const temporal = new Temporal(client, DEFAULT_TASK_QUEUE, WORKER_TIMEOUT_MS);
    const ids = [lockId, scaleId].map((idOf) => idOf(DEFAULT_TASK_QUEUE, target));
    const runs = await Promise.all(ids.map((id) => latestRun(temporal, id)));
    return runs.flatMap((run) =>
      run?.state === 'Running' ? [{ runId: run.runId, isAccepted: isAccepted(run) }] : [],
    );
  }
}
