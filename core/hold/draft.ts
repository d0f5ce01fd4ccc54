import { same } from '../api/fingerprint.js';
import { Refusal } from '../api/refusal.js';
import { type Target, commandLineName, nameOf } from '../api/target.js';
import type { ResolvedChange } from '../change/request.js';
import type { ApiRequest } from '../kinds/adapter.js';
import { activeHold, adapterFor, fieldsOf, strategyOf } from '../kinds/index.js';
import type { ObjectEdit } from '../kinds/object-edit.js';
import type { Container, Workload } from '../kube/objects.js';
import { allContainers, templateKey, withoutRevisionMarks } from '../kube/template.js';
import type { ClusterState } from '../planner/cluster-state.js';
import { lastGoodTemplateOf } from '../planner/last-good-template.js';
import { type PlannerOutput, planPods } from '../planner/plan-pods.js';
import { preconditionOf } from '../planner/plan.js';
import { PlannerInput } from '../planner/planner-input.js';
import type { DesiredState } from '../progress/desired-state.js';
import { ANNOTATION_BYTES, fitHold, formatHold, sizeOf } from '../stored/hold-annotation.js';
import { type Hold, NO_WRITER, readHold, storedHold } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import type { Method } from '../update/method.js';

/** For what later writes add to a hold, and what controllers add beside it. */
const SPARE_BYTES = 4096;

/** The one write that sets the template, holds the controller and stores the hold. */
export interface HoldWrite {
  /** It is void once the workload differs from this. */
  basis: string;
  edit: ObjectEdit;
  hold: Hold;
  /** A write that has to land before this one. */
  first?: ApiRequest;
}

export interface Draft {
  write: HoldWrite;
  /** The cluster as it would be just after the write. */
  plan: PlannerOutput;
}

function changed<T>(
  from: Record<string, T> = {},
  to: Record<string, T> = {},
): Record<string, T | null> {
  const keys = [...new Set([...Object.keys(from), ...Object.keys(to)])];
  return Object.fromEntries(
    keys.filter((key) => !same(from[key], to[key])).map((key) => [key, to[key] ?? null]),
  );
}

/** The change itself, without what the hold decides or what a rollout never writes. */
export function editOf(
  desired: DesiredState,
  live: Workload,
  wanted: Workload,
): Required<ObjectEdit> {
  const spec = changed(fieldsOf(live), fieldsOf(wanted));
  for (const field of [adapterFor(desired.target.kind).strategyField, 'replicas', 'paused'])
    delete spec[field];
  return {
    spec,
    labels: changed(live.metadata.labels, wanted.metadata.labels),
    annotations: changed(live.metadata.annotations, wanted.metadata.annotations),
  };
}

/** The hold that a new one follows on from. Refuses where only a damaged one knows the strategy. */
export function earlierHold(
  target: Target,
  workload: Workload,
  lastHold: Hold | undefined,
): Hold | undefined {
  const { value, damage } = readHold(workload);
  if (value) return activeHold(target.kind, workload);
  if (lastHold) {
    return adapterFor(target.kind).showsHold(workload, lastHold.strategy) ? lastHold : undefined;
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
  wanted: ResolvedChange,
  earlier: Hold | undefined,
  run: string,
  rest: Pick<Hold, 'admitted' | 'injectorLabels' | 'podsOnly'>,
): Hold {
  const { kind } = desired.target;
  const { workload } = cluster;
  const first = earlier ?? firstHold(desired, cluster);
  const fields = Object.keys(editOf(desired, workload, wanted.workload).spec).filter(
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
  const carried = earlier?.rollingBack ? undefined : earlier?.nextStrategy;
  return {
    ...first,
    ...rest,
    format: 1,
    rollout: desired.rollout,
    writer: writerAfter(storedHold(workload), desired, run),
    lineage: desired.lineage,
    nextStrategy: wanted.setsStrategy ? strategyOf(kind, wanted.workload) : carried,
    goodFields: { ...before, ...earlier?.goodFields },
    template: desired.template,
    abandoned: [...new Set(abandoned)].filter((key) => key !== templateKey(first.good)),
    rollingBack: undefined,
  };
}

/** Empty when an earlier run may still have writes under way, so that they are fenced first. */
export function writerAfter(earlier: Hold | undefined, desired: DesiredState, run: string): string {
  if (earlier?.rollout === desired.rollout && earlier.writer !== NO_WRITER) return earlier.writer;
  return !earlier || earlier.writer === NO_WRITER ? run : '';
}

function firstHold(
  desired: DesiredState,
  cluster: ClusterState,
): Pick<Hold, 'strategy' | 'good' | 'goodRevision'> {
  const adapter = adapterFor(desired.target.kind);
  const { template } = cluster.workload.spec;
  const versions = adapter.versions(cluster);
  const { slots } = adapter.layout(cluster, { key: templateKey(template), vacated: [] });
  const key = lastGoodTemplateOf(slots, templateKey(template), desired.template, (each) =>
    versions.some((v) => v.key === each),
  );
  const version = versions.find((each) => each.key === key);
  // A hold that someone has lifted in part may have left a write of its own in the strategy.
  const lifted = storedHold(cluster.workload);
  const strategy =
    (lifted && adapter.userStrategy?.(cluster.workload, lifted)) ??
    strategyOf(desired.target.kind, cluster.workload);
  return {
    strategy,
    good: withoutRevisionMarks(version?.template ?? template),
    goodRevision: version?.label,
  };
}

/** Lets the adapter complete the hold, and shows what would follow from it. */
export function draft(
  cluster: ClusterState,
  desired: DesiredState,
  edit: ObjectEdit,
  sketch: Hold,
): Draft {
  const { workload } = cluster;
  const sceneWith = (hold: Hold, fields: object): PlannerOutput => {
    // The new generation tells adapters that the workload's status is about the old template.
    const metadata = { ...workload.metadata, generation: (workload.metadata.generation ?? 0) + 1 };
    const after = {
      ...workload,
      metadata,
      spec: { ...workload.spec, ...edit.spec, ...fields },
    } as Workload;
    return planPods(new PlannerInput({ ...cluster, workload: after }, desired, hold));
  };
  const methods = (hold: Hold): Method[] =>
    sceneWith(hold, {}).slotStates.flatMap((each) => (each.state === 'stale' ? [each.method] : []));
  const {
    hold: whole,
    fields,
    first,
  } = adapterFor(desired.target.kind).hold(cluster, sketch, desired.options, methods);
  const hold = fitHold(whole, roomForHold(workload, edit));
  const write = {
    basis: preconditionOf(workload),
    edit: { ...edit, spec: { ...edit.spec, ...fields } },
    hold,
    first,
  };
  return { write, plan: sceneWith(hold, fields) };
}

/** The bytes that the workload's other annotations leave for the hold. */
function roomForHold({ metadata }: Workload, edit: ObjectEdit): number {
  const others = Object.entries({ ...metadata.annotations, ...edit.annotations, [KEYS.hold]: '' });
  const used = others.reduce((bytes, [key, text]) => bytes + sizeOf(key + (text ?? '')), 0);
  return ANNOTATION_BYTES - used - SPARE_BYTES;
}

/** Why this hold, or that of its rollback, could not be stored. */
export function whyTooLarge(workload: Workload, { edit, hold }: HoldWrite): string | undefined {
  const least = sizeOf(formatHold(fitHold(hold, 0)));
  // A rollback's hold lists the images and resources of the last good template instead.
  const needed = least + sizeOf(JSON.stringify(allContainers(hold.good.spec).map(imageAndSize)));
  const room = roomForHold(workload, edit);
  if (needed <= room) return undefined;
  const kib = (bytes: number): number => Math.max(0, Math.round(bytes / 1024));
  return `A rollback needs a copy of the last good template in the annotation ${KEYS.hold}. That takes ${kib(needed)} KiB, and the workload's other annotations leave ${kib(room)} KiB of the ${kib(ANNOTATION_BYTES)} that Kubernetes allows.`;
}

function imageAndSize({ name, image, resources }: Container): unknown[] {
  return [name, image, resources, resources];
}
