import { KEYS } from '../api/keys.js';
import type { RolloutPolicy, Workload } from '../objects/objects.js';
import { type RolloutObject, conditionOf } from '../objects/rollout-object.js';
import { readManaged } from '../options/managed.js';

/** What someone who may not read Roles, such as a user with the role `edit`, can learn instead. */
export type GuardEvidence =
  | { kind: 'notInstalled' }
  | { kind: 'forbidden' }
  | { kind: 'read'; policies: RolloutPolicy[]; object?: RolloutObject };

/** False only if the workload surely has no guard, although its Role cannot be read. */
export function mayBeGuarded(workload: Workload, evidence: GuardEvidence): boolean {
  // A hold in the workload's own annotation comes before any guard.
  if (workload.metadata.annotations?.[KEYS.hold]) return false;
  if (evidence.kind !== 'read') return evidence.kind === 'forbidden';
  // The Rollout object lags a new guard, and a guard outlasts the annotation or policy.
  const isManaged = readManaged({ workload, policies: evidence.policies })?.holder === 'guard';
  // Held with no annotation of its own, it has a guard that a command has made.
  const isHeld = evidence.object?.status?.held === true;
  return isManaged || isHeld || conditionOf(evidence.object, 'Guarded')?.status === 'True';
}
