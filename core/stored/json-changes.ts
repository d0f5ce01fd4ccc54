import { same } from '../api/fingerprint.js';
import { ownField } from '../api/json.js';

/** A path and the value there. With no value, the field is removed. */
export type JsonChange = [path: (string | number)[], value?: unknown];

type Parent = Record<string | number, unknown>;

/** The changes that turn `from` into `to`. */
export function changesBetween(from: unknown, to: unknown, path: JsonChange[0] = []): JsonChange[] {
  if (same(from, to)) return [];
  if (to === undefined) return [[path]];
  if (!isParent(from) || !isParent(to) || Array.isArray(from) !== Array.isArray(to)) {
    return [[path, to]];
  }
  const keys = [...new Set([...Object.keys(to), ...Object.keys(from)])];
  return keys.flatMap((key) =>
    changesBetween(ownField(from, key), ownField(to, key), [
      ...path,
      Array.isArray(to) ? Number(key) : key,
    ]),
  );
}

export function withChanges(base: unknown, changes: JsonChange[]): unknown {
  // Copied once and then edited, since a copy for each change takes quadratic time.
  const [copy, edits] = JSON.parse(JSON.stringify([base, changes])) as [unknown, JsonChange[]];
  return edits.reduce((value, [path, next]) => change(value, path, next), copy);
}

function change(base: unknown, [key, ...rest]: JsonChange[0], value: unknown): unknown {
  if (key === undefined) return value;
  const parent = isParent(base) ? base : {};
  const child = change(ownField(parent, key), rest, value);
  if (!Array.isArray(parent)) {
    // Assigning to the key `__proto__` would change the prototype instead.
    const field = { value: child, enumerable: true, writable: true, configurable: true };
    return Object.defineProperty(parent, key, field);
  }
  // Items are removed only from the end of a list.
  if (child === undefined) parent.splice(Number(key));
  else parent.splice(Number(key), 1, child);
  return parent;
}

function isParent(value: unknown): value is Parent {
  return typeof value === 'object' && value !== null;
}
