import type { Workload } from '../harness/index.js';
import { isConverged, isReady } from '../harness/observer/workloads.js';
import type { Stage } from './stage.js';

/** Waits on the watches first, since a wait inside `use` would hold up a restart of the server. */
export async function whenReady({ api }: Stage, workload: Workload): Promise<void> {
  await workload.until((now) => isConverged(now.workload, now.pods) && now.pods.every(isReady));
  await api.use(() => workload.ready());
}
