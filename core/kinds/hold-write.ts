import type { GuardVerb } from '../guard/role.js';
import type { ObservedWorkload } from '../objects/objects.js';
import { type Resource, path } from '../objects/paths.js';
import type { Hold } from '../stored/hold.js';
import type { ApiRequest } from './adapter.js';
import { conditionalPatch, holdAnnotation } from './object-edit.js';

/** Stores or removes the hold and nothing else: on the guard's Role if there is one. */
export function holdWrite(
  resource: Resource,
  { workload, guard }: ObservedWorkload,
  hold: Hold | undefined,
): Pick<ApiRequest, 'method' | 'path' | 'body' | 'changes'> {
  const { namespace, name } = (guard ?? workload).metadata;
  const body = conditionalPatch(guard ?? workload, { annotations: holdAnnotation(hold) });
  if (!guard) return { method: 'PATCH', path: path(resource, namespace, name), body };
  const verbs: GuardVerb[] = hold ? ['guard', 'hold'] : ['guard'];
  return {
    method: 'PATCH',
    path: path('roles', namespace, name),
    body: [...body, { op: 'replace', path: '/rules/0/verbs', value: verbs }],
    changes: 'guard',
  };
}
