import { KEYS } from '../core/api/keys.js';
import { wantedPolicyName } from '../core/guard/objects.js';
import { type AdmissionObject, may, policyWithBinding, rule } from './policy-objects.js';

/** In CEL, one for each right that changing a StatefulSet's immutable fields by hand would take. */
export const MAY_REPLACE = [
  { name: 'may-delete', expression: may('delete', 'apps', 'statefulsets') },
  { name: 'may-create', expression: may('create', 'apps', 'statefulsets') },
  { name: 'may-grow-claims', expression: may('patch', '', 'persistentvolumeclaims') },
];

const wantedIn = (object: string): string => `${object}.metadata.?annotations[?'${KEYS.wanted}']`;

/** Workers act on the annotation, so writing it must take the rights that they would use. */
const WANTED_POLICY = {
  failurePolicy: 'Fail',
  matchConstraints: rule('apps', ['statefulsets'], ['CREATE', 'UPDATE']),
  matchConditions: [
    {
      name: 'sets-the-annotation',
      expression: `${wantedIn('object')}.hasValue() && (oldObject == null || ${wantedIn('object')} != ${wantedIn('oldObject')})`,
    },
  ],
  validations: MAY_REPLACE.map(({ expression }) => ({
    expression,
    reason: 'Forbidden',
    message: `To set ${KEYS.wanted} you need the rights to delete and create statefulsets, and to patch persistentvolumeclaims.`,
  })),
};

export function wantedObjects(installation: string): AdmissionObject[] {
  return policyWithBinding(wantedPolicyName(installation), installation, WANTED_POLICY);
}
