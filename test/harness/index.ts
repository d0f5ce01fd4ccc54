import { inject, test as base } from 'vitest';
import { Cluster } from './cluster.js';

export { expect } from 'vitest';
export { path } from '../../core/kube/paths.js';
export { annotationsFor } from '../../sandbox/index.js';
export { container, daemonSet, deployment, pod, sidecar, statefulSet } from './builders.js';
export type { Cluster } from './cluster.js';
export type { PrivateWorker } from './private-worker.js';
export type { Run } from './run.js';
export type { Workload } from './workload.js';

export const test = base.extend<{ cluster: Cluster }>({
  cluster: async ({ task }, use) => {
    const cluster = await Cluster.open(inject('sandbox'));
    await use(cluster);
    if (task.result?.state === 'fail') console.error(cluster.postMortem());
    await cluster.close();
  },
});
