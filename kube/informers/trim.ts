import { KEYS } from '../../core/api/keys.js';
import type { Origin } from '../../core/api/status.js';
import type { Kind } from '../../core/api/target.js';
import { markedBy } from '../../core/disruption/role.js';
import { guardedBy } from '../../core/guard/role.js';
import { adapterFor, fieldsOf, strategyOf } from '../../core/kinds/index.js';
import { DESIRED_REPLICAS } from '../../core/kinds/replicaset-metadata.js';
import type {
  Container,
  ContainerStatus,
  EndpointSlice,
  KubeObject,
  Metadata,
  Node,
  Pod,
  ReplicaSet,
  Service,
  Workload,
} from '../../core/objects/objects.js';
import { standingFor } from '../../core/objects/template.js';
import { originOf } from '../../core/ownership/origin.js';

/**
 * A pod without its env, mounts and probes: most of its size, and nothing that a decision reads.
 */
export function trimPod({ metadata, spec, status = {} }: Pod): Pod {
  const { nodeName, tolerations, readinessGates, terminationGracePeriodSeconds } = spec;
  const { phase, podIP, observedGeneration, conditions } = status;
  const volumes = spec.volumes?.filter((volume) => volume.persistentVolumeClaim);
  // Until a DaemonSet's pod is scheduled, only its affinity names its node.
  const affinity = nodeName ? undefined : { nodeAffinity: spec.affinity?.nodeAffinity };
  return {
    metadata,
    spec: {
      nodeName,
      tolerations,
      readinessGates,
      terminationGracePeriodSeconds,
      volumes,
      affinity,
      containers: spec.containers.map(trimContainer),
      initContainers: spec.initContainers?.map(trimContainer),
    },
    status: {
      phase,
      podIP,
      observedGeneration,
      conditions,
      containerStatuses: status.containerStatuses?.map(trimStatus),
      initContainerStatuses: status.initContainerStatuses?.map(trimStatus),
    },
  };
}

function trimContainer({
  name,
  image,
  ports,
  resources,
  resizePolicy,
  restartPolicy,
  lifecycle,
}: Container): Container {
  return { name, image, ports, resources, resizePolicy, restartPolicy, lifecycle };
}

function trimStatus(status: ContainerStatus): ContainerStatus {
  const { name, image, imageID, containerID, ready, restartCount, state, lastState, resources } =
    status;
  return { name, image, imageID, containerID, ready, restartCount, state, lastState, resources };
}

/** Of a Role or RoleBinding that cannot be a guard's, or mark a workload with members, only its identity is kept. */
export function trimUnlessGuard(object: KubeObject): KubeObject {
  return (guardedBy(object) ?? markedBy(object))
    ? object
    : { metadata: identityOf(object.metadata) };
}

export function trimNode({ metadata, spec, status }: Node): Node {
  const conditions = status?.conditions?.filter(({ type }) => type === 'Ready');
  return {
    metadata: { ...metadata, annotations: undefined },
    spec,
    status: { conditions, nodeInfo: status?.nodeInfo },
  };
}

export type WorkloadSummary = Workload & { origin?: Origin };

/** Saves memory: only what tells the reconciler whether to look closer is kept. */
export function summaryOfWorkload(kind: Kind, workload: Workload): WorkloadSummary {
  const { metadata, spec, status } = workload;
  const { replicas, paused, podManagementPolicy, volumeClaimTemplates } = fieldsOf(workload);
  const { readinessGates } = spec.template.spec ?? {};
  const own = Object.entries(metadata.annotations ?? {}).filter(([key]) =>
    key.startsWith('stayput.dev/'),
  );
  return {
    metadata: { ...metadata, annotations: Object.fromEntries(own) },
    spec: {
      replicas,
      paused,
      ...(metadata.annotations?.[KEYS.wanted] && { podManagementPolicy, volumeClaimTemplates }),
      selector: spec.selector,
      template: standingFor(spec.template, { spec: { containers: [], readinessGates } }),
      [adapterFor(kind).strategyField]: strategyOf(kind, workload),
    },
    status: { ...status, conditions: undefined },
    origin: originOf(workload),
  } as WorkloadSummary;
}

/** Saves memory, since a cluster keeps up to ten old ReplicaSets for each Deployment. */
export function summaryOfReplicaSet({ metadata, spec, status }: ReplicaSet): ReplicaSet {
  const { name, namespace, uid, resourceVersion, generation, ownerReferences } = metadata;
  const { creationTimestamp, deletionTimestamp, annotations = {} } = metadata;
  return {
    metadata: {
      ...{ name, namespace, uid, resourceVersion, generation, ownerReferences },
      ...{ creationTimestamp, deletionTimestamp },
      annotations: { [DESIRED_REPLICAS]: annotations[DESIRED_REPLICAS] ?? '' },
    },
    spec: { replicas: spec.replicas, selector: {}, template: standingFor(spec.template ?? {}, {}) },
    status: { replicas: status?.replicas ?? 0, readyReplicas: status?.readyReplicas },
  };
}

export function trimService({ metadata, spec }: Service): Service {
  const { type, selector, clusterIP, internalTrafficPolicy, publishNotReadyAddresses } = spec ?? {};
  return {
    metadata: identityOf(metadata),
    spec: { type, selector, clusterIP, internalTrafficPolicy, publishNotReadyAddresses },
  };
}

/** Only the pods that get traffic. `serving` follows Ready even if unready addresses are published. */
export function trimSlice({ metadata, addressType, endpoints }: EndpointSlice): EndpointSlice {
  const serving = (endpoints ?? []).filter(({ conditions }) => conditions?.serving);
  return {
    metadata: { ...identityOf(metadata), labels: metadata.labels },
    addressType,
    endpoints: serving.map(({ targetRef }) => ({
      addresses: [],
      targetRef: { uid: targetRef?.uid },
    })),
  };
}

function identityOf(metadata: Metadata): Metadata {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = metadata;
  return { name, namespace, uid, resourceVersion, creationTimestamp };
}
