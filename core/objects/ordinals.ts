import type { StatefulSet } from './objects.js';

/** The number in a name of the form `<prefix>-<number>`. */
export function ordinalIn(name: string, prefix: string): number | undefined {
  const rest = name.startsWith(`${prefix}-`) ? name.slice(prefix.length + 1) : '';
  // An ordinal is a 32-bit integer, so it has at most ten digits.
  return /^(0|[1-9]\d{0,9})$/.test(rest) ? Number(rest) : undefined;
}

/** Whether the StatefulSet, at that size, has a pod of this name. */
export function hasSlot(
  { metadata, spec }: StatefulSet,
  pod: string,
  replicas: number = spec.replicas ?? 1,
): boolean {
  const index = (ordinalIn(pod, metadata.name) ?? NaN) - (spec.ordinals?.start ?? 0);
  return index >= 0 && index < replicas;
}

export function slotNames({ metadata, spec }: StatefulSet): string[] {
  const start = spec.ordinals?.start ?? 0;
  return Array.from({ length: spec.replicas ?? 1 }, (_, i) => `${metadata.name}-${start + i}`);
}
