import tls from 'node:tls';
import { Client, Connection } from '@temporalio/client';
import { inject, test as base } from 'vitest';
import { Cluster } from './cluster.js';

export { expect } from 'vitest';
export { path } from '../../core/objects/paths.js';
export { annotationsFor } from '../../sandbox/index.js';
export { container, daemonSet, deployment, pod, sidecar, statefulSet } from './builders.js';
export type { Cluster } from './cluster.js';
export type { PrivateWorker } from './private-worker.js';
export type { Run } from './run.js';
export type { Workload } from './workload.js';

// Some builds of OpenSSL offer P-384 first, whose handshake takes ten times the CPU.
tls.DEFAULT_ECDH_CURVE = 'P-256';

let temporal: Client | undefined;

export const test = base.extend<{ cluster: Cluster }>({
  cluster: async ({ task }, use) => {
    const sandbox = inject('sandbox');
    // Each Temporal connection slows every promise of the process, so its tests share one.
    temporal ??= new Client({ connection: Connection.lazy({ address: sandbox.temporalAddress }) });
    const cluster = await Cluster.open(sandbox, temporal);
    await use(cluster);
    if (task.result?.state === 'fail') console.error(await cluster.postMortem());
    await cluster.close();
  },
});
