import { same } from '../api/fingerprint.js';
import { type Fields, isFields } from '../api/json.js';

/** The lists of a pod template that `kubectl apply` merges item by item, with the key of each. */
export const MERGE_KEYS = new Map([
  ...['containers', 'initContainers', 'env', 'volumes'].map((list) => [list, 'name'] as const),
  ...['imagePullSecrets', 'resourceClaims', 'schedulingGates'].map(
    (list) => [list, 'name'] as const,
  ),
  ['ports', 'containerPort'],
  ['volumeMounts', 'mountPath'],
  ['volumeDevices', 'devicePath'],
  ['hostAliases', 'ip'],
  ['topologySpreadConstraints', 'topologyKey'],
]);

/**
 * Makes the change from `from` to `to` in `applied` too. A client-side `kubectl apply` removes only
 * what its last applied configuration has, so a field must be there for the next file to drop it.
 * Whatever the change leaves alone stays out, since it is a default or someone else's.
 */
export function withChange(applied: unknown, from: unknown, to: unknown, field = ''): unknown {
  if (same(from, to)) return applied;
  const mergeKey = MERGE_KEYS.get(field);
  if (mergeKey && Array.isArray(to)) return listWithChange(applied, from, to, mergeKey);
  if (!isFields(from) || !isFields(to)) return to ?? undefined;
  const [known, before, after] = [mapOf(applied), mapOf(from), mapOf(to)];
  const keys = new Set([...known.keys(), ...before.keys(), ...after.keys()]);
  const entries = [...keys]
    .map((key) => [key, withChange(known.get(key), before.get(key), after.get(key), key)] as const)
    .filter(([, value]) => value !== undefined);
  return entries.length > 0 || applied !== undefined ? Object.fromEntries(entries) : undefined;
}

function listWithChange(applied: unknown, from: unknown, to: unknown, mergeKey: string): unknown {
  const [known, before, after] = [itemsOf(applied), itemsOf(from), itemsOf(to)];
  const ids = new Set([...after, ...known].map((item) => item[mergeKey]));
  const items = [...ids].flatMap((id): unknown[] => {
    const find = (list: Fields[]): Fields[] => list.filter((item) => item[mergeKey] === id);
    const [mine, old, next] = [find(known), find(before), find(after)];
    // An apply would remove all of an item that someone else added, such as a sidecar.
    const isForeign = old.length > 0 && mine.length === 0;
    if (isForeign || same(old, next)) return mine;
    // A key can repeat, as a port does for TCP and UDP.
    if (old.length !== 1 || next.length !== 1) return next;
    const item = withChange(mine[0], old[0], next[0]);
    return isFields(item) ? [{ [mergeKey]: id, ...item }] : [];
  });
  return items.length > 0 ? items : undefined;
}

function mapOf(value: unknown): Map<string, unknown> {
  return new Map(Object.entries(isFields(value) ? value : {}));
}

function itemsOf(value: unknown): Fields[] {
  return Array.isArray(value) ? value.filter(isFields) : [];
}
