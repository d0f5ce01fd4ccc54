import { mkdir, mkdtemp, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { Kube } from '../kube/client.js';
import { type ControlPlaneOptions, startControlPlane } from './control-plane.js';
import { WORKER_USER } from './credentials.js';
import { freePort } from '../local/processes/ports.js';
import { Processes } from '../local/processes/processes.js';
import { kubernetesVersionOf } from './programs/catalog.js';
import { type FindOptions, findPrograms } from './programs/find.js';
import { type OptionalRight, WorkerRights } from './rights.js';
import { type SimulationOptions, startSimulation } from './simulation.js';
import { startTemporal } from '../local/temporal/dev-server.js';
import { existingTemporal, temporalEnv } from './temporal.js';
import { installPins, startWorker } from './worker.js';

export { NodeControl, type Hold } from './node-control.js';
export type { Entry } from './nodes/journal.js';
export { annotationsFor, type Knobs } from './nodes/knobs.js';
export { freePort } from '../local/processes/ports.js';
export { findPrograms } from './programs/find.js';
export { nodeManifest, type NodeDescription } from './simulation.js';

const REQUIRED_PROGRAMS = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubectl',
  'temporal',
] as const;

export interface SandboxOptions extends FindOptions, ControlPlaneOptions, SimulationOptions {
  /** The address of a Temporal server to use instead of starting one. */
  temporal?: string;
  /** Dynamic configuration of the sandbox's own Temporal server. Default: the chart's. */
  temporalSettings?: Record<string, number | boolean>;
  taskQueue?: string;
  /** Whether to run a worker, or further arguments for it. Default: true. */
  worker?: boolean | string[];
  /** What workers may do in every namespace, beyond the chart's default rights. */
  rights?: OptionalRight[];
}

/** Where a sandbox is. Plain data, so it can be handed to another process. */
export interface SandboxAddress {
  /** Holds every program's log, as `<name>.log`. Removed when the sandbox stops. */
  dir: string;
  kubernetesVersion: string;
  kubeconfig: string;
  /** For the user `stayput-worker`, who has the rights of the chart's workers. */
  workerKubeconfig: string;
  auditLog: string | undefined;
  temporalAddress: string;
  /** Absent when the sandbox uses an existing Temporal server. */
  uiUrl: string | undefined;
  temporalMetricsUrl: string | undefined;
  taskQueue: string;
  nodesUrl: string;
  webhookPort: number;
  programs: Record<(typeof REQUIRED_PROGRAMS)[number], string>;
  /** Points `stayput`, `kubectl` and `temporal` at the sandbox. */
  env: Record<string, string>;
}

export interface Sandbox extends SandboxAddress {
  pids(): number[];
  /** Kills the server, and returns when a new one answers. */
  restartApiServer(): Promise<void>;
  restartTemporal(): Promise<void>;
  stop(): Promise<void>;
}

/** A real control plane and Temporal server with simulated nodes. `signal` cancels the start. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const programs = await findPrograms(REQUIRED_PROGRAMS, options);
  const dir = await mkdtemp(join(tmpdir(), 'stayput-'));
  const processes = new Processes(dir, { remove: dir });
  try {
    return await startComponents(dir, programs, processes, options);
  } catch (error) {
    await processes.stop();
    throw error;
  }
}

async function startComponents(
  dir: string,
  programs: Sandbox['programs'],
  processes: Processes,
  options: SandboxOptions,
): Promise<Sandbox> {
  const { onProgress, signal, taskQueue = 'stayput', worker = true, rights = [] } = options;
  const kubernetesVersion = kubernetesVersionOf(options.kubernetesVersion);

  onProgress?.(
    `Starting Kubernetes ${kubernetesVersion}${options.temporal ? '' : ' and Temporal'}`,
  );
  const [{ credentials, auditLog, restartApiServer }, temporal] = await Promise.all([
    startControlPlane(dir, programs, processes, options),
    options.temporal
      ? existingTemporal(options.temporal)
      : startTemporal(dir, programs.temporal, processes, {
          signal,
          settings: options.temporalSettings,
        }),
  ]);
  const env = {
    KUBECONFIG: credentials.kubeconfigs.admin,
    KUBECACHEDIR: join(dir, 'kubectl-cache'),
    STAYPUT_TASK_QUEUE: taskQueue,
    ...(temporal.uiUrl && { STAYPUT_UI_URL: temporal.uiUrl }),
    ...(process.env.STAYPUT_NOTIFY_URL && { STAYPUT_NOTIFY_URL: '' }),
    ...(process.env.STAYPUT_CODEC && { STAYPUT_CODEC: '' }),
    PATH: `${await linkTools(dir, programs)}${delimiter}${process.env.PATH ?? ''}`,
    ...(await temporalEnv(dir, temporal.address)),
  };
  const workerKubeconfig = credentials.kubeconfigs[WORKER_USER];
  await installRights(env.KUBECONFIG, kubernetesVersion, rights);
  const webhookPort = await freePort();

  const runWorker = async (extra: string[]): Promise<void> => {
    const webhook = await installPins(processes, webhookPort, join(dir, 'webhook'), {
      env,
      signal,
    });
    const exec = rights.includes('exec') ? ['--allow-exec'] : [];
    await startWorker(processes, {
      name: 'worker',
      args: ['--task-queue', taskQueue, ...webhook, ...exec, ...extra],
      env: { ...env, KUBECONFIG: workerKubeconfig },
      signal,
    });
  };
  onProgress?.(`Starting simulated nodes${worker ? ' and a worker' : ''}`);
  const [nodesUrl] = await Promise.all([
    startSimulation(processes, credentials, kubernetesVersion, options),
    worker && runWorker(worker === true ? [] : worker),
  ]);

  return {
    dir,
    kubernetesVersion,
    kubeconfig: env.KUBECONFIG,
    workerKubeconfig,
    auditLog,
    temporalAddress: temporal.address,
    uiUrl: temporal.uiUrl,
    temporalMetricsUrl: temporal.metricsUrl,
    taskQueue,
    nodesUrl,
    webhookPort,
    programs,
    env,
    pids: () => processes.pids(),
    restartApiServer,
    restartTemporal: temporal.restart,
    stop: () => processes.stop(),
  };
}

async function installRights(
  kubeconfig: string,
  kubernetesVersion: string,
  optional: OptionalRight[],
): Promise<void> {
  const kube = new Kube({ kubeconfig });
  try {
    const rights = new WorkerRights(kube, kubernetesVersion);
    await rights.install();
    if (optional.length > 0) await rights.grant(optional);
  } finally {
    kube.close();
  }
}

/** A folder with only the two tools, so that putting it on PATH shadows nothing else. */
async function linkTools(dir: string, programs: Sandbox['programs']): Promise<string> {
  const bin = join(dir, 'bin');
  await mkdir(bin);
  for (const tool of ['kubectl', 'temporal'] as const) {
    await symlink(programs[tool], join(bin, tool));
  }
  return bin;
}
