import { KEYS } from '../api/keys.js';
import type { KubeObject } from '../objects/objects.js';
import { formatHold } from '../stored/hold-annotation.js';
import type { Hold } from '../stored/hold.js';

export interface ObjectEdit {
  /** Whole fields of the spec. Null removes one. */
  spec?: Record<string, unknown>;
  labels?: Record<string, string | null>;
  annotations?: Record<string, string | null>;
}

export function holdAnnotation(hold: Hold | undefined): Record<string, string | null> {
  return { [KEYS.hold]: hold ? formatHold(hold) : null };
}

/** A JSON patch that applies only to this version of the object. */
export function conditionalPatch(object: KubeObject, edit: ObjectEdit): object[] {
  const { resourceVersion } = object.metadata;
  return [
    { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
    ...patchOf(object, edit),
  ];
}

/** Unlike a merge patch, it replaces each field whole. */
export function patchOf({ metadata }: KubeObject, edit: ObjectEdit): object[] {
  const maps = (['labels', 'annotations'] as const).flatMap((field) => {
    if (!edit[field]) return [];
    const entries = Object.entries({ ...metadata[field], ...edit[field] });
    const value = Object.fromEntries(entries.filter(([, text]) => text !== null));
    return [{ op: 'add', path: `/metadata/${field}`, value }];
  });
  const fields = Object.entries(edit.spec ?? {}).map(([field, value]) => {
    const token = field.replaceAll('~', '~0').replaceAll('/', '~1');
    return { op: 'add', path: `/spec/${token}`, value: value ?? null };
  });
  return [...maps, ...fields];
}
