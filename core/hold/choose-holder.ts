import { KEYS } from '../api/keys.js';
import type { Kind } from '../api/target.js';
import { hasHold, isTemporary } from '../guard/role.js';
import { guardAdapterFor, specAdapterFor, strategyAfterHold } from '../holders/index.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { strategyOf } from '../kinds/index.js';
import { type ObjectEdit, holdAnnotation } from '../kinds/object-edit.js';
import type { Workload } from '../objects/objects.js';
import { readManaged } from '../options/managed.js';
import type { Hold, Holder } from '../stored/hold.js';

export interface HolderChoice {
  kind: Kind;
  cluster: ClusterState;
  /** The workload as the request leaves it. */
  changed: Workload;
  /** The request has a change. Without one, it brings the pods up to the present template. */
  hasChange: boolean;
  /** The hold that the rollout continues. */
  earlier?: Hold;
  /** As a worker would roll it out, once the change has been applied. */
  byWorker: boolean;
  /** The guard works for this worker, which may create this workload's Role. */
  mayMakeGuard: boolean;
}

export function chooseHolder(choice: HolderChoice): Holder {
  const { kind, cluster, changed, earlier, byWorker } = choice;
  const temporary: Holder = { kind: 'guard', writesSpec: true, temporary: true };
  const onlyMovesPods = byWorker || (!choice.hasChange && earlier?.holder.kind !== 'spec');
  if (cluster.guard) {
    return isTemporary(cluster.guard) ? temporary : { kind: 'guard', writesSpec: !onlyMovesPods };
  }
  const managed = readManaged(cluster);
  const isOnDelete = byWorker || (managed?.holder === 'OnDelete' && managed.options);
  if (isOnDelete && onlyMovesPods) return { kind: 'OnDelete' };
  // A managed workload's Role is the reconciler's to make, and a hold in the spec stays there.
  const isFree = !managed && !earlier && !hasHold(cluster.workload);
  const suits = [cluster.workload, changed].every((each) => suitsGuard(kind, each));
  return choice.mayMakeGuard && isFree && suits ? temporary : { kind: 'spec' };
}

/** Whether the guard holds this workload at least as well as its spec would. */
function suitsGuard(kind: Kind, workload: Workload): boolean {
  const { strategyTypes, wouldBeStuck, surgesAhead } = guardAdapterFor(kind);
  const { type = 'RollingUpdate' } = (strategyOf(kind, workload) ?? {}) as { type?: string };
  return strategyTypes.includes(type) && !wouldBeStuck?.(workload) && !surgesAhead?.(workload);
}

/** The write after which the workload's spec holds it, in place of a command's guard. */
export function asSpecHold(kind: Kind, workload: Workload, hold: Hold): ObjectEdit {
  const { field, value } = specAdapterFor(kind).lock;
  const live = strategyAfterHold(kind, workload, hold);
  // The guard has written the change's strategy already, so the earlier one is only in the hold.
  const strategy = hold.nextStrategy ? hold.strategy : live;
  const moved: Hold = { ...hold, holder: { kind: 'spec' }, strategy };
  return {
    spec: { [field]: value },
    annotations: { ...holdAnnotation(moved), [KEYS.parked]: null },
  };
}
