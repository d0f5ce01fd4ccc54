import type { Metadata } from '../objects/objects.js';

/** One manager's record in `metadata.managedFields`. */
export type Entry = NonNullable<Metadata['managedFields']>[number];

/** A field as `fieldsV1` spells it, such as `['f:spec', 'f:replicas']`. */
export type FieldPath = string[];

interface Tree {
  [key: string]: Tree;
}

/** As the last part of a path: the map or list item itself, apart from what is in it. */
export const ITSELF = '.';

export function fieldPath(...names: string[]): FieldPath {
  return names.map((name) => `f:${name}`);
}

export function isWithin(path: FieldPath, parent: FieldPath): boolean {
  return parent.every((part, index) => path[index] === part);
}

/** Kubernetes keeps times to the second, so managers that wrote in one second are all named. */
export function latestWriteOf(entries: Entry[]): { manager?: string; time?: string } {
  const time = entries
    .map((entry) => entry.time)
    .filter((each) => each !== undefined)
    .sort()
    .at(-1);
  const managers = entries.filter((entry) => entry.time === time).map(({ manager }) => manager);
  return { manager: [...new Set(managers)].join(' or ') || undefined, time };
}

export function pathsOf(entry: Entry | undefined): FieldPath[] {
  const walk = (tree: Tree, above: FieldPath): FieldPath[] =>
    Object.entries(tree).flatMap(([key, below]) =>
      Object.keys(below).length === 0 ? [[...above, key]] : walk(below, [...above, key]),
    );
  return walk((entry?.fieldsV1 ?? {}) as Tree, []);
}

export function ownsWithin(entry: Entry | undefined, parent: FieldPath): boolean {
  return pathsOf(entry).some((path) => isWithin(path, parent));
}

export function withPaths(entry: Entry, paths: FieldPath[]): Entry {
  const root: Tree = {};
  // Longest first, so that a path which is also the parent of another is found to have children.
  for (const path of paths.toSorted((a, b) => b.length - a.length)) {
    const node = path.reduce((tree, key) => (tree[key] ??= {}), root);
    if (Object.keys(node).length > 0) node[ITSELF] = {};
  }
  return { ...entry, fieldsV1: root };
}
