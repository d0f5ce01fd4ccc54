import { KEYS } from '../core/api/keys.js';
import { DRAINS_UNTIL, DRAIN_DENIAL, TIMESTAMP_LENGTH } from '../core/objects/drain-conditions.js';
import { type AdmissionObject, cel, policyWithBinding, rule } from './policy-objects.js';

const [FROM, TO] = [DRAINS_UNTIL.length, DRAINS_UNTIL.length + TIMESTAMP_LENGTH];

/**
 * Turns down a kubelet's status that would put a drained pod back into its Services. It lapses by
 * itself, so that the pod becomes ready with no worker alive: when the listed containers have been
 * replaced, or at the condition's time if the pod was never patched.
 */
const DRAIN_POLICY = {
  failurePolicy: 'Ignore',
  matchConstraints: rule('', ['pods/status'], ['UPDATE']),
  matchConditions: [
    {
      name: 'is-draining',
      expression: `object.status.?conditions.orValue([]).exists(each, each.type == '${KEYS.draining}')`,
    },
  ],
  variables: [
    {
      name: 'listed',
      expression: `object.status.conditions.filter(each, each.type == '${KEYS.draining}')[0].message`,
    },
    {
      name: 'patched',
      expression: `object.metadata.?annotations[?'${KEYS.record}'].orValue('')`,
    },
    // CEL has no clock, but the API server has just dated this write in managedFields.
    {
      name: 'expired',
      expression: cel(`dyn(object.metadata).managedFields.exists(each, has(each.time) &&
        timestamp(each.time) > timestamp(variables.listed.substring(${FROM}, ${TO})))`),
    },
  ],
  validations: [
    {
      expression: cel(`
        !object.status.conditions.exists(each,
          each.type in ['Ready', 'ContainersReady'] && each.status == 'True') ||
        !(object.status.?containerStatuses.orValue([]) + object.status.?initContainerStatuses.orValue([]))
          .exists(each, has(each.containerID) && variables.listed.contains(each.containerID) &&
            (variables.patched.contains(each.containerID) || !variables.expired))`),
      reason: 'Forbidden',
      message: `${DRAIN_DENIAL} until its containers have restarted.`,
    },
  ],
};

export function drainObjects(installation: string): AdmissionObject[] {
  return policyWithBinding(`${installation}.drain`, installation, DRAIN_POLICY);
}
