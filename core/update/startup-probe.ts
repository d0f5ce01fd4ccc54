import { SINCE } from '../objects/features.js';
import type { Container, PodSpec } from '../objects/objects.js';
import { longRunningContainers } from '../objects/template.js';

/** Time for the kubelet to publish the probe's first result. */
const PUBLISH_MS = 2000;

/** The containers that are ready as soon as the kubelet takes them for started. */
export function onlyStartupProbed(spec: PodSpec | undefined): Container[] {
  return longRunningContainers(spec).filter((each) => each.startupProbe && !each.readinessProbe);
}

/**
 * For how long Ready can be untrue after a restart in place. From 1.35 a new container inherits
 * `started` from the one it replaces, until its startup probe next runs (kubernetes/kubernetes#141155).
 */
export function startupWaitOf(spec: PodSpec | undefined, kubelet: number | undefined): number {
  if (kubelet === undefined || kubelet < SINCE.inheritedStart) return 0;
  const periods = onlyStartupProbed(spec).map((each) => each.startupProbe?.periodSeconds ?? 10);
  return periods.length > 0 ? Math.max(...periods) * 1000 + PUBLISH_MS : 0;
}
