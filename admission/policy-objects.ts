import { KEYS } from '../core/api/keys.js';

export interface AdmissionObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; labels: Record<string, string> };
  spec: object;
}

export const cel = (text: string): string => text.trim().replace(/\s+/g, ' ');

export function rule(
  group: string,
  resources: string[],
  operations: string[],
  version = 'v1',
): object {
  return { resourceRules: [{ apiGroups: [group], apiVersions: [version], operations, resources }] };
}

export function policyWithBinding(
  name: string,
  installation: string,
  spec: object,
): AdmissionObject[] {
  const object = (kind: string, content: object): AdmissionObject => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    metadata: { name, labels: { [KEYS.guard]: installation } },
    spec: content,
  });
  return [
    object('ValidatingAdmissionPolicy', spec),
    object('ValidatingAdmissionPolicyBinding', { policyName: name, validationActions: ['Deny'] }),
  ];
}

/** In CEL: whether the sender of the request has that right in its namespace. */
export function may(verb: string, group: string, resource: string, sub = ''): string {
  const subresource = sub && `.subresource('${sub}')`;
  return `authorizer.group('${group}').resource('${resource}')${subresource}.namespace(request.namespace).check('${verb}').allowed()`;
}
