import type { Container, ContainerStatus, Node, Pod } from '../../core/objects/objects.js';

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
}: Container): Container {
  return { name, image, ports, resources, resizePolicy, restartPolicy };
}

function trimStatus(status: ContainerStatus): ContainerStatus {
  const { name, image, imageID, containerID, ready, restartCount, state, lastState, resources } =
    status;
  return { name, image, imageID, containerID, ready, restartCount, state, lastState, resources };
}

export function trimNode({ metadata, spec, status }: Node): Node {
  const conditions = status?.conditions?.filter(({ type }) => type === 'Ready');
  return {
    metadata: { ...metadata, annotations: undefined },
    spec,
    status: { conditions, nodeInfo: status?.nodeInfo },
  };
}
