import type { Advance, SignalName } from '../../core/api/contract.js';
import type { Target } from '../../core/api/target.js';
import { type RolloutObject, signalOf } from '../../core/objects/rollout-object.js';
import { rolloutPath, whyUnverified } from '../../kube/rollout-object.js';
import type { Runtime } from '../runtime.js';

export interface FoundSignal {
  name: SignalName;
  run: string;
  payload: Advance;
  verified: boolean;
  whyNotCounted?: string;
}

/** The signal in the workload's Rollout object, if it has one. */
export async function readObjectSignal(
  { kube, policy }: Runtime,
  target: Target,
): Promise<FoundSignal | undefined> {
  const [object, whyNotCounted] = await Promise.all([
    kube.find<RolloutObject>(rolloutPath(target)),
    whyUnverified(kube, policy.guardName),
  ]);
  const signal = signalOf(object);
  if (!signal) return undefined;
  const { name, run, ...payload } = signal;
  return { name, run, payload, verified: whyNotCounted === undefined, whyNotCounted };
}
