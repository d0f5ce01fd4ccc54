import { surgeOf } from '../../kinds/deployment-strategy.js';
import { REVISION } from '../../kinds/replicaset-metadata.js';
import {
  isMarked,
  recordIn,
  replicasOf,
  revisionOf,
  templateKeyOf,
} from '../../kinds/replicasets.js';
import type { Deployment, ReplicaSet } from '../../objects/objects.js';
import { templateKey, without } from '../../objects/template.js';
import type { WorkloadWrite } from '../../reasons/workload-write.js';
import type { ApiRequest, RequestLabel } from '../api-request.js';
import { holdWrite } from '../hold-write.js';
import type { HeldPlan } from '../holder-adapter.js';
import { replicaSetsOfHold, setTargetTemplate } from './destination.js';
import { createSet, deleteDuplicate, editSet, makeLatest, nameFor, setTemplate } from './writes.js';

/**
 * Makes the ReplicaSet of the patched pods the one that the controller would have made. Each write
 * leaves a state that shows which write is next, so a crash between any two loses nothing.
 */
export function nextOfHandBack(plan: HeldPlan<Deployment>): ApiRequest | undefined {
  const { cluster, hold, target, templates } = plan;
  const { workload } = cluster;
  const { destination, others, latest } = replicaSetsOfHold(cluster, hold);
  if (!destination || !hold.replicaSets) return undefined;
  const { name } = destination.metadata;
  if (templateKeyOf(destination) !== target.key) {
    return setTargetTemplate(plan, destination, 'handBack');
  }

  const base = hold.replicaSets.bases[name] ?? target.key;
  if (base !== target.key) {
    const old = templates.get(base);
    if (
      old &&
      workload.spec.revisionHistoryLimit !== 0 &&
      !others.some((set) => templateKeyOf(set) === base)
    ) {
      return createSet(workload, forHandBack({ kind: 'keepOldTemplate' }), {
        name: nameFor(workload, base, hold.start.id),
        template: old,
        revision: revisionOf(destination),
        maxSurge: surgeOf(workload, hold),
        annotatedLike: destination,
      });
    }
    const replicaSets = { ...hold.replicaSets, bases: without(hold.replicaSets.bases, name) };
    const label = forHandBack({ kind: 'recordPodsUpdated', replicaSet: name });
    return { ...label, ...holdWrite('Deployment', cluster, { ...hold, replicaSets }) };
  }
  // After a guarded rollback, the ReplicaSet of the failed template must stay hidden from the
  // controller.
  const staysHidden = (set: ReplicaSet): boolean =>
    hold.holder.kind === 'guard' && templateKeyOf(set) === templateKey(workload.spec.template);
  const abandoned = others.find(
    (set) => isMarked(set) && replicasOf(set) === 0 && !staysHidden(set),
  );
  if (abandoned) {
    const label = forHandBack({ kind: 'keepAsRevision', replicaSet: abandoned.metadata.name });
    return unmark(abandoned, label, latest + 1);
  }
  const duplicate = others.find(
    (set) => templateKeyOf(set) === target.key && replicasOf(set) === 0,
  );
  if (duplicate) return deleteDuplicate(duplicate, 'handBack');
  if (recordIn(destination) === recordIn(workload)) return undefined;
  return makeLatest(workload, destination, latest + 1, surgeOf(workload, hold));
}

function forHandBack(write: WorkloadWrite): RequestLabel {
  return { name: 'handBack', write };
}

function unmark(set: ReplicaSet, label: RequestLabel, revision: number): ApiRequest {
  const annotations = { [REVISION]: String(Math.max(revision, revisionOf(set))) };
  return editSet(set, label, { ...setTemplate(set, set.spec.template ?? {}, false), annotations });
}
