import { API_VERSIONS } from '../api/target.js';

const groups = {
  pods: 'api/v1',
  nodes: 'api/v1',
  events: 'api/v1',
  namespaces: 'api/v1',
  secrets: 'api/v1',
  services: 'api/v1',
  serviceaccounts: 'api/v1',
  configmaps: 'api/v1',
  resourcequotas: 'api/v1',
  limitranges: 'api/v1',
  persistentvolumes: 'api/v1',
  persistentvolumeclaims: 'api/v1',
  statefulsets: `apis/${API_VERSIONS.StatefulSet}`,
  daemonsets: `apis/${API_VERSIONS.DaemonSet}`,
  deployments: `apis/${API_VERSIONS.Deployment}`,
  replicasets: 'apis/apps/v1',
  controllerrevisions: 'apis/apps/v1',
  poddisruptionbudgets: 'apis/policy/v1',
  endpointslices: 'apis/discovery.k8s.io/v1',
  horizontalpodautoscalers: 'apis/autoscaling/v2',
  leases: 'apis/coordination.k8s.io/v1',
  storageclasses: 'apis/storage.k8s.io/v1',
  roles: 'apis/rbac.authorization.k8s.io/v1',
  rolebindings: 'apis/rbac.authorization.k8s.io/v1',
  localsubjectaccessreviews: 'apis/authorization.k8s.io/v1',
  selfsubjectaccessreviews: 'apis/authorization.k8s.io/v1',
  selfsubjectreviews: 'apis/authentication.k8s.io/v1',
  customresourcedefinitions: 'apis/apiextensions.k8s.io/v1',
  mutatingwebhookconfigurations: 'apis/admissionregistration.k8s.io/v1',
  validatingwebhookconfigurations: 'apis/admissionregistration.k8s.io/v1',
  validatingadmissionpolicies: 'apis/admissionregistration.k8s.io/v1',
  validatingadmissionpolicybindings: 'apis/admissionregistration.k8s.io/v1',
  persistentpodstates: 'apis/stayput.dev/v1alpha1',
  rolloutpolicies: 'apis/stayput.dev/v1alpha1',
  rollouts: 'apis/stayput.dev/v1alpha1',
} as const;

export type Resource = keyof typeof groups;

/** The API group of a resource, empty for the core group. */
export function groupOf(resource: Resource): string {
  const [root, group = ''] = groups[resource].split('/');
  return root === 'api' ? '' : group;
}

/** Every segment is escaped, so a name can never reach another object. */
export function path(resource: Resource, namespace?: string, name?: string, sub?: string): string {
  const segments = [...(namespace ? ['namespaces', namespace] : []), resource, name, sub];
  const escaped = segments.filter((part) => part !== undefined).map(encodeURIComponent);
  return `/${groups[resource]}/${escaped.join('/')}`;
}
