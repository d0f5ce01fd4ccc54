import { activityInfo } from '@temporalio/activity';
import { Refusal } from '../../core/api/refusal.js';
import type { Options } from '../../core/api/spec.js';
import type { Target } from '../../core/api/target.js';
import { hookProblem } from '../../core/hooks/hooks.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { Template } from '../../core/objects/objects.js';
import { hasMembers } from '../../core/progress/hook-calls.js';
import type { Runtime } from '../runtime.js';

/** Refuses hooks that could never pass on pods of this template. */
export function refuseBadHooks(
  { policy }: Runtime,
  options: Options,
  { kind }: Target,
  template: Template,
): void {
  const rules = { allowExec: policy.allowExec, taskQueue: activityInfo().taskQueue };
  if (hasMembers(options) && !adapterFor(kind).stableNames) {
    throw new Refusal(
      `A recipe, a leader, a precondition or beforeScaleIn is for a StatefulSet, not a ${kind}.`,
    );
  }
  const problem = hookProblem(options, template.spec, rules);
  if (problem) {
    throw new Refusal(options.recipe ? `With the recipe ${options.recipe}, ${problem}` : problem);
  }
}
