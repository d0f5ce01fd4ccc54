import { listOf } from '../api/text.js';

/** What a write to the workload, or to what it owns, is for. Equal values mean the same write. */
export type WorkloadWrite =
  | { kind: 'fencePods'; pods: string[] }
  | { kind: 'takeOver' }
  | { kind: 'acquireGroupLease'; group: string }
  | { kind: 'stayHeld'; pods: string[] }
  | { kind: 'handBack' }
  | { kind: 'endGuardedHold' }
  | { kind: 'stayRolledBack' }
  | { kind: 'liftGuard' }
  | { kind: 'removeGuard' }
  | { kind: 'storeStep' }
  | { kind: 'goOnWithSurge' | 'goOnInPlace' }
  | { kind: 'markOutdated' | 'adoptPod'; pod: string }
  | { kind: 'setPartition'; partition: number }
  | { kind: 'clearPartition' }
  | { kind: 'setMaxSurge'; maxSurge: number }
  | { kind: 'scaleReplicaSet'; replicaSet: string; from: number; to: number }
  | { kind: 'keepOldTemplate' }
  | { kind: ReplicaSetWrite; replicaSet: string };

type ReplicaSetWrite =
  | 'createReplicaSet'
  | 'useControllersReplicaSet'
  | 'setReplicaSetTemplate'
  | 'hideFromController'
  | 'hideReplicaSet'
  | 'recordPodsUpdated'
  | 'keepAsRevision'
  | 'deleteDuplicate'
  | 'makeLatestRevision'
  | 'removeHoldCopy';

export function describeWorkloadWrite(write: WorkloadWrite): string {
  switch (write.kind) {
    case 'fencePods':
      return `Make sure that no late write reaches ${listOf(write.pods)}`;
    case 'takeOver':
      return 'Take over from the previous run';
    case 'acquireGroupLease':
      return `Take the turn in group ${write.group}`;
    case 'stayHeld':
      return `Stay held: its own strategy would replace ${listOf(write.pods)}`;
    case 'handBack':
      return 'Give the workload back to its own controller';
    case 'endGuardedHold':
      return 'Let its controller report that the rollout has finished';
    case 'stayRolledBack':
      return 'Stay held until the template is reverted';
    case 'liftGuard':
      return 'Lift the guard, so that its own controller finishes';
    case 'removeGuard':
      return 'Remove the guard that was made for this rollout';
    case 'storeStep':
      return 'Store the step, so that scaling keeps to it';
    case 'goOnWithSurge':
      return 'Go on with new pods, since no serving pod may be restarted any more';
    case 'goOnInPlace':
      return 'Give up the extra pods and go on in place, since a pod may now be down';
    case 'adoptPod':
      return `Give ${write.pod} back to its ReplicaSet`;
    case 'markOutdated':
      return `Take the old revision's label off ${write.pod}, so that new pods get the new template`;
    case 'hideReplicaSet':
      return `Keep the controller from scaling up ReplicaSet ${write.replicaSet}`;
    case 'setPartition':
      return `Set the partition to ${write.partition}, so that a lost pod keeps its version`;
    case 'clearPartition':
      return 'Take the partition off again, to update more pods';
    case 'setMaxSurge':
      return `Set the Deployment's maxSurge to ${write.maxSurge} until it is handed back`;
    case 'scaleReplicaSet':
      return `Scale ReplicaSet ${write.replicaSet} from ${write.from} to ${write.to}`;
    case 'keepOldTemplate':
      return 'Keep the old template in an empty ReplicaSet, for kubectl rollout undo';
    case 'createReplicaSet':
      return `Create ReplicaSet ${write.replicaSet}`;
    case 'useControllersReplicaSet':
      return `Go on with ReplicaSet ${write.replicaSet}, which the controller filled from the same template`;
    case 'setReplicaSetTemplate':
      return `Have ReplicaSet ${write.replicaSet} make its next pods from the target template`;
    case 'hideFromController':
      return `Keep the controller from emptying the ReplicaSets beside ${write.replicaSet}`;
    case 'recordPodsUpdated':
      return `Note that every pod of ReplicaSet ${write.replicaSet} is updated`;
    case 'keepAsRevision':
      return `Keep ReplicaSet ${write.replicaSet} as an earlier revision`;
    case 'deleteDuplicate':
      return `Delete the empty ReplicaSet ${write.replicaSet}, which would take over every pod`;
    case 'makeLatestRevision':
      return `Make ReplicaSet ${write.replicaSet} the latest revision`;
    case 'removeHoldCopy':
      return `Remove the copy of the hold from ReplicaSet ${write.replicaSet}`;
  }
}
