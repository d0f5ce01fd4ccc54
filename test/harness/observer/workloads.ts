import type {
  DaemonSet,
  Deployment,
  KubeObject,
  Pod,
  StatefulSet,
  Workload,
} from '../../../core/objects/objects.js';

interface Strategy {
  type?: string;
  rollingUpdate?: {
    maxUnavailable?: number | string;
    maxSurge?: number | string;
    partition?: number;
  };
}

/** The fields of StatefulSets, DaemonSets and Deployments in one type. */
type AnyKind = {
  spec: Partial<StatefulSet['spec'] & Deployment['spec']>;
  status?: Partial<StatefulSet['status'] & DaemonSet['status'] & Deployment['status']>;
};

export const fieldsOf = (workload: Workload) => workload as AnyKind;

export function strategyOf(workload: Workload): Strategy {
  const { spec } = fieldsOf(workload);
  return spec.updateStrategy ?? spec.strategy ?? {};
}

export function replicasOf(workload: Workload): number {
  const { spec, status } = fieldsOf(workload);
  return spec.replicas ?? status?.desiredNumberScheduled ?? 0;
}

export function isHeld({ metadata }: KubeObject): boolean {
  return metadata.annotations?.['stayput.dev/hold'] !== undefined;
}

export function selects({ spec }: Workload, labels: Record<string, string> = {}): boolean {
  return Object.entries(spec.selector.matchLabels ?? {}).every(
    ([key, value]) => labels[key] === value,
  );
}

export function isReady({ metadata, status }: Pod): boolean {
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  return !metadata.deletionTimestamp && ready?.status === 'True';
}

/** Whether the controller has seen the newest spec and has nothing left to do about it. */
export function isConverged(workload: Workload, pods: Pod[], skipped = 0): boolean {
  const { status = {} } = fieldsOf(workload);
  const { type, rollingUpdate } = strategyOf(workload);
  const replicas = replicasOf(workload);
  const spared = Math.max(skipped, rollingUpdate?.partition ?? 0);
  return (
    status.observedGeneration === workload.metadata.generation &&
    pods.length === replicas &&
    (status.updatedReplicas ?? status.updatedNumberScheduled ?? 0) >= replicas - spared &&
    (status.readyReplicas ?? status.numberReady ?? 0) >= replicas - skipped &&
    (type === 'OnDelete' || spared > 0 || status.currentRevision === status.updateRevision)
  );
}

export function byName(a: KubeObject, b: KubeObject): number {
  return a.metadata.name.localeCompare(b.metadata.name, 'en', { numeric: true });
}
