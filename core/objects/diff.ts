import { same } from '../api/fingerprint.js';
import { type Fields, isFields, ownField } from '../api/json.js';
import { amountAt } from './quantity.js';

export interface Delta {
  /** A list item with a name is one segment, as `containers`, `app`, `image`. */
  at: string[];
  path: string;
  from?: unknown;
  to?: unknown;
}

const MAPS = new Set(['labels', 'annotations', 'limits', 'requests']);
// For these, absent and empty mean the same. For `emptyDir` or a selector they do not.
const OPTIONAL = new Set([...MAPS, 'metadata', 'resources', 'securityContext']);

/**
 * Every field in which two objects differ. Items of named lists are matched by name, and quantities
 * by value.
 */
export function diff(from: unknown, to: unknown, at: string[] = [], path = ''): Delta[] {
  if (same(from, to)) return [];
  const field = at.at(-1) ?? '';
  const absent = OPTIONAL.has(field) ? {} : undefined;
  const [before, after] = [from ?? absent, to ?? absent];
  if (isFields(before) && isFields(after)) {
    const pathTo = (key: string): string =>
      MAPS.has(field) ? `${path}[${key}]` : path ? `${path}.${key}` : key;
    return keysOf(before, after).flatMap((key) =>
      diff(ownField(before, key), ownField(after, key), [...at, key], pathTo(key)),
    );
  }
  const [itemsBefore, itemsAfter] = [byName(from), byName(to)];
  if (!itemsBefore || !itemsAfter) {
    return same(byValue(from, at), byValue(to, at)) ? [] : [{ at, path, from, to }];
  }
  const deltas = [...new Set([...itemsBefore.keys(), ...itemsAfter.keys()])].flatMap((name) =>
    diff(itemsBefore.get(name), itemsAfter.get(name), [...at, name], `${path}[${name}]`),
  );
  const orderBefore = [...itemsBefore.keys()].filter((name) => itemsAfter.has(name));
  const orderAfter = [...itemsAfter.keys()].filter((name) => itemsBefore.has(name));
  // Init containers run in order, and an env var can refer only to those before it.
  const orderMatters = field === 'initContainers' || field === 'env';
  if (orderMatters && !same(orderBefore, orderAfter)) {
    deltas.push({ at, path, from: orderBefore, to: orderAfter });
  }
  return deltas;
}

function byValue(value: unknown, at: string[]): unknown {
  if (Array.isArray(value)) return value.map((item) => byValue(item, at));
  if (!isFields(value)) return amountAt(at, value) ?? value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, byValue(item, [...at, key])]),
  );
}

function keysOf(a: Fields, b: Fields): string[] {
  return [...new Set([...Object.keys(a), ...Object.keys(b)])];
}

function byName(list: unknown = []): Map<string, unknown> | undefined {
  if (!Array.isArray(list)) return undefined;
  const named = new Map<string, unknown>();
  for (const item of list) {
    if (isFields(item) && typeof item.name === 'string') named.set(item.name, item);
  }
  return named.size === list.length ? named : undefined;
}
