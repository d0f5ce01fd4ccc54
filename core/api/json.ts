export type Fields = Record<string, unknown>;

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((item) => isDeeperThan(item, levels - 1));
}

/** A field of the object itself. A key such as `constructor` must not find the prototype's. */
export function ownField(fields: Fields, key: string | number): unknown {
  return Object.hasOwn(fields, key) ? fields[key] : undefined;
}
