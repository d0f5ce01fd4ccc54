import { KEYS } from '../api/keys.js';
import type { KubeObject, ObservedWorkload } from '../objects/objects.js';
import { parseHold } from './hold-annotation.js';
import type { Hold } from './hold.js';
import type { StoredValue } from './stored-json.js';

const parsed = new WeakMap<KubeObject['metadata'], StoredValue<Hold>>();

/** The object whose annotation has the workload's hold: its guard's Role, or else itself. */
export function holdObjectOf({ workload, guard }: ObservedWorkload): KubeObject {
  return guard ?? workload;
}

export function holdTextOf(observed: ObservedWorkload): string | undefined {
  return holdObjectOf(observed).metadata.annotations?.[KEYS.hold];
}

export function readHold(observed: ObservedWorkload): StoredValue<Hold> {
  return readHoldOn(holdObjectOf(observed));
}

export function readHoldOn({ metadata }: KubeObject): StoredValue<Hold> {
  const known = parsed.get(metadata) ?? parseHold(metadata.annotations?.[KEYS.hold]);
  parsed.set(metadata, known);
  return known;
}

/**
 * The stored hold, whether or not the workload is really held. Undefined also when it is damaged.
 */
export function storedHold(observed: ObservedWorkload): Hold | undefined {
  return readHold(observed).value;
}
