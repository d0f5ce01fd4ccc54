import { Refusal } from '../api/refusal.js';
import { holderAdapterOf, showsHold, withLaterWrites } from '../holders/index.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import type { ObservedWorkload } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import type { DesiredState } from '../progress/desired-state.js';
import { type Hold, isLastingGuard, writesSpec } from '../stored/hold.js';
import { storedHold } from '../stored/read-hold.js';
import { type HoldWrite, draft } from './draft.js';
import { writerAfter } from './next-hold.js';

/** The write that turns a hold around, so that pods return to the last good template. */
export function rollbackWrite(
  cluster: ClusterState,
  desired: DesiredState,
  earlier: Hold,
  run: string,
): HoldWrite {
  const { workload } = cluster;
  const { good, holder } = earlier;
  const podsOnly = !writesSpec(holder);
  const present = templateKey(workload.spec.template);
  // The owner has written yet another template. The rollback would record that one as failed, and
  // it would never be tried.
  if (holder.kind === 'guard' && podsOnly && present !== earlier.template) {
    throw new Refusal('Its template has changed again, and a worker rolls that one out instead.');
  }
  const hold: Hold = {
    ...earlier,
    rollout: desired.rollout,
    writer: writerAfter(storedHold(cluster), desired, run),
    rollingBack: true,
    template: podsOnly ? present : templateKey(good),
    abandoned: [...new Set([...earlier.abandoned, present])].filter(
      (key) => key !== templateKey(good),
    ),
  };
  const spec = podsOnly ? {} : { ...earlier.goodFields, template: good };
  return draft(cluster, { ...desired, rollingBack: true }, { spec }, hold).write;
}

/**
 * The hold for a rollback of a workload that is no longer held, from the workflow's copy. What the
 * copy says of ReplicaSets is dropped, since the controller may have changed them since.
 */
export function resumedHold(
  { target: { kind } }: DesiredState,
  observed: ObservedWorkload,
  saved: Hold,
): Hold {
  const { workload, guard } = observed;
  if (isLastingGuard(saved.holder) && !guard) {
    throw new Refusal(
      'Its guard has been lifted, so its own controller updates it. Revert the template at its source.',
    );
  }
  const lifted = storedHold(observed);
  const copy = withLaterWrites(kind, workload, saved);
  if (!lifted && showsHold(kind, observed, saved.strategy)) return copy;
  // With no annotation the workload was handed back, perhaps with the change's strategy. The
  // rollback then restores the strategy from before the change.
  const strategy = lifted
    ? holderAdapterOf(kind, observed).ownStrategy(workload, lifted)
    : saved.strategy;
  const written = (lifted ?? copy).replicaSets?.strategy;
  const replicaSets = saved.replicaSets && { ...saved.replicaSets, bases: {}, strategy: written };
  return { ...saved, strategy, replicaSets };
}
