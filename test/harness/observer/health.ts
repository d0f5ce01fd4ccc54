// What Argo CD and Flux make of a workload's status, written from the rules in their source:
// gitops-engine's pkg/health, and cli-utils' kstatus. Neither program is run.
import type { Kind } from '../../../core/api/target.js';
import type { Workload } from '../../../core/objects/objects.js';
import { fieldsOf, replicasOf, strategyOf } from './workloads.js';

export function countsOf(kind: Kind, workload: Workload) {
  const { status = {} } = fieldsOf(workload);
  const perNode = kind === 'DaemonSet';
  return {
    observed: status.observedGeneration === workload.metadata.generation,
    wanted: replicasOf(workload),
    present: (perNode ? status.currentNumberScheduled : status.replicas) ?? 0,
    updated: (perNode ? status.updatedNumberScheduled : status.updatedReplicas) ?? 0,
    ready: (perNode ? status.numberReady : status.readyReplicas) ?? 0,
    available: (perNode ? status.numberAvailable : status.availableReplicas) ?? 0,
    oneRevision: status.currentRevision === status.updateRevision,
    condition: (type: string) => status.conditions?.find((each) => each.type === type),
  };
}

export function isHealthyToArgo(kind: Kind, workload: Workload): boolean {
  const counts = countsOf(kind, workload);
  const { wanted, updated, available } = counts;
  const { type, rollingUpdate } = strategyOf(workload);
  if (!counts.observed || fieldsOf(workload).spec.paused) return false;
  if (kind === 'DaemonSet') return type === 'OnDelete' || Math.min(updated, available) >= wanted;
  if (kind === 'Deployment') {
    const timedOut = counts.condition('Progressing')?.reason === 'ProgressDeadlineExceeded';
    return !timedOut && updated >= Math.max(wanted, counts.present) && available >= updated;
  }
  if (counts.ready < wanted) return false;
  if (!rollingUpdate) return type === 'OnDelete' || counts.oneRevision;
  return updated >= wanted - (rollingUpdate.partition ?? Infinity);
}

export function isCurrentToFlux(kind: Kind, workload: Workload): boolean {
  const counts = countsOf(kind, workload);
  const { wanted, present, updated, ready, available } = counts;
  const { type, rollingUpdate } = strategyOf(workload);
  if (!counts.observed) return false;
  if (kind === 'DaemonSet') return Math.min(present, updated, ready, available) >= wanted;
  if (kind === 'StatefulSet' && type === 'OnDelete') return true;
  if (present !== wanted || ready < wanted) return false;
  if (kind === 'StatefulSet') {
    const { partition } = rollingUpdate ?? {};
    return partition === undefined ? counts.oneRevision : updated >= wanted - partition;
  }
  return (
    updated >= wanted &&
    available >= updated &&
    counts.condition('Progressing')?.reason === 'NewReplicaSetAvailable' &&
    counts.condition('Available')?.status === 'True'
  );
}
