import type { Container, Pod } from '../../core/objects/objects.js';
import { quantity } from '../../core/objects/resources.js';

type Variable = NonNullable<Container['env']>[number];

/** A container's literal and downward API variables, with the values that this version of the pod gives. */
export function envOf(pod: Pod, container: Container, podIp: string): Record<string, string> {
  const env: Record<string, string> = {};
  for (const variable of container.env ?? []) {
    const value = valueOf(variable, pod, container, podIp);
    if (value !== undefined) env[variable.name] = value;
  }
  return env;
}

function valueOf(
  { value, valueFrom }: Variable,
  pod: Pod,
  own: Container,
  podIp: string,
): string | undefined {
  if (!valueFrom) return value ?? '';
  if (valueFrom.fieldRef) return fieldOf(pod, valueFrom.fieldRef.fieldPath, podIp);
  if (!valueFrom.resourceFieldRef) return undefined;
  const { containerName, resource, divisor } = valueFrom.resourceFieldRef;
  const container = pod.spec.containers.find(({ name }) => name === containerName) ?? own;
  const [bound, name = ''] = resource.split('.');
  const amount = container.resources?.[bound === 'limits' ? 'limits' : 'requests']?.[name];
  return `${Math.ceil(quantity(amount) / (quantity(divisor) || 1))}`;
}

function fieldOf({ metadata, spec }: Pod, fieldPath: string, podIp: string): string {
  const [, map, key = ''] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(fieldPath) ?? [];
  if (map) return metadata[map as 'labels' | 'annotations']?.[key] ?? '';
  const fields: Record<string, string | undefined> = {
    'metadata.name': metadata.name,
    'metadata.namespace': metadata.namespace,
    'metadata.uid': metadata.uid,
    'spec.nodeName': spec.nodeName,
    'spec.serviceAccountName': spec.serviceAccountName,
    'status.podIP': podIp,
    'status.podIPs': podIp,
    'status.hostIP': '127.0.0.1',
    'status.hostIPs': '127.0.0.1',
  };
  return fields[fieldPath] ?? '';
}
