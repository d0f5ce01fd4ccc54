import type { Inspection } from '../../core/api/contract.js';
import { inspectRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { waitsOf } from '../../core/disruption/waits.js';
import type { RolloutObject } from '../../core/objects/rollout-object.js';
import { inspectionOf } from '../../core/preview/inspection.js';
import { unless } from '../../kube/errors.js';
import { rolloutPath } from '../../kube/rollout-object.js';
import type { Runtime } from '../runtime.js';
import { type Caller, withFreshState } from './request-context.js';

export async function inspectWorkload(
  runtime: Runtime,
  input: unknown,
  caller: Caller,
): Promise<Inspection> {
  const { target } = parse(inspectRequest, input, 'request');
  const inspection = await withFreshState(runtime, target, async (cluster) => ({
    ...inspectionOf(target, cluster, caller.rollout),
    waits: waitsOf(cluster).map(({ message }) => message),
  }));
  if (!inspection.watched || inspection.upToDate) return inspection;
  const object = await unless([403, 404], runtime.kube.get<RolloutObject>(rolloutPath(target)));
  const queued = object?.status?.phase === 'Queued' ? object.status.message : undefined;
  return { ...inspection, queued };
}
