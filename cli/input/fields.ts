export type Fields = Record<string, unknown>;

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** What a file has at some place, or nothing if that is not a mapping. */
export function fieldsOf(value: unknown): Fields {
  return isFields(value) ? value : {};
}

/** Whatever a file has at some place, as text. `String` throws on a mapping with a key `toString`. */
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
