import { activityInfo } from '@temporalio/activity';
import { Refusal } from '../../core/api/refusal.js';
import type { Options } from '../../core/api/spec.js';
import { hookProblem } from '../../core/hooks.js';
import type { Template } from '../../core/kube/objects.js';
import type { Runtime } from '../runtime.js';

/** Refuses hooks that could never pass on pods of this template. */
export function refuseBadHooks(
  { policy }: Runtime,
  hooks: Options['hooks'],
  template: Template,
): void {
  const rules = { allowExec: policy.allowExec, taskQueue: activityInfo().taskQueue };
  const problem = hookProblem(hooks, template.spec, rules);
  if (problem) throw new Refusal(problem);
}
