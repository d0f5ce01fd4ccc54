import { type Fields, isFields } from '../../core/api/json.js';

/** The value if it is a mapping, and otherwise an empty one. */
export function fieldsOf(value: unknown): Fields {
  return isFields(value) ? value : {};
}

/** Any value from a file, as text. `String` would throw on a mapping with a key `toString`. */
export function textOf(value: unknown): string {
  if (value === undefined || value === null) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** Unquoted, `no` is a boolean and `010` is the number 8, so neither can stand for a name. */
export function isTextOrAbsent(value: unknown): value is string | null | undefined {
  return typeof (value ?? '') === 'string';
}

export function without(fields: Fields, keys: string[]): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => !keys.includes(key)));
}
