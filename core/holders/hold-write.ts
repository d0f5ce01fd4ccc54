import type { Kind } from '../api/target.js';
import type { GuardVerb } from '../guard/role.js';
import { adapterFor } from '../kinds/index.js';
import { type ObjectEdit, conditionalPatch, holdAnnotation } from '../kinds/object-edit.js';
import type { ObservedWorkload } from '../objects/objects.js';
import { path } from '../objects/paths.js';
import type { Hold } from '../stored/hold.js';
import type { ApiRequest, RequestLabel } from './api-request.js';

/** Stores or removes the hold: on the guard's Role if there is one. */
export function holdWrite(
  kind: Kind,
  { workload, guard }: ObservedWorkload,
  hold: Hold | undefined,
  annotations: ObjectEdit['annotations'] = {},
): Omit<ApiRequest, keyof RequestLabel> {
  const { namespace, name } = (guard ?? workload).metadata;
  const body = conditionalPatch(guard ?? workload, {
    annotations: { ...annotations, ...holdAnnotation(hold) },
  });
  if (!guard) {
    return { method: 'PATCH', path: path(adapterFor(kind).resource, namespace, name), body };
  }
  return {
    method: 'PATCH',
    path: path('roles', namespace, name),
    body: [...body, { op: 'replace', path: '/rules/0/verbs', value: guardVerbs(hold) }],
    changes: 'guard',
  };
}

export function guardVerbs(hold: Hold | undefined): GuardVerb[] {
  return hold ? ['guard', 'hold'] : ['guard'];
}
