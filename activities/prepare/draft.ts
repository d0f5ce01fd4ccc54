import { same } from '../../core/fingerprint.js';
import type { Goal } from '../../core/goal.js';
import { lastGoodOf } from '../../core/good.js';
import { ANNOTATION_BYTES, fitHold, formatHold, sizeOf } from '../../core/hold-annotation.js';
import { type Hold, NO_WRITER, readHold, storedHold } from '../../core/hold.js';
import { KEYS } from '../../core/keys.js';
import type { Method } from '../../core/method.js';
import type { Container, Workload } from '../../core/objects.js';
import { Refusal } from '../../core/refusal.js';
import { type Target, nameOf, spell } from '../../core/target.js';
import { allContainers, bare, keyOf } from '../../core/template.js';
import type { Tracker } from '../cluster/tracker.js';
import { currentRun } from '../engine/outlook.js';
import { basisOf } from '../engine/view.js';
import { sceneOf } from '../engine/world.js';
import type { Scene, Snapshot, Task } from '../kinds/adapter.js';
import type { Edit } from '../kinds/edit.js';
import { adapterFor, fieldsOf, holdOn, strategyOf } from '../kinds/index.js';
import type { Wanted } from './change.js';

/** For what later writes add to a hold, and what controllers add beside it. */
const SPARE_BYTES = 4096;

/** The one write that sets the template, holds the controller and stores the hold. */
export interface HoldWrite {
  /** It is void once the workload differs from this. */
  basis: string;
  edit: Edit;
  hold: Hold;
  /** A write that has to land before this one. */
  first?: Task;
}

export interface Draft {
  write: HoldWrite;
  /** The cluster as it would be just after the write. */
  scene: Scene;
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
export function editOf(goal: Goal, live: Workload, wanted: Workload): Required<Edit> {
  const spec = changed(fieldsOf(live), fieldsOf(wanted));
  for (const field of [adapterFor(goal.target.kind).strategyField, 'replicas', 'paused'])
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
  if (value) return holdOn(target.kind, workload);
  if (lastHold) {
    return adapterFor(target.kind).showsHold(workload, lastHold.strategy) ? lastHold : undefined;
  }
  if (!damage) return undefined;
  throw new Refusal(
    `The annotation ${KEYS.hold} of ${nameOf(target)} is damaged (${damage}), and it held the workload's own strategy. ` +
      `Put that strategy back, then remove the annotation with: stayput release ${spell(target)}`,
  );
}

/** A later hold keeps the first one's strategy and last good template. */
export function holdFor(
  goal: Goal,
  snapshot: Snapshot,
  wanted: Wanted,
  earlier: Hold | undefined,
  rest: Pick<Hold, 'admitted' | 'injectorLabels' | 'podsOnly'>,
): Hold {
  const { kind } = goal.target;
  const { workload } = snapshot;
  const first = earlier ?? firstHold(goal, snapshot);
  const fields = Object.keys(editOf(goal, workload, wanted.workload).spec).filter(
    (field) => field !== 'template',
  );
  const before = Object.fromEntries(
    fields.map((field) => [field, fieldsOf(workload)[field] ?? null]),
  );
  const abandoned = [...(earlier?.abandoned ?? []), keyOf(workload.spec.template), goal.template];
  const carried = earlier?.rollingBack ? undefined : earlier?.nextStrategy;
  return {
    ...first,
    ...rest,
    format: 1,
    rollout: goal.rollout,
    writer: writerAfter(storedHold(workload), goal),
    lineage: goal.lineage,
    nextStrategy: wanted.setsStrategy ? strategyOf(kind, wanted.workload) : carried,
    goodFields: { ...before, ...earlier?.goodFields },
    template: goal.template,
    abandoned: [...new Set(abandoned)].filter((key) => key !== keyOf(first.good)),
    rollingBack: undefined,
  };
}

/** Empty when an earlier run may still have writes under way, so that they are fenced first. */
export function writerAfter(earlier: Hold | undefined, goal: Goal): string {
  if (earlier?.rollout === goal.rollout && earlier.writer !== NO_WRITER) return earlier.writer;
  return !earlier || earlier.writer === NO_WRITER ? currentRun() : '';
}

function firstHold(
  goal: Goal,
  snapshot: Snapshot,
): Pick<Hold, 'strategy' | 'good' | 'goodRevision'> {
  const adapter = adapterFor(goal.target.kind);
  const { template } = snapshot.workload.spec;
  const versions = adapter.versions(snapshot);
  const { slots } = adapter.layout(snapshot, { key: keyOf(template), vacated: [] });
  const key = lastGoodOf(slots, keyOf(template), goal.template, (each) =>
    versions.some((v) => v.key === each),
  );
  const version = versions.find((each) => each.key === key);
  // A hold that someone has lifted in part may have left a write of its own in the strategy.
  const lifted = storedHold(snapshot.workload);
  const strategy =
    (lifted && adapter.userStrategy?.(snapshot.workload, lifted)) ??
    strategyOf(goal.target.kind, snapshot.workload);
  return { strategy, good: bare(version?.template ?? template), goodRevision: version?.label };
}

/** Lets the adapter complete the hold, and shows what would follow from it. */
export function draft(
  tracker: Tracker,
  snapshot: Snapshot,
  goal: Goal,
  edit: Edit,
  sketch: Hold,
): Draft {
  const { workload } = snapshot;
  const sceneWith = (hold: Hold, fields: object): Scene => {
    // The new generation tells adapters that the workload's status is about the old template.
    const metadata = { ...workload.metadata, generation: (workload.metadata.generation ?? 0) + 1 };
    const after = {
      ...workload,
      metadata,
      spec: { ...workload.spec, ...edit.spec, ...fields },
    } as Workload;
    return sceneOf(tracker, { ...snapshot, workload: after }, goal, hold);
  };
  const methods = (hold: Hold): Method[] =>
    sceneWith(hold, {}).survey.standings.flatMap((each) =>
      each.state === 'stale' ? [each.method] : [],
    );
  const {
    hold: whole,
    fields,
    first,
  } = adapterFor(goal.target.kind).hold(snapshot, sketch, goal.options, methods);
  const hold = fitHold(whole, roomForHold(workload, edit));
  const write = {
    basis: basisOf(workload),
    edit: { ...edit, spec: { ...edit.spec, ...fields } },
    hold,
    first,
  };
  return { write, scene: sceneWith(hold, fields) };
}

/** The bytes that the workload's other annotations leave for the hold. */
function roomForHold({ metadata }: Workload, edit: Edit): number {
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
