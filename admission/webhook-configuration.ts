import { PIN_ACCOUNT } from '../activities/pins/webhook-role.js';
import { PINNABLE_KINDS } from './pin-review.js';

export const WEBHOOK_PATH = '/pin';

/** In CEL: true for the pods of a workload that has the Role which marks it as pinned. */
const IS_PINNED = [
  'has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,',
  `owner.kind in [${PINNABLE_KINDS.map((kind) => `'${kind}'`).join(', ')}] &&`,
  `authorizer.serviceAccount(request.namespace, '${PIN_ACCOUNT}').group('stayput.dev')`,
  ".resource('persistentpodstates').namespace(request.namespace).name(owner.name)",
  ".check('get').allowed())",
].join(' ');

export type WebhookAddress =
  { url: string } | { service: { namespace: string; name: string; path: string; port: number } };

type ClientConfig = { caBundle: string } & WebhookAddress;

export const WEBHOOK_CONFIGURATION = 'stayput-pins';

export function webhookConfiguration(clientConfig: ClientConfig): object {
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: {
      name: WEBHOOK_CONFIGURATION,
      // Otherwise AKS takes over the namespaceSelector, and keeps some namespaces' pods from it.
      annotations: { 'admissions.enforcer/disabled': 'true' },
    },
    webhooks: [
      {
        name: 'pins.stayput.dev',
        clientConfig,
        admissionReviewVersions: ['v1'],
        rules: [
          {
            apiGroups: [''],
            apiVersions: ['v1'],
            operations: ['CREATE'],
            resources: ['pods'],
            scope: 'Namespaced',
          },
        ],
        matchConditions: [{ name: 'pinned-workload', expression: IS_PINNED }],
        failurePolicy: 'Ignore',
        sideEffects: 'None',
        timeoutSeconds: 5,
      },
    ],
  };
}
