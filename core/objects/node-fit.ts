import type { Container, Node, PodSpec, Toleration } from './objects.js';
import { quantity } from './resources.js';
import { isSidecar } from './template.js';

type Taint = NonNullable<NonNullable<Node['spec']>['taints']>[number];

export function isNodeReady({ status }: Node): boolean {
  return status?.conditions?.find(({ type }) => type === 'Ready')?.status === 'True';
}

function containerRequest({ resources }: Container, resource: string): number {
  return quantity(resources?.requests?.[resource] ?? resources?.limits?.[resource]);
}

/** What the scheduler sets aside for a pod. */
export function requestOf(spec: PodSpec, resource: string): number {
  if (resource === 'pods') return 1;
  let [running, peak] = [0, 0];
  for (const container of spec.initContainers ?? []) {
    peak = Math.max(peak, running + containerRequest(container, resource));
    if (isSidecar(container)) running += containerRequest(container, resource);
  }
  for (const container of spec.containers) running += containerRequest(container, resource);
  const whole = quantity(spec.resources?.requests?.[resource]) || Math.max(running, peak);
  return whole + quantity(spec.overhead?.[resource]);
}

export function tolerates({ key, operator, value, effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === 'Exists' || (value ?? '') === (taint.value ?? '');
}

/**
 * Why the scheduler would not put the pod on the node beside `neighbours`, as the end of "which …".
 * Affinity and volumes are left to the scheduler.
 */
export function whyUnschedulable(
  node: Node | undefined,
  pod: PodSpec,
  neighbours: PodSpec[],
): string | undefined {
  if (!node) return 'is gone';
  const tolerated = (taint: Taint): boolean =>
    (pod.tolerations ?? []).some((toleration) => tolerates(toleration, taint));
  const cordon = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
  if (node.spec?.unschedulable && !tolerated(cordon)) return 'is cordoned';
  if (!isNodeReady(node)) return 'is not ready';
  const taint = node.spec?.taints?.find((t) => t.effect !== 'PreferNoSchedule' && !tolerated(t));
  if (taint) return `has the taint ${taint.key}`;
  const label = Object.entries(pod.nodeSelector ?? {}).find(
    ([key, value]) => node.metadata.labels?.[key] !== value,
  );
  if (label) return `lacks the label ${label.join('=')}`;

  const named = [...(pod.initContainers ?? []), ...pod.containers, pod].flatMap(({ resources }) =>
    Object.keys({ ...resources?.requests, ...resources?.limits }),
  );
  const short = [...new Set(['pods', ...named])].find((resource) => {
    const wanted = requestOf(pod, resource);
    const taken = neighbours.reduce((sum, other) => sum + requestOf(other, resource), 0);
    // Sums of millicores are not exact in binary.
    return wanted > 0 && taken + wanted > quantity(node.status?.allocatable?.[resource]) + 1e-6;
  });
  return short && (short === 'pods' ? 'is full of pods' : `has too little ${short} free`);
}
