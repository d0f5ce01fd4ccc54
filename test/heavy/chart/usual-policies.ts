import { vi } from 'vitest';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, expect, path } from '../../harness/index.js';

export const REGISTRY = 'registry.test';

const each = (condition: string) => `variables.pod.spec.containers.all(c, ${condition})`;
const drops = (capability: string) =>
  each(`'${capability}' in c.?securityContext.?capabilities.?drop.orValue([])`);

/** What the policies of these names in kyverno/policies ask of a pod, and one label of a team's own. */
const RULES = {
  'restrict-image-registries': each(`c.image.startsWith('${REGISTRY}/')`),
  'disallow-latest-tag': each("c.image.contains(':') && !c.image.endsWith(':latest')"),
  'require-probes': each('has(c.livenessProbe) || has(c.readinessProbe) || has(c.startupProbe)'),
  'require-pod-requests-limits': each(
    'c.?resources.?requests.?cpu.hasValue() && c.?resources.?requests.?memory.hasValue() && c.?resources.?limits.?memory.hasValue()',
  ),
  'require-labels': "variables.pod.metadata.?labels[?'app.kubernetes.io/name'].hasValue()",
  'require-ro-rootfs': each('c.?securityContext.?readOnlyRootFilesystem.orValue(false)'),
  'require-drop-all': drops('ALL'),
  'require-drop-cap-net-raw': drops('NET_RAW'),
  'ensure-probes-different': `!(object.kind in ['Deployment', 'StatefulSet']) || ${each('c.?livenessProbe != c.?readinessProbe')}`,
  'team-label': "object.kind == 'Pod' || variables.pod.metadata.?labels.?team.hasValue()",
};

/** Stands in for Kyverno in the test's namespace. Like Kyverno, it checks workloads' templates too. */
export async function enforceUsualPolicies(cluster: Cluster): Promise<void> {
  const { kube, namespace: name } = cluster;
  const rule = (group: string, resources: string[]) => ({
    apiGroups: [group],
    apiVersions: ['v1'],
    operations: ['CREATE'],
    resources,
  });
  const specs = {
    validatingadmissionpolicies: {
      matchConstraints: {
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
        resourceRules: [
          rule('', ['pods']),
          rule('apps', ['deployments', 'statefulsets']),
          rule('batch', ['jobs']),
        ],
      },
      variables: [
        { name: 'pod', expression: "object.kind == 'Pod' ? object : object.spec.template" },
      ],
      validations: Object.entries(RULES).map(([message, expression]) => ({ expression, message })),
    },
    validatingadmissionpolicybindings: { policyName: name, validationActions: ['Deny'] },
  };
  for (const resource of Object.keys(specs) as (keyof typeof specs)[]) {
    await kube.create(path(resource), { metadata: { name }, spec: specs[resource] });
    cluster.afterwards(() => kube.delete(path(resource, undefined, name)));
  }
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  const stranger = () => cluster.kubectl('run', 'stranger', '--image=app:1', '--dry-run=server');
  await vi.waitFor(() => expect(stranger()).rejects.toThrow('image-registries'), PATIENCE_MS);
  await kube.patch(path('namespaces', undefined, name), { metadata: { labels } });
}
