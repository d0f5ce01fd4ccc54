import { PIN_ACCOUNT } from '../activities/pins/webhook-role.js';
import { KEYS } from '../core/api/keys.js';
import { EVICTION_WEBHOOK, MEMBERS_ACCOUNT } from '../core/disruption/role.js';
import { GUARD_GROUP } from '../core/guard/role.js';
import { POD_CONTROLLER_KINDS } from '../core/kinds/index.js';
import { PINNABLE_KINDS } from './pin-review.js';
import { cel } from './policy-objects.js';
import { MAY_REPLACE } from './wanted-policy.js';

export const WEBHOOK_PATH = '/pin';

const POD_TIMEOUT_SECONDS = 5;
/** Such a review takes many requests, and without its answer the write is rejected anyway. */
const STATEFULSET_TIMEOUT_SECONDS = 25;

/** The pods' own answers may take ten seconds each. */
const EVICTION_TIMEOUT_SECONDS = 25;

/** In CEL: true for the pods of a workload that has the Role which marks it as pinned. */
const IS_PINNED = [
  'has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,',
  `owner.kind in [${PINNABLE_KINDS.map((kind) => `'${kind}'`).join(', ')}] &&`,
  `authorizer.serviceAccount(request.namespace, '${PIN_ACCOUNT}').group('stayput.dev')`,
  ".resource('persistentpodstates').namespace(request.namespace).name(owner.name)",
  ".check('get').allowed())",
].join(' ');

/**
 * In CEL: true for the pods of a workload that is held under the guard, whose controller then has
 * the verb `hold`. Workers have it too, and only their probe among all dry runs is sent on.
 */
function isHeld(installation: string): string {
  return cel(`(!request.dryRun || object.metadata.?annotations[?'${KEYS.probeFor}'].hasValue()) &&
  object.metadata.?ownerReferences.orValue([]).exists(owner,
    owner.kind in [${POD_CONTROLLER_KINDS.map((kind) => `'${kind}'`).join(', ')}] &&
    authorizer.group('${GUARD_GROUP}').resource(owner.kind.lowerAscii() + 's').subresource('${installation}')
      .namespace(request.namespace).name(owner.name).check('hold').allowed())`);
}

/** In CEL. Kubernetes would reject such a write, so the webhook delays none that it would take. */
const CHANGES_IMMUTABLE_FIELDS = ['podManagementPolicy', 'volumeClaimTemplates']
  .map((field) => `object.spec.?${field} != oldObject.spec.?${field}`)
  .join(' || ');

/** In CEL: true for the evictions of a StatefulSet that has the Role which says that it has members. */
function isOfMember(installation: string): string {
  return cel(`!object.metadata.?annotations[?'${KEYS.checked}'].hasValue() &&
  request.name.matches('-[0-9]+$') &&
  authorizer.serviceAccount(request.namespace, '${MEMBERS_ACCOUNT}').group('${GUARD_GROUP}')
    .resource('statefulsets').subresource('${installation}').namespace(request.namespace)
    .name(request.name.substring(0, request.name.lastIndexOf('-'))).check('guard').allowed()`);
}

export type WebhookAddress =
  { url: string } | { service: { namespace: string; name: string; path: string; port: number } };

type ClientConfig = { caBundle: string } & WebhookAddress;

export const WEBHOOK_CONFIGURATION = 'stayput-pins';

function withToken(config: ClientConfig, token: string | undefined): ClientConfig {
  if (!token) return config;
  return 'url' in config
    ? { ...config, url: `${config.url}/${token}` }
    : { ...config, service: { ...config.service, path: `${config.service.path}/${token}` } };
}

export function webhookConfiguration(
  clientConfig: ClientConfig,
  installation: string,
  evictionToken?: string,
): object {
  const webhook = (
    name: string,
    rule: object,
    matchConditions: object[],
    timeoutSeconds: number,
    sideEffects = 'None',
  ): object => ({
    name,
    clientConfig: name === EVICTION_WEBHOOK ? withToken(clientConfig, evictionToken) : clientConfig,
    admissionReviewVersions: ['v1'],
    rules: [{ ...rule, apiVersions: ['v1'], scope: 'Namespaced' }],
    matchConditions,
    failurePolicy: 'Ignore',
    sideEffects,
    timeoutSeconds,
  });
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: {
      name: WEBHOOK_CONFIGURATION,
      // Otherwise AKS takes over the namespaceSelector, and keeps some namespaces' pods from it.
      annotations: { 'admissions.enforcer/disabled': 'true' },
    },
    webhooks: [
      webhook(
        'pins.stayput.dev',
        { apiGroups: [''], operations: ['CREATE'], resources: ['pods'] },
        [{ name: 'pinned-or-held', expression: `${IS_PINNED} || ${isHeld(installation)}` }],
        POD_TIMEOUT_SECONDS,
      ),
      webhook(
        'statefulsets.stayput.dev',
        { apiGroups: ['apps'], operations: ['UPDATE'], resources: ['statefulsets'] },
        [
          { name: 'changes-immutable-fields', expression: CHANGES_IMMUTABLE_FIELDS },
          ...MAY_REPLACE,
        ],
        STATEFULSET_TIMEOUT_SECONDS,
      ),
      webhook(
        EVICTION_WEBHOOK,
        { apiGroups: [''], operations: ['CREATE'], resources: ['pods/eviction'] },
        [{ name: 'of-a-member', expression: isOfMember(installation) }],
        EVICTION_TIMEOUT_SECONDS,
        'NoneOnDryRun',
      ),
    ],
  };
}
