import { KEYS } from '../api/keys.js';
import { Refusal } from '../api/refusal.js';
import { type Target, commandLineName, nameOf } from '../api/target.js';
import { activeHold, holderAdapterOf, showsHold, withLaterWrites } from '../holders/index.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { adapterFor, fieldsOf, strategyOf } from '../kinds/index.js';
import type { ObservedWorkload, Workload } from '../objects/objects.js';
import { templateKey, withoutRevisionMarks } from '../objects/template.js';
import { lastGoodTemplateOf } from '../planner/last-good-template.js';
import type { DesiredState } from '../progress/desired-state.js';
import { type Hold, type Installed, NO_WRITER } from '../stored/hold.js';
import { readHold, storedHold } from '../stored/read-hold.js';
import { editOf } from './draft.js';

/**
 * The hold that a new one continues. It refuses if the annotation is damaged, since that had the
 * only copy of the workload's own strategy.
 */
export function earlierHold(
  target: Target,
  observed: ObservedWorkload,
  lastHold: Hold | undefined,
): Hold | undefined {
  const { workload } = observed;
  const { value, damage } = readHold(observed);
  if (value) return activeHold(target.kind, observed);
  if (lastHold) {
    return showsHold(target.kind, observed, lastHold.strategy)
      ? withLaterWrites(target.kind, workload, lastHold)
      : undefined;
  }
  if (!damage) return undefined;
  throw new Refusal(
    `The annotation ${KEYS.hold} of ${nameOf(target)} is damaged (${damage}), and it held the workload's own strategy. ` +
      `Put that strategy back, then remove the annotation with: stayput release ${commandLineName(target)}`,
  );
}

/** A later hold keeps the first one's strategy and last good template. */
export function holdFor(
  desired: DesiredState,
  cluster: ClusterState,
  resolved: { workload: Workload; setsStrategy: boolean },
  { earlier, lastHold }: { earlier?: Hold; lastHold?: Hold },
  run: string,
  rest: Installed & Pick<Hold, 'admitted' | 'drift' | 'injectorLabels' | 'installation'>,
): Hold {
  const { kind } = desired.target;
  const { workload } = cluster;
  const first = earlier ?? firstHold(desired, cluster, lastHold);
  const fields = Object.keys(editOf(desired, workload, resolved.workload).spec).filter(
    (field) => field !== 'template',
  );
  const before = Object.fromEntries(
    fields.map((field) => [field, fieldsOf(workload)[field] ?? null]),
  );
  const abandoned = [
    ...(earlier?.abandoned ?? []),
    templateKey(workload.spec.template),
    desired.template,
  ];
  const earlierNextStrategy = earlier?.rollingBack ? undefined : earlier?.nextStrategy;
  return {
    ...first,
    ...rest,
    format: 2,
    holder: desired.holder,
    rollout: desired.rollout,
    writer: writerAfter(storedHold(cluster), desired, run),
    start: desired.start,
    nextStrategy: resolved.setsStrategy ? strategyOf(kind, resolved.workload) : earlierNextStrategy,
    goodFields: { ...before, ...earlier?.goodFields },
    template: desired.template,
    abandoned: [...new Set(abandoned)].filter((key) => key !== templateKey(first.good)),
    rollingBack: undefined,
  };
}

/** The new hold's writer: `run`, or empty if an earlier run's writes must be fenced first. */
export function writerAfter(earlier: Hold | undefined, desired: DesiredState, run: string): string {
  if (earlier?.rollout === desired.rollout && earlier.writer !== NO_WRITER) return earlier.writer;
  return !earlier || earlier.writer === NO_WRITER ? run : '';
}

function firstHold(
  desired: DesiredState,
  cluster: ClusterState,
  lastHold: Hold | undefined,
): Pick<Hold, 'strategy' | 'good' | 'goodRevision'> {
  const holder = holderAdapterOf(desired.target.kind, cluster);
  const { template } = cluster.workload.spec;
  const revisions = adapterFor(desired.target.kind).revisions(cluster);
  const { slots } = holder.layout(cluster, { key: templateKey(template), vacated: [] });
  const key = lastGoodTemplateOf(slots, templateKey(template), desired.template, (each) =>
    revisions.some((revision) => revision.key === each),
  );
  const revision = revisions.find((each) => each.key === key);
  // If someone lifted a hold by hand, the live strategy may still have what that hold wrote.
  const lifted =
    storedHold(cluster) ??
    (lastHold && withLaterWrites(desired.target.kind, cluster.workload, lastHold));
  const strategy =
    (lifted && holder.ownStrategy(cluster.workload, lifted)) ??
    strategyOf(desired.target.kind, cluster.workload);
  return {
    strategy,
    good: withoutRevisionMarks(revision?.template ?? template),
    goodRevision: revision?.label,
  };
}
