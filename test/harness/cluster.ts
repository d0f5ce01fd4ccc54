import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { KEYS } from '../../core/api/keys.js';
import type { Kind } from '../../core/api/target.js';
import type { KubeObject, Node, Pod } from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { Watch } from '../../kube/watch.js';
import { built } from '../../local/processes/built.js';
import { WORKER_NAMESPACE } from '../../sandbox/credentials.js';
import { NodeControl, type NodeDescription, nodeManifest } from '../../sandbox/index.js';
import { type OptionalRight, WorkerRights } from '../../sandbox/rights.js';
import { AuditLog, type AuditedRequest } from './audit-log.js';
import { Changes } from './changes.js';
import { type Command, type CommandOptions, command, follow } from './command.js';
import type { SharedSandbox } from './global-setup.js';
import { Journal } from './journal.js';
import { type Part, leaveOut } from './left-out.js';
import { isReady } from './observer/workloads.js';
import { describeOpenRun } from './open-run.js';
import { PrivateWorker } from './private-worker.js';
import { Run } from './run.js';
import { inWarmProcess } from './warm-process.js';
import { Workload } from './workload.js';

/** Owners come first, so that nothing is created again. */
const WORKLOADS_AND_PODS = [
  'statefulsets',
  'daemonsets',
  'deployments',
  'replicasets',
  'pods',
] as const;

export interface Manifest {
  kind: string;
  metadata: { name: string };
}

/** Writes under a name of its own, so that a test's changes never pass for Stayput's. */
class TestKube extends Kube {
  override open(...[method, target, body, options, idleMs]: Parameters<Kube['open']>) {
    const query = { ...(/^P/.test(method) && { fieldManager: 'test' }), ...options.query };
    return super.open(method, target, body, { ...options, query }, idleMs);
  }
}

/** Whether a command depends on something that a process can set only when it starts. */
function needsOwnProcess(args: string[], { stdin, cwd, env = {} }: CommandOptions): boolean {
  return (
    stdin !== undefined ||
    cwd !== undefined ||
    args.some((arg) => /^(-|--address.*|demo|sandbox)$/.test(arg)) ||
    Object.keys(env).some((name) => /^(NODE_|TEMPORAL_|TZ$)/.test(name))
  );
}

/** One test's namespace in the shared sandbox. */
export class Cluster {
  readonly changes = new Changes();
  readonly kube: Kube;
  readonly nodes: NodeControl;
  readonly journal: Journal;
  readonly temporal: Client;
  readonly auditLog: AuditLog;
  private readonly cleanUps: (() => unknown)[] = [];
  private readonly rights: WorkerRights;
  private readonly workers: PrivateWorker[] = [];
  private mayExec = false;

  private constructor(
    readonly sandbox: SharedSandbox,
    private readonly sharedClient?: Client,
    readonly namespace = `test-${randomBytes(4).toString('hex')}`,
  ) {
    this.kube = new TestKube({ kubeconfig: sandbox.kubeconfig });
    this.rights = new WorkerRights(this.kube, sandbox.kubernetesVersion);
    this.auditLog = new AuditLog(sandbox.auditLog);
    this.nodes = new NodeControl(sandbox.nodesUrl, this.namespace);
    this.journal = new Journal(this.nodes, this.changes);
    this.temporal =
      sharedClient ??
      new Client({
        connection: Connection.lazy({ address: sandbox.temporalAddress }),
      });
  }

  /** Each Temporal connection slows every promise of the process, so many clusters share one. */
  static async open(
    sandbox: SharedSandbox,
    sharedClient?: Client,
    namespace?: string,
  ): Promise<Cluster> {
    const cluster = new Cluster(sandbox, sharedClient, namespace);
    await cluster.kube.create(path('namespaces'), { metadata: { name: cluster.namespace } });
    await unless([409], cluster.create('serviceaccounts', { metadata: { name: 'default' } }));
    return cluster;
  }

  /** Runs when the test ends, latest first. */
  afterwards(cleanUp: () => unknown): void {
    this.cleanUps.unshift(cleanUp);
  }

  /** Runs what `afterwards` was given so far. The namespace stays usable. */
  async cleanUp(): Promise<void> {
    // A clean-up that runs a program adds another.
    while (this.cleanUps.length > 0) await this.cleanUps.shift()?.();
  }

  create<T>(
    resource: Resource,
    manifest: { metadata: object; [field: string]: unknown },
  ): Promise<T> {
    const metadata = { ...manifest.metadata, namespace: this.namespace };
    return this.kube.create(path(resource, this.namespace), { ...manifest, metadata });
  }

  /** A live copy of a collection of the namespace, whose changes wake `until`. */
  async watch<T extends KubeObject>(
    resource: Resource,
    onChange?: (object: T | undefined, before: T | undefined) => void,
  ): Promise<Watch<T>> {
    const watch = new Watch<T>(this.kube, path(resource, this.namespace), {
      onChange: (object, before) => {
        onChange?.(object, before);
        this.changes.notify();
      },
    });
    this.afterwards(() => watch.stop());
    await watch.ready;
    return watch;
  }

  /** Waits for a condition on the journal or on anything that is being watched. */
  until<T>(condition: () => T, timeout?: number) {
    return this.changes.until(condition, () => `${condition}`, timeout);
  }

  /** Creates a workload here, whichever namespace it names, and waits until it is ready. */
  async deploy(manifest: Manifest, { ready = true } = {}): Promise<Workload> {
    await this.create(`${manifest.kind.toLowerCase()}s` as Resource, { ...manifest });
    return this.workload(manifest.kind as Kind, manifest.metadata.name, { ready });
  }

  /** A handle on a workload that exists already. */
  async workload(kind: Kind, name: string, { ready = true } = {}): Promise<Workload> {
    const workload = await Workload.open(this, { kind, name, namespace: this.namespace });
    if (ready) await workload.ready();
    await workload.mark();
    return workload;
  }

  /** Every DaemonSet sees the node, so this is for tests under test/sandbox/alone. */
  async addNode(node: NodeDescription): Promise<Node> {
    const created = await this.kube.create<Node>(path('nodes'), nodeManifest(node));
    this.afterwards(() => unless([404], this.kube.delete(path('nodes', undefined, node.name))));
    return created;
  }

  /** Runs a program in the sandbox's environment, and kills it when the test ends. */
  run(program: string, args: string[], options: CommandOptions = {}): Command {
    const running = command(program, args, {
      ...options,
      env: { ...this.sandbox.env, ...options.env },
    });
    this.afterwards(() => running.kill('SIGKILL'));
    return running;
  }

  /** Runs in the test's namespace. Resolves with what it prints, and rejects if it fails. */
  async kubectl(...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await this.run('kubectl', ['-n', this.namespace, ...args]);
    if (code !== 0) throw new Error(`kubectl ${args.join(' ')}: ${stderr}`);
    return stdout;
  }

  /** Adds `-n` with the test's namespace, unless it is given or `namespace` is false. */
  stayput(args: string[], options: CommandOptions & { namespace?: boolean } = {}): Command {
    const named = options.namespace === false || args.some((arg) => /^(-n|--namespace)$/.test(arg));
    const all = [...args, ...(named ? [] : ['-n', this.namespace])];
    if (needsOwnProcess(args, options)) {
      return this.run(process.execPath, [built('cli/main.js'), ...all], options);
    }
    const running = follow(inWarmProcess(all, { ...this.sandbox.env, ...options.env }));
    this.afterwards(() => running.kill('SIGKILL'));
    return running;
  }

  /**
   * Gives every worker these rights in this namespace, beyond the chart's defaults, until the test
   * ends. For `exec`, call it before `startWorker`.
   */
  async grant(...rights: OptionalRight[]): Promise<void> {
    this.mayExec ||= rights.includes('exec');
    this.afterwards(await this.rights.grant(rights, this.namespace));
  }

  /** From now on that part of Stayput is missing for this namespace or, with false, is back. */
  without(part: Part, isLeftOut = true): Promise<void> {
    return leaveOut(this.kube, this.namespace, part, isLeftOut);
  }

  /** A worker for this namespace only. All of one test's workers share a task queue. */
  async startWorker(args: string[] = [], env: Record<string, string> = {}): Promise<PrivateWorker> {
    const taskQueue = `queue-${this.namespace}`;
    const installation = args.find((_, index) => args[index - 1] === '--guard-name');
    if (installation) this.afterwards(await this.rights.grantGuard(installation));
    const scope = ['--namespaces', this.namespace, '--probe-namespace', WORKER_NAMESPACE];
    const exec = this.mayExec ? ['--allow-exec'] : [];
    const launch = inWarmProcess(
      ['worker', '--task-queue', taskQueue, ...scope, ...exec, ...args],
      { ...this.sandbox.env, KUBECONFIG: this.sandbox.workerKubeconfig, ...env },
    );
    const worker = new PrivateWorker(taskQueue, launch);
    this.workers.push(worker);
    return worker.start();
  }

  /** Starts any workflow, with no client library in between. */
  async start(
    type: string,
    workflowId: string,
    input: unknown,
    taskQueue = this.sandbox.taskQueue,
  ): Promise<Run> {
    const handle = await this.temporal.workflow.start(type, {
      workflowId,
      taskQueue,
      args: [input],
    });
    return new Run(handle, this.journal);
  }

  /** The requests that workers have made in this namespace, from the API server's audit log. */
  workerRequests(): AuditedRequest[] {
    return this.auditLog.workerRequests(this.namespace);
  }

  /** The SDK's list would decode every memo, and fail on one that another test has encrypted. */
  async workflows(query: string) {
    const { workflowService, options } = this.temporal;
    const { namespace } = options;
    return (await workflowService.listWorkflowExecutions({ namespace, query })).executions;
  }

  /** For tests under test/sandbox/alone. */
  async restart(server: 'api-server' | 'temporal'): Promise<void> {
    const response = await fetch(`${this.sandbox.restartUrl}/${server}`, { method: 'POST' });
    if (!response.ok) throw new Error(await response.text());
  }

  async postMortem(): Promise<string> {
    const { dir } = this.sandbox;
    const read = (name: string) => readFileSync(join(dir, name), 'utf8');
    const logs = [
      ...this.mentions(join(dir, 'worker.log')),
      ...this.workers.flatMap((worker) => worker.output().split('\n')),
    ];
    const runs = await this.openWorkflows()
      .then((ids) => Promise.all(ids.map((id) => describeOpenRun(this.temporal, id))))
      .catch((error: Error) => [error.message]);
    return [
      `In ${this.namespace}:`,
      ...this.journal.tail(40),
      ...logs.slice(-15),
      ...runs,
      read('nodes.log'),
    ].join('\n');
  }

  /** The namespace stays, since deleting one takes more requests than a small rollout does. */
  async close({ keepWorkloads = false } = {}): Promise<void> {
    for (const workflowId of await this.openWorkflows()) {
      // The list lags, so the workflow may have ended by itself.
      await this.temporal.workflow
        .getHandle(workflowId)
        .terminate()
        .catch(() => undefined);
    }
    await Promise.all(this.workers.map((worker) => worker.close()));
    await this.cleanUp();
    this.journal.close();
    await this.nodes.reset();
    if (!keepWorkloads && !(await this.isAtRest())) {
      for (const resource of WORKLOADS_AND_PODS) {
        await unless([404, 409], this.kube.delete(path(resource, this.namespace)));
      }
    }
    this.kube.close();
    if (!this.sharedClient) await this.temporal.connection.close();
  }

  /**
   * Whether what is left can stay, at no cost and unnoticed by later tests. Deleting it would take
   * as many requests as creating it did.
   */
  private async isAtRest(): Promise<boolean> {
    const [pods, sets, deployments] = await Promise.all([
      this.kube.list<Pod>(path('pods', this.namespace)),
      this.kube.list<KubeObject>(path('statefulsets', this.namespace)),
      this.kube.list<KubeObject>(path('deployments', this.namespace)),
    ]);
    const callsForWork = ({ metadata }: KubeObject) =>
      [KEYS.rollout, KEYS.replace].some(
        (key) => key in { ...metadata.labels, ...metadata.annotations },
      );
    const isQuiet = (pod: Pod) =>
      isReady(pod) &&
      /^n\d$/.test(pod.spec.nodeName ?? '') &&
      !pod.spec.readinessGates &&
      pod.metadata.ownerReferences?.[0]?.kind !== 'DaemonSet';
    const all = [...pods, ...sets, ...deployments];
    return pods.length > 0 && pods.every(isQuiet) && !all.some(callsForWork);
  }

  private async openWorkflows(): Promise<string[]> {
    return (await this.workflows(`ExecutionStatus = 'Running'`))
      .filter(({ execution, taskQueue }) =>
        `${execution?.workflowId} ${taskQueue}`.includes(this.namespace),
      )
      .map(({ execution }) => execution?.workflowId ?? '');
  }

  private mentions(log: string): string[] {
    const lines = existsSync(log) ? readFileSync(log, 'utf8').split('\n').slice(0, -1) : [];
    return lines.filter((line) => line.includes(this.namespace));
  }
}
