import type { Inspection } from '../../core/api/contract.js';
import { inspectRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { inspectionOf } from '../../core/preview/inspection.js';
import type { Runtime } from '../runtime.js';
import { type Caller, withFreshState } from './request-context.js';

export async function inspectWorkload(
  runtime: Runtime,
  input: unknown,
  caller: Caller,
): Promise<Inspection> {
  const { target } = parse(inspectRequest, input, 'request');
  return withFreshState(runtime, target, async (cluster) =>
    inspectionOf(target, cluster, caller.rollout),
  );
}
