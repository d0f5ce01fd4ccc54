import type { Plan } from '../../../core/api/contract.js';
import type { Cluster, Workload } from '../../harness/index.js';

let plans = 0;

export async function planOf(cluster: Cluster, workload: Workload, request: object): Promise<Plan> {
  const id = `${workload.workflowId()}/plan/${plans++}`;
  const { handle } = await cluster.start('plan', id, { target: workload.target, ...request });
  return handle.result();
}

export function templatePatch(spec: object) {
  return { patch: { spec: { template: { spec } } } };
}
