import type { Fields } from '../api/json.js';
import type { Change } from '../api/spec.js';
import type { Target } from '../api/target.js';
import type { ObjectEdit } from '../kinds/object-edit.js';
import type { Workload } from '../kube/objects.js';
import type { ClusterState } from '../planner/cluster-state.js';
import type { Hold } from '../stored/hold.js';

export interface PartialWorkload {
  kind?: unknown;
  metadata?: { name?: unknown; namespace?: unknown } & Pick<ObjectEdit, 'labels' | 'annotations'>;
  spec?: Fields;
}

export interface ResolvedChange {
  /** The workload as the API server would store it, but for its immutable fields. */
  workload: Workload;
  /** Immutable fields that can be changed by replacing the object, as the change writes them. */
  reshaped: Fields;
  setsStrategy: boolean;
}

export interface ChangeRequest {
  target: Target;
  change: Change;
  cluster: ClusterState;
  hold?: Hold;
  startedAt: string;
}
