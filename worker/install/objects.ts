import { PIN_ACCOUNT } from '../../activities/pins/webhook-role.js';
import { PINNABLE_KINDS } from '../../admission/pin-review.js';

export const WEBHOOK_PATH = '/pin';

const stringSchema = (description: string, more: object = {}): object => ({
  type: 'string',
  description,
  ...more,
});
const podMapSchema = (description: string): object => ({
  type: 'object',
  description,
  additionalProperties: { type: 'string' },
});

export const POD_STATE_CRD = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'persistentpodstates.stayput.dev' },
  spec: {
    group: 'stayput.dev',
    scope: 'Namespaced',
    names: {
      kind: 'PersistentPodState',
      plural: 'persistentpodstates',
      singular: 'persistentpodstate',
      shortNames: ['pins'],
    },
    versions: [
      {
        name: 'v1alpha1',
        served: true,
        storage: true,
        additionalPrinterColumns: [
          { name: 'Policy', type: 'string', jsonPath: '.spec.policy' },
          { name: 'Rollout', type: 'string', jsonPath: '.spec.rolloutPolicy' },
          { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
          { name: 'Pods', type: 'string', jsonPath: '.status.pods' },
        ],
        schema: {
          openAPIV3Schema: {
            type: 'object',
            description: 'The nodes to which the pods of the StatefulSet of this name return.',
            properties: {
              spec: {
                type: 'object',
                properties: {
                  policy: stringSchema('The policy that stayput pin has set.', {
                    enum: ['Preferred', 'Required'],
                  }),
                  rolloutPolicy: stringSchema('Overrides policy while a rollout lasts.', {
                    enum: ['Preferred', 'Required', 'None'],
                  }),
                },
              },
              status: {
                type: 'object',
                properties: {
                  pods: podMapSchema('Pod name to node.'),
                  unpinned: podMapSchema(
                    'Pod name to the UID of a pod that is not to be recorded.',
                  ),
                },
              },
            },
          },
        },
      },
    ],
  },
};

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

export type ClientConfig = { caBundle: string } & WebhookAddress;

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
