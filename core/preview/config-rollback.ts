import { listOf } from '../api/text.js';
import type { Template } from '../objects/objects.js';
import { sharedConfigOf } from '../update/field-readers.js';

/**
 * Says which config a rollback between these templates leaves as it is. Stayput reads no Secret, so
 * it cannot tell whether that config has changed. Config that has a new name for each release is
 * rolled back with the template, and is left out.
 */
export function configNotRolledBack(from: Template, to: Template): string | undefined {
  const config = sharedConfigOf(from.spec, to.spec);
  if (config.length === 0) return undefined;
  return `config is not rolled back, so revert any change that the release made to ${listOf(config)}`;
}
