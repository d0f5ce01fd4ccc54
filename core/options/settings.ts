import { fingerprint } from '../api/fingerprint.js';
import type { Kind } from '../api/target.js';
import { adapterFor, strategyOf } from '../kinds/index.js';
import type { ObservedWorkload } from '../objects/objects.js';
import { readManaged } from './managed.js';

/**
 * Changes with whatever a managed workload's owner can alter to steer its open rollout. Undefined
 * if it is not managed, or its options are invalid.
 */
export function settingsOf(kind: Kind, observed: ObservedWorkload): string | undefined {
  const { workload } = observed;
  const options = readManaged(observed)?.options;
  // A percentage of maxUnavailable comes to 0 or to more, depending on the replicas.
  const surges = adapterFor(kind).surgesByDefault?.({ workload });
  return options && fingerprint([options, strategyOf(kind, workload), surges]);
}
