/* Helm and kubectl apply remove what their last manifest had, and keep what others have added. */
import { type Fields, isFields } from '../api/json.js';
import type { Kind } from '../api/target.js';
import { adapterFor, fieldsOf } from '../kinds/index.js';
import { patchOf } from '../kinds/object-edit.js';
import type { KubeObject, Workload } from '../objects/objects.js';
import { without } from '../objects/template.js';
import { FIELD_MANAGER } from '../ownership/field-managers.js';
import {
  type FieldPath,
  fieldPath,
  isWithin,
  ownsWithin,
  pathsOf,
} from '../ownership/managed-fields.js';
import { GENERATED_ANNOTATIONS, specOf } from './fields.js';
import type { PartialWorkload, PreparedPatch } from './request.js';

export const HELM_RELEASE = 'meta.helm.sh/release-name';
/** Helm and Flux add these to what a chart renders. */
const ADDED_BY_HELM =
  /^(meta\.helm\.sh\/|helm\.toolkit\.fluxcd\.io\/|app\.kubernetes\.io\/managed-by$)/;

export function helmReleaseOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[HELM_RELEASE];
}

/** A JSON patch that does what applying the manifest would. `live` must have its `managedFields`. */
export function prepareApplied(
  kind: Kind,
  live: Workload,
  manifest: PartialWorkload,
): PreparedPatch {
  const { own, others } = ownedPathsOf(live);
  const present = fieldsOf(live);
  const kept = adapterFor(kind).operatorFields?.map((field) => [field, present[field]]) ?? [];
  const applied = {
    spec: {
      ...Object.fromEntries(kept),
      ...structuredClone(specOf('manifest', manifest)),
    } as Fields,
  };
  for (const path of others) {
    if (isWithin(path, fieldPath('spec'))) keep(path, live, applied, own);
  }
  const entriesOf = (field: 'labels' | 'annotations'): Record<string, string | null> => {
    const removed = Object.keys(helmReleaseOf(live) ? (live.metadata[field] ?? {}) : {}).filter(
      (key) => !ADDED_BY_HELM.test(key) && hasAny(own, fieldPath('metadata', field, key)),
    );
    const entries = {
      ...Object.fromEntries(removed.map((key) => [key, null])),
      ...manifest.metadata?.[field],
    };
    return without(entries, ...GENERATED_ANNOTATIONS);
  };
  const metadata = patchOf(live, {
    labels: entriesOf('labels'),
    annotations: entriesOf('annotations'),
  });
  const body = [...metadata, { op: 'replace', path: '/spec', value: applied.spec }];
  return { body, immutableFields: {}, setsStrategy: true };
}

/** Whoever applies the manifest owns the selector, which nobody else can change. */
function ownedPathsOf({ metadata }: Workload): Record<'own' | 'others', FieldPath[]> {
  const entries = metadata.managedFields?.filter(({ manager }) => manager !== FIELD_MANAGER) ?? [];
  const appliers = entries
    .filter((entry) => ownsWithin(entry, fieldPath('spec', 'selector')))
    .map(({ manager }) => manager);
  const pathsBy = (isApplier: boolean): FieldPath[] =>
    entries.filter(({ manager }) => appliers.includes(manager) === isApplier).flatMap(pathsOf);
  return { own: pathsBy(true), others: appliers.length > 0 ? pathsBy(false) : [] };
}

function hasAny(paths: FieldPath[], parent: FieldPath): boolean {
  return paths.some((path) => isWithin(path, parent));
}

/** Copies one field from the live object, unless the manifest has it or removes its list item. */
function keep(path: FieldPath, live: object, applied: Fields, own: FieldPath[]): void {
  let [from, to]: unknown[] = [live, applied];
  for (const [index, part] of path.entries()) {
    const [source, target] = [childOf(from, part), childOf(to, part)];
    if (source === undefined) return;
    if (target !== undefined) [from, to] = [source, target];
    else if (Array.isArray(to)) {
      if (!hasAny(own, path.slice(0, index + 1))) to.push(structuredClone(source));
      return;
    } else if (isFields(to)) {
      const isLeaf = index === path.length - 1;
      const empty = Array.isArray(source) ? [] : {};
      [from, to] = [source, (to[part.slice(2)] = isLeaf ? structuredClone(source) : empty)];
    } else return;
  }
}

/** `part` is `f:NAME` for a field, or `k:` and the keys of a list item in JSON. */
function childOf(parent: unknown, part: string): unknown {
  const name = part.slice(2);
  if (part.startsWith('f:')) {
    return isFields(parent) && Object.hasOwn(parent, name)
      ? (parent[name] ?? undefined)
      : undefined;
  }
  if (!part.startsWith('k:') || !Array.isArray(parent)) return undefined;
  const keys = Object.entries(JSON.parse(name) as Fields);
  // A manifest may leave out a port's protocol.
  return parent.find(
    (item) => isFields(item) && keys.every(([key, value]) => (item[key] ?? 'TCP') === value),
  );
}
