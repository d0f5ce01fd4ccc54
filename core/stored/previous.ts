import { KEYS } from '../api/keys.js';
import type { ObservedWorkload } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import { handledOf } from './handled.js';
import type { Hold } from './hold.js';

/*
 * The template that a managed workload's pods ran before its last rollout. Kubernetes renumbers a
 * revision as soon as it is used again, so its history cannot tell a rollback from a release.
 */

function previousOf({ workload, guard }: ObservedWorkload): string | undefined {
  return guard ? guard.metadata.annotations?.[KEYS.previous] : handledOf(workload)?.previous;
}

export function isPreviousTemplate(observed: ObservedWorkload, key: string | undefined): boolean {
  return key !== undefined && key === previousOf(observed);
}

/** What to store at the end of this hold. After going back, the template that was left is a release again. */
export function previousAfter(observed: ObservedWorkload, hold: Hold): string | undefined {
  const good = templateKey(hold.good);
  if (hold.rollingBack || hold.template === good) return previousOf(observed);
  return isPreviousTemplate(observed, hold.template) ? undefined : good;
}
