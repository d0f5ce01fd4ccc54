import { readFileSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { Client, Connection, type WorkflowHandle } from '@temporalio/client';
import { Stayput } from '../client/index.js';
import type { Plan } from '../core/api/contract.js';
import { KEYS } from '../core/api/keys.js';
import type { SpecInput } from '../core/api/spec.js';
import { type Target, lockId } from '../core/api/target.js';
import { rolloutName } from '../core/guard/objects.js';
import { guardName, isInForce } from '../core/guard/role.js';
import type { KubeObject, Role, StatefulSet } from '../core/objects/objects.js';
import { type Resource, path } from '../core/objects/paths.js';
import type { RolloutObject } from '../core/objects/rollout-object.js';
import { Kube } from '../kube/client.js';
import { Watch } from '../kube/watch.js';
import { built } from '../local/processes/built.js';
import type { Child } from '../local/processes/child.js';
import { Processes } from '../local/processes/processes.js';
import { type Knobs, type Sandbox, annotationsFor, startSandbox } from '../sandbox/index.js';
import { startWorker } from '../sandbox/worker.js';
import { type Usage, cpuDuring } from './cpu.js';
import { type Figure, seconds } from './figures.js';

/** As in the Dockerfile. */
export const IMAGE_ENV = { NODE_OPTIONS: '--max-semi-space-size=2', MALLOC_ARENA_MAX: '1' };

/** A run gives up the fields that Stayput's field manager owns, which a user's write never causes. */
export const AS_USER = { as: 'strategic', query: { fieldManager: 'bench' } } as const;

/** A pod needs 2 s from the write that restarts it. */
export const TWO_SECONDS: Partial<Knobs> = { stop: 200, pull: 300, start: 100, ready: 1400 };
export const QUICK: Partial<Knobs> = { stop: 10, pull: 10, start: 10, ready: 70 };

export interface WorkloadOptions {
  pods: number;
  knobs?: Partial<Knobs>;
  /** Env vars, mounts and probes of a real chart. */
  realistic?: boolean;
  /** Its pods have the readiness gate, which only a worker opens. */
  gate?: boolean;
  /** The options in its annotation. */
  managed?: Options;
  /** A Service selects its pods, so that each is drained before it restarts. */
  inService?: boolean;
}

interface AuditEvent {
  verb: string;
  requestURI: string;
  objectRef?: { resource?: string; subresource?: string };
}

export type Options = Omit<SpecInput, 'target'>;

export type Scenario = (rig: Rig, runs: number) => AsyncGenerator<Figure>;

/** One sandbox, in which every contender runs on the same nodes. */
export class Rig {
  readonly kube: Kube;
  readonly temporal: Client;
  private readonly processes: Processes;
  /** By the name of a measurement, the CPU used in its last run. */
  readonly profiles = new Map<string, Usage>();
  private count = 0;

  private constructor(
    readonly sandbox: Sandbox,
    private readonly main: string,
  ) {
    this.kube = new Kube({ kubeconfig: sandbox.kubeconfig, timeoutMs: 120_000 });
    this.temporal = new Client({
      connection: Connection.lazy({ address: sandbox.temporalAddress }),
    });
    this.processes = new Processes(sandbox.dir);
  }

  /** `main` is the compiled command that installs and works, to measure another build. */
  static async start(main = built('cli/main.js')): Promise<Rig> {
    const nodes = Array.from({ length: 10 }, (_, index) => ({
      name: `n${index}`,
      capacity: { pods: '3000' },
    }));
    const featureGates = { MaxUnavailableStatefulSet: true };
    return new Rig(
      await startSandbox({ nodes, featureGates, worker: false, events: false, audit: true }),
      main,
    );
  }

  /** A new value each time, for an image tag or a name. */
  next(): number {
    return ++this.count;
  }

  startWorker(): Promise<Child> {
    const env = { ...this.sandbox.env, ...IMAGE_ENV, KUBECONFIG: this.sandbox.workerKubeconfig };
    return startWorker(this.processes, {
      name: `worker-${this.next()}`,
      args: [],
      env,
      main: this.main,
    });
  }

  /** The CRDs and the guard. From then on every rollout also keeps a Rollout object. */
  install(): Promise<void> {
    const args = [this.main, 'install'];
    return this.processes.start('install', process.execPath, args, this.sandbox.env).succeeds();
  }

  async createNamespace(name: string): Promise<void> {
    await this.kube.create(path('namespaces'), { metadata: { name } });
    await this.until('serviceaccounts', {}, (accounts) => accounts.length > 0, name);
  }

  async create(workload: WorkloadOptions, namespace = 'default'): Promise<Target> {
    const name = `set-${this.next()}`;
    await this.kube.create(path('statefulsets', namespace), manifestOf(name, workload), AS_USER);
    return { kind: 'StatefulSet', name, namespace };
  }

  async deploy(workload: WorkloadOptions, namespace = 'default'): Promise<Target> {
    const target = await this.create(workload, namespace);
    const { name } = target;
    const service = {
      metadata: { name },
      spec: { selector: { app: name }, ports: [{ port: 6379 }] },
    };
    if (workload.inService) await this.kube.create(path('services', namespace), service);
    await this.converged(target);
    if (workload.managed) {
      const query = { fieldSelector: `metadata.name=${guardName(target)}` };
      await this.until<Role>('roles', query, ([role]) => isInForce(role), namespace);
    }
    return target;
  }

  converged({ name, namespace }: Target): Promise<void> {
    const query = { fieldSelector: `metadata.name=${name}` };
    return this.until<StatefulSet>(
      'statefulsets',
      query,
      ([set]) => !!set && isConverged(set),
      namespace,
    );
  }

  /** A run ends a moment after its workload reads as rolled out. */
  atRest(target: Target): Promise<void> {
    const query = { fieldSelector: `metadata.name=${rolloutName(target)}` };
    const isAtRest = ([object]: RolloutObject[]): boolean =>
      object?.status?.workflow?.state !== 'Running';
    return this.until('rollouts', query, isAtRest, target.namespace);
  }

  until<T extends KubeObject>(
    resource: Resource,
    query: Record<string, string>,
    done: (all: T[]) => boolean,
    namespace = 'default',
  ): Promise<void> {
    return new Promise((resolve) => {
      const check = (): void => {
        if (!watch.live || !done(watch.values())) return;
        watch.stop();
        resolve();
      };
      const watch: Watch<T> = new Watch<T>(this.kube, path(resource, namespace), {
        query,
        onChange: check,
        onState: check,
      });
    });
  }

  /** Starts the workflow directly, so that the client's polling is not part of a measurement. */
  rollout(target: Target, options: Options): Promise<WorkflowHandle> {
    const { taskQueue } = this.sandbox;
    return this.temporal.workflow.start('rollout', {
      taskQueue,
      workflowId: lockId(taskQueue, target),
      args: [{ target, ...options }],
    });
  }

  plan(target: Target, options: Options): Promise<Plan> {
    // A slow plan is to be measured, not withdrawn.
    const settings = { taskQueue: this.sandbox.taskQueue, workerTimeoutMs: 120_000 };
    return new Stayput(this.temporal, settings).plan({ target, ...options });
  }

  newImage(): Options['change'] {
    return { images: { app: `cache:${this.next()}` } };
  }

  /** Returns how many seconds `work` takes, and keeps its profile. */
  async profile(name: string, work: () => Promise<unknown>): Promise<number> {
    let time = 0;
    this.profiles.set(name, await cpuDuring(async () => (time = await seconds(work))));
    return time;
  }

  /** The worker's requests while `work` runs, as `verb resource`, from the API server's audit log. */
  async requestsDuring(work: () => Promise<unknown>): Promise<string[]> {
    const log = this.sandbox.auditLog ?? '';
    const start = statSync(log).size;
    await work();
    const requests: string[] = [];
    for await (const line of (await open(log)).readLines({ start })) {
      if (!line.includes('"username":"stayput-worker"') || !line.endsWith('}')) continue;
      const { verb, objectRef, requestURI } = JSON.parse(line) as AuditEvent;
      const resource = [objectRef?.resource, objectRef?.subresource].filter(Boolean).join('/');
      requests.push(`${verb} ${resource || requestURI}`);
    }
    return requests;
  }

  async stop(): Promise<void> {
    this.kube.close();
    await this.temporal.connection.close();
    await this.processes.stop();
    await this.sandbox.stop();
  }
}

/** Whether the controller reports every pod updated and ready. */
export function isConverged({ metadata, spec, status }: StatefulSet): boolean {
  return (
    status?.observedGeneration === metadata.generation &&
    status?.updatedReplicas === spec.replicas &&
    status?.readyReplicas === spec.replicas
  );
}

/** The most memory that a process has held, in MB. Linux only. */
export function peakMemory({ pid }: Child): number {
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1000;
}

function manifestOf(
  name: string,
  { pods, knobs = TWO_SECONDS, realistic, gate, managed, inService }: WorkloadOptions,
): object {
  const many = (count: number): string[] =>
    Array.from({ length: realistic ? count : 0 }, (_, index) => `setting-${index}`);
  const probe = { tcpSocket: { port: 6379 } };
  const app = {
    name: 'app',
    image: 'cache:0',
    readinessProbe: probe,
    livenessProbe: realistic ? probe : undefined,
    env: many(20).map((each) => ({ name: each, value: `a value of ordinary length for ${each}` })),
    volumeMounts: many(5).map((each) => ({ name: each, mountPath: `/opt/cache/${each}` })),
  };
  const labels = {
    app: name,
    ...Object.fromEntries(many(6).map((each) => [`example.com/${each}`, each])),
  };
  const volumes = many(5).map((each) => ({ name: each, configMap: { name: each } }));
  return {
    metadata: { name, annotations: managed && { [KEYS.rollout]: JSON.stringify(managed) } },
    spec: {
      replicas: pods,
      serviceName: name,
      podManagementPolicy: 'Parallel',
      selector: { matchLabels: { app: name } },
      template: {
        metadata: {
          labels,
          annotations: annotationsFor(inService ? { ...knobs, address: 'unroutable' } : knobs),
        },
        spec: {
          containers: [app],
          volumes,
          readinessGates: gate && [{ conditionType: KEYS.gate }],
        },
      },
    },
  };
}
