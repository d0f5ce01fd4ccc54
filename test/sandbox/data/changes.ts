import type { Plan } from '../../../core/api/contract.js';
import type { SpecInput } from '../../../core/api/spec.js';
import type { Container } from '../../../core/objects/objects.js';
import type { Cluster, Run, Workload } from '../../harness/index.js';

type Via = { worker?: { taskQueue: string } };

export const ofTemplate = (template: object) => ({ patch: { spec: { template } } });

export const ofApp = (fields: Partial<Container>) =>
  ofTemplate({ spec: { containers: [{ name: 'app', ...fields }] } });

/** Needs new pods. */
export const newEnv = (value = 'new') => ofApp({ env: [{ name: 'MODE', value }] });

/** Runs a short workflow on a workload, and resolves with its answer. */
export async function ask<Answer>(
  cluster: Cluster,
  type: string,
  workload: Workload,
  input: object = {},
  via: Via = {},
): Promise<Answer> {
  const id = `${workload.workflowId(via)}/${type}/${crypto.randomUUID()}`;
  const request = { target: workload.target, ...input };
  const { handle } = await cluster.start(type, id, request, via.worker?.taskQueue);
  return handle.result().catch((error: Error) => Promise.reject(error.cause ?? error));
}

export function plan(cluster: Cluster, workload: Workload, spec: Omit<SpecInput, 'target'>) {
  return ask<Plan>(cluster, 'plan', workload, spec);
}

export function scale(
  cluster: Cluster,
  workload: Workload,
  input: { replicas: number; timeout?: string; deleteClaims?: string[] },
  via: Via = {},
): Promise<Run> {
  const id = `${workload.workflowId(via)}/scale`;
  return cluster.start('scale', id, { target: workload.target, ...input }, via.worker?.taskQueue);
}
