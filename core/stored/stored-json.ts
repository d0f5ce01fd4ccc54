import * as z from 'zod';
import { isDeeperThan } from '../api/json.js';
import { LIMITS } from '../api/limits.js';
import { shorten } from '../api/text.js';

/** An annotation's value, or why it cannot be used. Both are absent when the annotation is. */
export interface StoredValue<T> {
  value?: T;
  damage?: string;
}

/** Reads JSON that Stayput stored in the cluster, where anyone may have changed it since. */
export function readStored<T>(
  schema: z.ZodType<T>,
  text: string | undefined,
  upgrade = (json: unknown): unknown => json,
): StoredValue<T> {
  if (text === undefined) return {};
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    return { damage: 'it is not JSON' };
  }
  if (isDeeperThan(json, LIMITS.nesting)) return { damage: 'it is nested too deeply' };
  json = upgrade(json);
  const result = schema.safeParse(json);
  // The parsed copy would lack the keys that a later release has added.
  if (result.success) return { value: json as T };
  const field = z.core.toDotPath(result.error.issues[0]?.path ?? []);
  return { damage: field ? `${shorten(field, 80)} is not valid` : 'it is not a JSON object' };
}

/** A map with text keys. Zod passes over `__proto__` unchecked, so that key is not allowed. */
export function mapOf<T>(value: z.ZodType<T>): z.ZodType<Record<string, T>> {
  return z
    .custom((map) => typeof map === 'object' && map !== null && !Object.hasOwn(map, '__proto__'))
    .pipe(z.record(z.string(), value)) as z.ZodType<Record<string, T>>;
}
