import { type HoldWrite, draft, writerAfter } from '../../core/hold/draft.js';
import { activeHold, adapterFor, strategyOf } from '../../core/kinds/index.js';
import type { Workload } from '../../core/kube/objects.js';
import { templateKey } from '../../core/kube/template.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { type Hold, storedHold } from '../../core/stored/hold.js';
import { currentRun } from '../reconcile/current-plan.js';
import type { Runtime } from '../runtime.js';
import { admissionOf } from './admission.js';
import { withFreshState } from './request-context.js';

/** `saved` stands in for a hold that someone has lifted, or that was just handed back. */
export function prepareRollback(
  runtime: Runtime,
  desired: DesiredState,
  saved: Hold,
): Promise<HoldWrite> {
  return withFreshState(runtime, desired.target, async (cluster) => {
    const { workload } = cluster;
    const earlier = activeHold(desired.target.kind, workload) ?? resumed(desired, workload, saved);
    const { good, podsOnly } = earlier;
    const present = templateKey(workload.spec.template);
    const { admitted } = await admissionOf(runtime.kube, desired.target, cluster, good, good);
    const hold: Hold = {
      ...earlier,
      rollout: desired.rollout,
      writer: writerAfter(storedHold(workload), desired, currentRun()),
      rollingBack: true,
      template: podsOnly ? present : templateKey(good),
      abandoned: [...new Set([...earlier.abandoned, present])].filter(
        (key) => key !== templateKey(good),
      ),
      admitted,
    };
    const spec = podsOnly ? {} : { ...earlier.goodFields, template: good };
    return draft(cluster, { ...desired, rollingBack: true }, { spec }, hold).write;
  });
}

/** The saved hold, as far as it still describes a workload that its controller may have moved on. */
function resumed({ target: { kind } }: DesiredState, workload: Workload, saved: Hold): Hold {
  const adapter = adapterFor(kind);
  const lifted = storedHold(workload);
  if (!lifted && adapter.showsHold(workload, saved.strategy)) return saved;
  // Only a hand-back removes the annotation, and it may have given the workload a new strategy.
  const strategy = lifted
    ? (adapter.userStrategy?.(workload, lifted) ?? strategyOf(kind, workload))
    : saved.strategy;
  const written = lifted?.replicaSets?.strategy;
  const replicaSets = saved.replicaSets && { ...saved.replicaSets, bases: {}, strategy: written };
  return { ...saved, strategy, replicaSets };
}
