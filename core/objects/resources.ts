import { type Versions, lacks } from './features.js';
import type { Container, PodSpec, Resources } from './objects.js';
import { amountOf, quantity } from './quantity.js';

export { quantity };

export const RESIZABLE = ['cpu', 'memory'];
export const SIDES = ['requests', 'limits'] as const;

/** Which of CPU and memory differ, by value. */
export function resized(from: Resources | undefined, to: Resources | undefined): string[] {
  return RESIZABLE.filter((name) =>
    SIDES.some(
      (side) => amountOf(name, from?.[side]?.[name]) !== amountOf(name, to?.[side]?.[name]),
    ),
  );
}

/** A pod, unlike a template, takes a request that is left out from the limit. */
export function withRequests(resources: Resources = {}): Resources {
  return { ...resources, requests: { ...resources.limits, ...resources.requests } };
}

/** The resources that a patch with `change` would leave. */
export function merged(present: Resources | undefined, change: Resources | undefined): Resources {
  return {
    requests: { ...present?.requests, ...change?.requests },
    limits: { ...present?.limits, ...change?.limits },
  };
}

/** Which of CPU and memory a patch with `change` would alter. */
export function changedBy(present: Resources | undefined, change: Resources | undefined): string[] {
  return resized(present, merged(present, change));
}

export function restartsOnResize(container: Container, resources: string[]): boolean {
  return (container.resizePolicy ?? []).some(
    (policy) =>
      policy.restartPolicy === 'RestartContainer' && resources.includes(policy.resourceName),
  );
}

function qosClass(all: (Resources | undefined)[]): string {
  const pairs = all.flatMap((resources) =>
    RESIZABLE.map((name) => SIDES.map((side) => quantity(resources?.[side]?.[name]))),
  );
  if (pairs.flat().every((amount) => amount === 0)) return 'BestEffort';
  return pairs.every(([request, limit]) => limit && request === limit) ? 'Guaranteed' : 'Burstable';
}

/** Why this cluster resizes no pod of this spec, whatever the amounts. */
export function whyNoResize(
  spec: PodSpec | undefined,
  { server, kubelet }: Versions,
): ResizeObstacle | undefined {
  const minor = server?.minor;
  if (server?.resize === false) return { kind: 'noSubresource', minor };
  if (lacks(kubelet, 'resize')) return { kind: 'oldKubelet', kubelet };
  if (spec?.os?.name === 'windows') return { kind: 'windows' };
  const podLevel = Object.keys({ ...spec?.resources?.requests, ...spec?.resources?.limits });
  if (podLevel.length > 0 && lacks(minor, 'podLevelResize')) {
    return { kind: 'podLevelResources', minor };
  }
  return undefined;
}

/** Why the API server would refuse this resize, where that can be told without asking. */
export function whyNotResizable(
  containers: Container[],
  changes: Record<string, Resources>,
  { server }: Versions = {},
): ResizeObstacle | undefined {
  const isChanged = ({ name }: Container): boolean => Object.hasOwn(changes, name);
  const next = (container: Container): Resources =>
    merged(container.resources, isChanged(container) ? changes[container.name] : undefined);
  const before = qosClass(containers.map(({ resources }) => resources));
  const after = qosClass(containers.map(next));
  if (before !== after) return { kind: 'qosClass', from: before, to: after };
  for (const container of containers.filter(isChanged)) {
    const { requests = {}, limits = {} } = next(container);
    const over = RESIZABLE.find((r) => limits[r] && quantity(requests[r]) > quantity(limits[r]));
    if (over) return { kind: 'requestAboveLimit', resource: over, limit: limits[over] };
    const limitOf = (text: string | undefined): number => quantity(text) || Infinity;
    const lowered = limitOf(limits.memory) < limitOf(container.resources?.limits?.memory);
    if (
      lowered &&
      lacks(server?.minor, 'lowerMemoryLimit') &&
      !restartsOnResize(container, ['memory'])
    ) {
      return { kind: 'lowerMemoryLimit', minor: server?.minor };
    }
  }
  return undefined;
}

/** Why the cluster would refuse a resize. `minor` and `kubelet` are minor versions of Kubernetes. */
export type ResizeObstacle =
  | { kind: 'noSubresource'; minor?: number }
  | { kind: 'oldKubelet'; kubelet?: number }
  | { kind: 'windows' }
  | { kind: 'podLevelResources'; minor?: number }
  | { kind: 'qosClass'; from: string; to: string }
  | { kind: 'requestAboveLimit'; resource: string; limit?: string }
  | { kind: 'lowerMemoryLimit'; minor?: number };
