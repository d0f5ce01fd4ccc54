import { same } from './fingerprint.js';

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
    changesBetween(own(from, key), own(to, key), [...path, Array.isArray(to) ? Number(key) : key]),
  );
}

export function withChanges(base: unknown, changes: JsonChange[]): unknown {
  return changes.reduce((value, [path, next]) => withChange(value, path, next), base);
}

function withChange(base: unknown, [key, ...rest]: JsonChange[0], value: unknown): unknown {
  if (key === undefined) return value;
  const parent = isParent(base) ? base : {};
  const child = withChange(own(parent, key), rest, value);
  if (!Array.isArray(parent)) return { ...parent, [key]: child };
  const before = parent.slice(0, Number(key));
  // Items are removed only from the end of a list.
  return child === undefined ? before : [...before, child, ...parent.slice(Number(key) + 1)];
}

function isParent(value: unknown): value is Parent {
  return typeof value === 'object' && value !== null;
}

function own(parent: Parent, key: string | number): unknown {
  return Object.hasOwn(parent, key) ? parent[key] : undefined;
}
