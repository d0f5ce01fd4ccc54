import type { Spec } from '../api/spec.js';
import { listOf } from '../api/text.js';
import { diff } from '../objects/diff.js';
import type { Template } from '../objects/objects.js';

/** The API server drops, without a word, a field whose feature gate is off. */
export function droppedFieldWarnings(change: Spec['change'], stored: Template): string[] {
  const { spec } = (change?.manifest ?? change?.patch ?? {}) as { spec?: { template?: Template } };
  if (!spec?.template?.spec || change?.revision) return [];
  const dropped = diff(spec.template.spec, stored.spec, ['spec'], 'spec.template.spec')
    .filter(({ at, from, to }) => to === undefined && !at.some(isDirective) && setsAnything(from))
    .map(({ path }) => path);
  if (dropped.length === 0) return [];
  return [
    `The API server drops ${listOf(dropped)}, so no pod will have that. This cluster may lack the feature, or a webhook removes it.`,
  ];
}

/** Such as `$patch`, in a strategic merge patch. */
function isDirective(key: string): boolean {
  return key.startsWith('$');
}

/** The server leaves out empty values, and in a patch a null or a directive removes. */
function setsAnything(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return Boolean(value);
  return !Object.keys(value).some(isDirective) && Object.values(value).some(setsAnything);
}
