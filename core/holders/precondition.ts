/* A write that was prepared earlier is made only if the workload still has the same precondition. */
import { fingerprint } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import type { ObservedWorkload, Workload } from '../objects/objects.js';
import { fencingTokenOf } from '../objects/pod.js';
import { holdObjectOf } from '../stored/read-hold.js';

/** Changes with anything that a write to the workload depends on, but not with its status. */
export function preconditionOf(observed: ObservedWorkload): string {
  const { workload, guard } = observed;
  // A Deployment's generation also rises with its annotations, which an operator may keep rewriting.
  if (guard) return `${specVersionOf(workload)} ${guardVersionOf(observed)}`;
  const { uid, generation, annotations = {} } = workload.metadata;
  const stored = [annotations[KEYS.hold], annotations[KEYS.handled], fencingTokenOf(workload)];
  return fingerprint([uid, generation, ...stored]);
}

/** Whether the guard's Role is as it was under that precondition, whatever became of the spec. */
export function hasGuardOf(precondition: string, observed: ObservedWorkload): boolean {
  return precondition.endsWith(guardVersionOf(observed));
}

function guardVersionOf(observed: ObservedWorkload): string {
  // After a whole rollout the Role has the content that it had before, so only its version tells.
  const { uid, resourceVersion } = holdObjectOf(observed).metadata;
  return fingerprint([observed.workload.metadata.uid, uid, resourceVersion]);
}

/** Whether the workload itself is as it was under that precondition, whatever became of its guard. */
export function hasSpecOf(precondition: string, workload: Workload): boolean {
  return (
    precondition === preconditionOf({ workload }) ||
    precondition.startsWith(specVersionOf(workload))
  );
}

function specVersionOf({ metadata, spec }: Workload): string {
  return fingerprint([metadata.uid, spec]);
}
