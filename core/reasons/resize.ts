import type { ResizeObstacle } from '../objects/resources.js';

export function describeResizeObstacle(obstacle: ResizeObstacle): string {
  switch (obstacle.kind) {
    case 'noSubresource':
      return `${serverName(obstacle.minor)} has no resize subresource`;
    case 'oldKubelet':
      return `kubelet 1.${obstacle.kubelet} cannot resize a pod`;
    case 'windows':
      return 'a Windows pod cannot be resized';
    case 'podLevelResources':
      return `${serverName(obstacle.minor)} cannot resize a pod that has pod-level resources`;
    case 'qosClass':
      return `the QoS class would change from ${obstacle.from} to ${obstacle.to}`;
    case 'requestAboveLimit':
      return `the request would exceed the ${obstacle.resource} limit of ${obstacle.limit} that admission gave the pod`;
    case 'lowerMemoryLimit':
      return `${serverName(obstacle.minor)} adds or lowers a memory limit only under the resizePolicy RestartContainer`;
  }
}

function serverName(minor: number | undefined): string {
  return minor === undefined ? 'the API server' : `Kubernetes 1.${minor}`;
}
