import { mkdir } from 'node:fs/promises';
import { built } from '../local/processes/built.js';
import type { Child } from '../local/processes/child.js';
import type { Processes } from '../local/processes/processes.js';

export interface WorkerLaunch {
  /** Names the log file. */
  name: string;
  args: string[];
  env: Record<string, string>;
  signal?: AbortSignal;
  /** The compiled command. Default: this build's. */
  main?: string;
}

/** Runs `stayput worker`, and returns once it polls. */
export async function startWorker(
  processes: Processes,
  { name, args, env, signal, main = built('cli/main.js') }: WorkerLaunch,
): Promise<Child> {
  const worker = processes.start(name, process.execPath, [main, 'worker', ...args], env);
  await worker.until(() => worker.output().includes('"msg":"worker ready"'), signal);
  return worker;
}

/** Runs `stayput install`, and returns the arguments with which a worker serves the webhook. */
export async function installPins(
  processes: Processes,
  port: number,
  certDir: string,
  { env, signal }: Pick<WorkerLaunch, 'env' | 'signal'>,
): Promise<string[]> {
  await mkdir(certDir, { recursive: true });
  const args = ['install', '--webhook-url', `https://127.0.0.1:${port}`, '--cert-dir', certDir];
  await processes
    .start('install', process.execPath, [built('cli/main.js'), ...args], env)
    .succeeds(signal);
  return [
    '--webhook-port',
    `${port}`,
    '--webhook-host',
    '127.0.0.1',
    '--webhook-cert-dir',
    certDir,
  ];
}
