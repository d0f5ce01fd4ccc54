import { parseSpec } from '../../core/api/spec.js';
import type { Database } from '../../sandbox/databases/database.js';
import { NodeControl, type SandboxAddress } from '../../sandbox/index.js';
import { Processes } from '../../local/processes/processes.js';
import { startWorker } from '../../sandbox/worker.js';

/** Gives `use` a worker that is killed as the first hand-over begins, and then started again. */
export async function withWorkerKilled<T>(
  sandbox: SandboxAddress,
  namespace: string,
  { options }: Database,
  use: (taskQueue: string) => Promise<T>,
): Promise<T> {
  const { leader } = parseSpec({ target: { kind: 'StatefulSet', name: 'db' }, ...options });
  const script = leader?.handOver?.[0]?.exec?.script as string;
  const taskQueue = `killed-${namespace}`;
  const launch = {
    name: taskQueue,
    args: ['--task-queue', taskQueue, '--namespaces', namespace, '--allow-exec', '--no-watch'],
    env: { ...sandbox.env, KUBECONFIG: sandbox.workerKubeconfig },
  };
  const processes = new Processes(sandbox.dir);
  let restarted: Promise<unknown> | undefined;
  let stopFollowing: (() => void) | undefined;
  try {
    const worker = await startWorker(processes, launch);
    stopFollowing = new NodeControl(sandbox.nodesUrl, namespace).follow(({ command }) => {
      if (!command?.at(-1)?.endsWith(script)) return;
      restarted ??= worker.kill().then(() => startWorker(processes, launch));
    });
    const result = await use(taskQueue);
    if (!(await restarted)) throw new Error('No hand-over was seen, so no worker was killed.');
    return result;
  } finally {
    stopFollowing?.();
    await processes.stop();
  }
}
