import type { Container, Pod } from '../../core/objects/objects.js';
import { quantity } from '../../core/objects/resources.js';
import type { SimulatedCluster } from './cluster.js';
import type { Knobs } from './knobs.js';
import { changedResources, longRunning } from './spec.js';

export interface PendingResize {
  reason: 'Deferred' | 'Infeasible';
  message: string;
}

/** The resources that the node has granted a pod, which a resize may ask to change. */
export class Allocation {
  containers: Container[] = [];
  pending: PendingResize | undefined;

  constructor(private readonly cluster: SimulatedCluster) {}

  /** Grants all containers or none, and returns the pod with the resources that it may have. */
  admit(pod: Pod, knobs: Knobs): Pod {
    const wanted = longRunning(pod);
    const resized = this.containers.some(
      (granted, index) => changedResources(granted.resources, wanted[index]?.resources).length > 0,
    );
    this.pending = resized ? this.checkFit(pod, wanted, knobs) : undefined;
    if (!this.pending) {
      this.containers = wanted;
      if (resized) this.cluster.resourcesFreed(pod);
      return pod;
    }
    const asGranted = (container: Container): Container => {
      const { resources } =
        this.containers.find(({ name }) => name === container.name) ?? container;
      return { ...container, resources };
    };
    const containers = pod.spec.containers.map(asGranted);
    const initContainers = pod.spec.initContainers?.map(asGranted);
    return { ...pod, spec: { ...pod.spec, containers, initContainers } };
  }

  private checkFit(
    pod: Pod,
    wanted: Container[],
    { resizeOutcome }: Knobs,
  ): PendingResize | undefined {
    const allocatable = this.cluster.node(pod.spec.nodeName)?.status?.allocatable;
    const others = this.cluster.otherContainersOnNode(pod);
    const needs = ['cpu', 'memory'].map((resource) => {
      const scale = resource === 'cpu' ? 1000 : 1;
      const sum = (containers: Container[]): number =>
        Math.round(
          containers.reduce(
            (total, { resources }) => total + quantity(resources?.requests?.[resource]) * scale,
            0,
          ),
        );
      return {
        resource,
        requested: sum(wanted),
        used: sum(others),
        capacity: quantity(allocatable?.[resource]) * scale,
      };
    });
    const tooBig = needs.find(
      (need) => resizeOutcome === 'infeasible' || need.requested > need.capacity,
    );
    if (tooBig) {
      const { resource, requested, capacity } = tooBig;
      const message = `Node didn't have enough capacity: ${resource}, requested: ${requested}, capacity: ${capacity}`;
      return { reason: 'Infeasible', message };
    }
    const noRoom = needs.find(
      (need) => resizeOutcome === 'deferred' || need.requested + need.used > need.capacity,
    );
    if (!noRoom) return undefined;
    const { resource, requested, used, capacity } = noRoom;
    const message = `Node didn't have enough resource: ${resource}, requested: ${requested}, used: ${used}, capacity: ${capacity}`;
    return { reason: 'Deferred', message };
  }
}
