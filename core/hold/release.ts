import { same } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import { Refusal } from '../api/refusal.js';
import { commandLineName } from '../api/target.js';
import { listOf } from '../api/text.js';
import { preconditionOf } from '../holders/precondition.js';
import { strategyOf } from '../kinds/index.js';
import { type ObjectEdit, holdAnnotation } from '../kinds/object-edit.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import { type Hold, rejectsTemplate, strategyToHandBack } from '../stored/hold.js';
import { storedHold } from '../stored/read-hold.js';
import type { HoldWrite } from './draft.js';
import { writerAfter } from './next-hold.js';

/** The write with which `release` takes over a hold. Refuses if pods would be replaced unasked. */
export function releaseWrite({ input }: PlannerOutput, earlier: Hold, run: string): HoldWrite {
  const { cluster, desired, holder, layout, policy } = input;
  const atRisk = holder.wouldReplace(cluster, layout.slots, strategyToHandBack(earlier));
  if (earlier.holder.kind === 'guard' && rejectsTemplate(earlier) && !policy.forcesHandBack) {
    throw new Refusal(
      'It still has the template that was rolled back, which its own controller would roll out. ' +
        'Revert that at its source, or let it with --force.',
    );
  }
  if (atRisk.length > 0 && !policy.forcesHandBack) {
    throw new Refusal(
      `Its own strategy would replace ${listOf(atRisk.map(({ name }) => name))}. ` +
        `Finish with stayput rollout ${commandLineName(desired.target)}, or let it with --force.`,
    );
  }
  const hold = {
    ...earlier,
    rollout: desired.rollout,
    writer: writerAfter(earlier, desired, run),
    template: desired.template,
  };
  return { basis: preconditionOf(cluster), edit: {}, hold };
}

/** Removes what is left of a hold that someone has lifted by hand, or damaged. */
export function liftedHoldRemoval({ input }: PlannerOutput): ObjectEdit | undefined {
  const { workload } = input.cluster;
  if (workload.metadata.annotations?.[KEYS.hold] === undefined) return undefined;
  const { adapter, holder } = input;
  const lifted = storedHold(input.cluster);
  const strategy = lifted && holder.ownStrategy(workload, lifted);
  const isLive = !strategy || same(strategy, strategyOf(adapter.kind, workload));
  const spec = isLive ? undefined : { [adapter.strategyField]: strategy };
  return { spec, annotations: holdAnnotation(undefined) };
}
