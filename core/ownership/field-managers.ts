import { KEYS } from '../api/keys.js';
import {
  type Entry,
  type FieldPath,
  ITSELF,
  fieldPath,
  isWithin,
  ownsWithin,
  pathsOf,
  withPaths,
} from './managed-fields.js';

export const FIELD_MANAGER = 'stayput';
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const CLIENT_SIDE_APPLY = 'kubectl-client-side-apply';

/** What Stayput's last write did to a workload's field managers. */
export interface Ownership {
  now: Entry[];
  /** As they were before the write. Empty if that is not known. */
  before: Entry[];
  strategyField: string;
  /** The strategy is one that a change asked for, not the hold's or the one from before it. */
  strategyIsNew: boolean;
  /** Fields of the spec that must not disappear when the owner next applies its manifest. */
  lasting: string[];
  /**
   * Fields of the spec that Stayput stays the manager of, so that the owner's apply gets a
   * conflict.
   */
  kept: string[];
}

const annotation = (key: string): FieldPath => fieldPath('metadata', 'annotations', key);
const inSpec = (field: string): FieldPath => fieldPath('spec', field);
const withinAny = (path: FieldPath, parents: FieldPath[]): boolean =>
  parents.some((parent) => isWithin(path, parent));

const OWN_ANNOTATIONS = [KEYS.hold, KEYS.handled, KEYS.parked, KEYS.retention, KEYS.stamp].map(
  annotation,
);
const MAPS = fieldPath('labels', 'annotations', 'nodeSelector', 'requests', 'limits');
/** An apply that removed this annotation would restart every pod. */
const RESTARTED_AT = fieldPath('spec', 'template', 'metadata', 'annotations', KEYS.restartedAt);

/**
 * The field managers without Stayput's claim on the workload, or undefined if it has none.
 *
 * A server-side apply fails over a field that another manager owns, and removes only fields that
 * it owns itself. So a field goes back to whoever applied it, and an added one goes to whoever
 * applies the manifest. What the hold added goes to nobody, so an apply that omits the
 * strategy leaves the hold in place.
 */
export function withoutStayput(ownership: Ownership): Entry[] | undefined {
  const { now, before, strategyField, strategyIsNew } = ownership;
  const ours = now.filter(isStayput);
  const kept = [...OWN_ANNOTATIONS, ...ownership.kept.map(inSpec)];
  const taken = ours.flatMap(pathsOf).filter((path) => !withinAny(path, kept));
  if (!strategyIsNew && taken.every((path) => path.at(-1) === ITSELF)) return undefined;

  // A manager that lost all of its fields has lost its entry too.
  const lost = before.filter((old) => applies(old) && !now.some((entry) => isSame(entry, old)));
  const others = [
    ...now.filter((entry) => !isStayput(entry)),
    ...lost.map((e) => withPaths(e, [])),
  ];
  const earlier = (entry: Entry): FieldPath[] =>
    applies(entry) ? pathsOf(before.find((old) => isSame(entry, old))) : [];
  const takenKeys = new Set(taken.map(keyOf));
  const appliedKeys = new Set(others.flatMap(earlier).map(keyOf));
  const owner = manifestOwner(others);
  const ownersPaths = owner ? [...pathsOf(owner), ...earlier(owner)] : [];
  const othersPaths = others.flatMap(pathsOf);
  // Removing one field of someone else's container or probe would leave the rest invalid.
  const isInForeign = (path: FieldPath): boolean => {
    const parent = path.slice(0, -1);
    const name = parent.at(-1) ?? '';
    const isNew = takenKeys.has(keyOf([...parent, ITSELF]));
    if (isNew || MAPS.includes(name) || ownersPaths.some((each) => isWithin(each, parent))) {
      return false;
    }
    return name.startsWith('k:') || othersPaths.some((each) => isWithin(each, parent));
  };
  const strategy = inSpec(strategyField);
  const strategyType = [...strategy, 'f:type'];
  const unclaimed = taken.filter((path) => !appliedKeys.has(keyOf(path)) && !isInForeign(path));
  // If the change asks for OnDelete, the hold has set that already, so the hand-back did not write
  // the type and Stayput is not its manager. The owner must get it all the same.
  const added = removableByOwner(
    [...unclaimed, ...(strategyIsNew ? [strategyType] : [])],
    ownership,
  );

  const gains = (entry: Entry): FieldPath[] => {
    // The hold removes parts of the strategy, and the hand-back must find who had applied them.
    const returned = earlier(entry).filter(
      (path) => takenKeys.has(keyOf(path)) || isWithin(path, strategy),
    );
    // A manifest may give rollingUpdate and no type, which is invalid beside the hold's OnDelete.
    const isRolling = returned.some((path) => isWithin(path, [...strategy, 'f:rollingUpdate']));
    const type = isRolling ? [strategyType] : [];
    // At its first server-side apply, kubectl takes over the fields of whoever manages this
    // annotation.
    const record =
      entry.manager === CLIENT_SIDE_APPLY && takenKeys.has(keyOf(annotation(LAST_APPLIED)))
        ? [annotation(LAST_APPLIED)]
        : [];
    return [...returned, ...type, ...record, ...(entry === owner ? added : [])];
  };
  const keptBy = (entry: Entry): FieldPath[] => pathsOf(entry).filter((p) => withinAny(p, kept));
  const entries = [
    ...others.map((entry) => withPaths(entry, [...pathsOf(entry), ...gains(entry)])),
    ...ours.map((entry) => withPaths(entry, keptBy(entry))),
  ].filter((entry) => pathsOf(entry).length > 0);
  // With no entry at all, the API server gives every field to a made-up manager at the next apply.
  return entries.length > 0 ? entries : undefined;
}

/** Of the fields that Stayput added, those that the owner's next apply may remove. */
function removableByOwner(added: FieldPath[], ownership: Ownership): FieldPath[] {
  const { lasting, strategyField, strategyIsNew } = ownership;
  const excluded = [
    ...[...lasting, ...(strategyIsNew ? [] : [strategyField])].map(inSpec),
    ...[RESTARTED_AT, annotation(LAST_APPLIED)],
  ];
  const allowed = added.filter((path) => !withinAny(path, excluded));
  const fields = allowed.filter((path) => path.at(-1) !== ITSELF);
  // A manager that owns a map, but no field in it, removes the whole map at its next apply. That
  // would take the excluded field along.
  return allowed.filter(
    (path) => path.at(-1) !== ITSELF || fields.some((field) => isWithin(field, path.slice(0, -1))),
  );
}

/** Only a whole manifest has the selector. A tool that applies one annotation is not the owner. */
function manifestOwner(entries: Entry[]): Entry | undefined {
  const whole = entries
    .filter((entry) => ownsWithin(entry, inSpec('selector')))
    .sort((a, b) => (a.time ?? '').localeCompare(b.time ?? ''));
  return whole.findLast(applies) ?? whole.find(({ manager }) => manager === CLIENT_SIDE_APPLY);
}

function isStayput({ manager, subresource }: Entry): boolean {
  return manager === FIELD_MANAGER && !subresource;
}

function applies({ operation, subresource }: Entry): boolean {
  return operation === 'Apply' && !subresource;
}

function isSame(a: Entry, b: Entry): boolean {
  return a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource;
}

function keyOf(path: FieldPath): string {
  return JSON.stringify(path);
}
