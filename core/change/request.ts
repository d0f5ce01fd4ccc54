import type { Fields } from '../api/json.js';
import type { Change } from '../api/spec.js';
import type { Target } from '../api/target.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import type { ObjectEdit } from '../kinds/object-edit.js';
import type { Workload } from '../objects/objects.js';
import type { Hold } from '../stored/hold.js';

/** A manifest or a patch, before the API server has checked it. */
export interface PartialWorkload {
  kind?: unknown;
  metadata?: { name?: unknown; namespace?: unknown } & Pick<ObjectEdit, 'labels' | 'annotations'>;
  spec?: Fields;
}

/** What a change makes of the workload. */
export interface ResolvedChange {
  /**
   * The workload as the API server would store it, except that its immutable fields are unchanged.
   */
  workload: Workload;
  /** Immutable fields that can be changed by replacing the object, as the change writes them. */
  immutableFields: Fields;
  /** The change gives the workload a strategy, which takes effect when the hold ends. */
  setsStrategy: boolean;
  /** What the API server would warn of, if Helm or kubectl applied the change. */
  warnings?: string[];
}

export interface ChangeRequest {
  target: Target;
  change: Change;
  cluster: ClusterState;
  hold?: Hold;
  startedAt: string;
  /** As Helm or kubectl would write it, and not a command. */
  isApplied?: boolean;
}

/** A manifest or a patch, made ready for a dry run. */
export interface PreparedPatch extends Omit<ResolvedChange, 'workload'> {
  /** An array is a JSON patch, and anything else a strategic merge patch. */
  body: object;
}
