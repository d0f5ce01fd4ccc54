import { vi } from 'vitest';
import type { KubeObject } from '../../../core/objects/objects.js';
import { templateKey } from '../../../core/objects/template.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import type { Cluster, PrivateWorker, Workload } from '../../harness/index.js';

const patience = { timeout: PATIENCE_MS, interval: 400 };

/** The run that a worker starts by itself for the workload's present template. */
export async function startedFor(workload: Workload, worker: { taskQueue: string }) {
  const template = templateKey((await workload.get()).spec.template);
  const run = workload.attach({ worker });
  await vi.waitFor(async () => {
    if ((await run.memo()).template !== template) throw new Error('No run of this template.');
  }, patience);
  return run;
}

/** How many rollouts these workers say that they have started. */
export function startsBy(...workers: PrivateWorker[]) {
  const logs = workers.flatMap((worker) => worker.logs());
  return logs.filter(({ msg }) => String(msg).includes('rollout started')).length;
}

export async function eventOf(cluster: Cluster, reason: string, saying = '') {
  type Event = KubeObject & { reason: string; message: string; type: string };
  const events = await cluster.watch<Event>('events');
  return cluster.until(() =>
    events.values().find((event) => event.reason === reason && event.message.includes(saying)),
  );
}
