import type { Spec } from '../api/spec.js';
import { readSteps } from '../api/steps.js';
import { nameOf } from '../api/target.js';
import type { ObservedWorkload } from '../objects/objects.js';
import { readManaged } from '../options/managed.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import { isLastingGuard } from '../stored/hold.js';
import { outdatedOf } from './planned-steps.js';

/** What to know before a command, rather than the worker, rolls out a managed workload. */
export function managedWarnings(live: ObservedWorkload, spec: Spec, writesSpec: boolean): string[] {
  if (!writesSpec || !readManaged(live)?.options) return [];
  return [
    `${nameOf(spec.target)} is managed, and this writes its spec. ` +
      `${spec.change?.revision ? 'Revert' : 'Make the change'} at its source too, or the next deployment from there undoes it.`,
  ];
}

/** What the tools that own a guarded workload will see of its rollout. */
export function guardWarnings({ input, slotStates }: PlannerOutput): string[] {
  const { hold, desired, cluster } = input;
  if (!isLastingGuard(hold?.holder)) return [];
  const outdated = outdatedOf(slotStates);
  const waits = readSteps(desired.options.steps).some(({ kind }) => kind !== 'partition');
  const owner = cluster.workload.metadata.ownerReferences?.find(({ controller }) => controller);
  const warnings = [
    waits &&
      outdated.length > 0 &&
      'Helm, Flux and kubectl rollout status wait through pauses and timers. At its own timeout such a tool fails, and may revert the change.',
    owner !== undefined &&
      outdated.some(({ method }) => method.kind === 'InPlace') &&
      `${owner.kind} ${owner.name} controls it, and will see no deletion of a pod that is updated in place.`,
  ];
  return warnings.filter((warning) => warning !== false);
}
