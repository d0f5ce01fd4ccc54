import type { Goal } from '../../core/goal.js';
import { type Hold, storedHold } from '../../core/hold.js';
import type { Workload } from '../../core/objects.js';
import { keyOf } from '../../core/template.js';
import { adapterFor, holdOn, strategyOf } from '../kinds/index.js';
import type { Runtime } from '../runtime.js';
import { admissionOf } from './admission.js';
import { type HoldWrite, draft, writerAfter } from './draft.js';
import { withFresh } from './survey.js';

/** `saved` stands in for a hold that someone has lifted, or that was just handed back. */
export function prepareRollback(runtime: Runtime, goal: Goal, saved: Hold): Promise<HoldWrite> {
  return withFresh(runtime, goal.target, async (tracker, snapshot) => {
    const { workload } = snapshot;
    const earlier = holdOn(goal.target.kind, workload) ?? resumed(goal, workload, saved);
    const { good, podsOnly } = earlier;
    const present = keyOf(workload.spec.template);
    const { admitted } = await admissionOf(runtime.kube, goal.target, snapshot, good, good);
    const hold: Hold = {
      ...earlier,
      rollout: goal.rollout,
      writer: writerAfter(storedHold(workload), goal),
      rollingBack: true,
      template: podsOnly ? present : keyOf(good),
      abandoned: [...new Set([...earlier.abandoned, present])].filter((key) => key !== keyOf(good)),
      admitted,
    };
    const spec = podsOnly ? {} : { ...earlier.goodFields, template: good };
    return draft(tracker, snapshot, { ...goal, rollingBack: true }, { spec }, hold).write;
  });
}

/** The saved hold, as far as it still describes a workload that its controller may have moved on. */
function resumed({ target: { kind } }: Goal, workload: Workload, saved: Hold): Hold {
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
