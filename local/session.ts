import { hostname } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import { isAccepted, latestRun } from '../client/runs.js';
import { Stayput } from '../client/stayput.js';
import { Temporal } from '../client/temporal.js';
import { defaultUser } from '../client/user.js';
import { scaleId } from '../core/api/subject.js';
import { DEFAULT_TASK_QUEUE, type Target, lockId } from '../core/api/target.js';
import type { Kube } from '../kube/client.js';
import { loadPrometheus } from '../worker/prometheus-settings.js';
import { type StateFolder, rememberPrometheus } from './state-folder.js';
import type { Addresses, SharedServer } from './temporal/shared-server.js';
import { type LocalWorker, startLocalWorker } from './worker.js';

/**
 * What a command does about a run that is open already:
 * - `drive`: moves it on.
 * - `start`: moves it on only once it has turned out to be the same request, or is superseded.
 * - `ask`: only queries or signals it.
 * - `browse`: shows its history.
 */
export type Intent = 'drive' | 'start' | 'ask' | 'browse';

export interface SessionOptions {
  intent: Intent;
  /** Absent for a plan of several workloads. */
  target?: Target;
  user?: string;
  workerTimeoutMs?: number;
  prometheusUrl?: string;
}

/** A worker that has just started may have to wait out a task that a killed command had taken. */
const WORKER_TIMEOUT_MS = 30_000;
/** The development server would keep a run that has ended for one day. */
const RETENTION = '30d';
const NAMESPACE = 'default';

/** One command's client and worker. */
export class Session {
  readonly stayput: Stayput;
  private readonly client: Client;
  private worker?: LocalWorker;
  private isDriving = false;

  constructor(
    private readonly kube: Kube,
    private readonly folder: StateFolder,
    private readonly server: SharedServer,
    readonly addresses: Addresses,
    private readonly options: SessionOptions,
  ) {
    const { user = defaultUser(), workerTimeoutMs = WORKER_TIMEOUT_MS } = options;
    // A proxy in the environment is not meant for loopback.
    const channelArgs = { 'grpc.enable_http_proxy': 0 };
    const connection = Connection.lazy({ address: addresses.address, channelArgs });
    this.client = new Client({ connection, identity: user && `${user}@${hostname()}` });
    this.stayput = new Stayput(this.client, { user, workerTimeoutMs });
  }

  /** Starts a worker, if the command needs one. */
  async start(): Promise<void> {
    const { intent } = this.options;
    await this.client.workflowService.updateNamespace({
      namespace: NAMESPACE,
      config: { workflowExecutionRetentionTtl: msToTs(RETENTION) },
    });
    const isDriven = intent === 'drive' || this.server.hasOtherDriver();
    // A second worker that holds activities back would delay the command that drives.
    if (intent === 'browse' || (intent === 'ask' && isDriven)) return;
    const open = isDriven ? [] : await this.openRuns();
    // A run must check its own request before this command's can be compared with it.
    const heldRuns = open.filter((run) => run.isAccepted || intent === 'ask').map(({ id }) => id);
    this.worker = await this.startWorker(heldRuns);
    if (intent !== 'ask' && heldRuns.length === 0) await this.drive();
  }

  /** Starts to move the run on. False if another command does that already. */
  async drive(): Promise<boolean> {
    if (!this.worker || this.isDriving) return this.isDriving;
    this.isDriving = true;
    this.worker.drive();
    await this.server.drive();
    return true;
  }

  /** Returns whether a run is left open that no other command drives. */
  async close(): Promise<boolean> {
    await this.worker?.stop();
    // If Temporal does not answer, a needless warning does less harm than a missing one.
    const isOpen = await this.openRuns().then(
      ({ length }) => length > 0,
      () => true,
    );
    await this.client.connection.close();
    const { hasOtherDriver } = await this.server.leave();
    return isOpen && !hasOtherDriver;
  }

  private async startWorker(heldRuns: string[]): Promise<LocalWorker> {
    const { kube, client, options, folder } = this;
    // A bad URL is refused before it is remembered.
    await loadPrometheus(options);
    const prometheusUrl = await rememberPrometheus(folder.dir, options.prometheusUrl);
    const policy = {
      only: options.target,
      namespaces: options.target && [options.target.namespace],
      // The user's own rights decide.
      allowExec: true,
      guardName: folder.installation,
      policyQueues: [],
      prometheus: await loadPrometheus({ prometheusUrl }),
    };
    const settings = {
      connectionOptions: { address: this.addresses.address },
      namespace: NAMESPACE,
      taskQueue: DEFAULT_TASK_QUEUE,
      dataConverter: {},
    };
    const logFile = join(folder.dir, 'worker.log');
    return startLocalWorker({ kube, client, settings, policy, logFile, heldRuns });
  }

  private async openRuns(): Promise<{ id: string; isAccepted: boolean }[]> {
    const { target } = this.options;
    if (!target) return [];
    const temporal = new Temporal(this.client, DEFAULT_TASK_QUEUE, WORKER_TIMEOUT_MS);
    const ids = [lockId, scaleId].map((idOf) => idOf(DEFAULT_TASK_QUEUE, target));
    const runs = await Promise.all(ids.map((id) => latestRun(temporal, id)));
    return runs.flatMap((run) =>
      run?.state === 'Running' ? [{ id: run.id, isAccepted: isAccepted(run) }] : [],
    );
  }
}
