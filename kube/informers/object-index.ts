import type { KubeObject } from '../../core/objects/objects.js';

interface Owner {
  kind: string;
  namespace?: string;
  name: string;
}

export const indexKeys = {
  all: 'all',
  namespace: (namespace = ''): string => `namespace ${namespace}`,
  name: (namespace: string | undefined, name: string): string => `name ${namespace ?? ''}/${name}`,
  owner: ({ kind, namespace = '', name }: Owner): string => `owner ${namespace}/${kind}/${name}`,
  label: ([key, value]: [string, string]): string => `label ${key}=${value}`,
};

export function keysOf(object: KubeObject | undefined): string[] {
  if (!object) return [];
  const { namespace, name, labels = {}, ownerReferences } = object.metadata;
  const owner = ownerReferences?.find(({ controller }) => controller);
  return [
    indexKeys.all,
    indexKeys.namespace(namespace),
    indexKeys.name(namespace, name),
    ...(owner ? [indexKeys.owner({ ...owner, namespace })] : []),
    ...Object.entries(labels).map(indexKeys.label),
  ];
}

interface Bucket<T> {
  byUid: Map<string, T>;
  array?: T[];
}

const NONE: never[] = [];

/** Objects by namespace, name, controlling owner and label. */
export class ObjectIndex<T extends KubeObject> {
  private readonly buckets = new Map<string, Bucket<T>>();

  /** The same array until one of its objects changes, so that callers can cache what they derive. */
  get(key: string): T[] {
    const bucket = this.buckets.get(key);
    return bucket ? (bucket.array ??= [...bucket.byUid.values()]) : NONE;
  }

  count(key: string): number {
    return this.buckets.get(key)?.byUid.size ?? 0;
  }

  update(object: T | undefined, before: T | undefined): void {
    const { uid } = ((object ?? before) as T).metadata;
    const keys = keysOf(object);
    for (const key of new Set([...keys, ...keysOf(before)])) {
      const byUid = this.buckets.get(key)?.byUid ?? new Map<string, T>();
      if (object && keys.includes(key)) byUid.set(uid, object);
      else byUid.delete(uid);
      if (byUid.size > 0) this.buckets.set(key, { byUid });
      else this.buckets.delete(key);
    }
  }
}
