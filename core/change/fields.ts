import { same } from '../api/fingerprint.js';
import { type Fields, isFields } from '../api/json.js';
import { KEYS } from '../api/keys.js';
import { Refusal } from '../api/refusal.js';
import { KINDS, nameOf } from '../api/target.js';
import { adapterFor, fieldsOf } from '../kinds/index.js';
import type { Workload } from '../objects/objects.js';
import { without } from '../objects/template.js';
import { LAST_APPLIED } from '../ownership/field-managers.js';
import type { ChangeRequest, PartialWorkload } from './request.js';

const adapters = KINDS.map(adapterFor);

/** Annotations that an exported manifest has, but that are not its author's to set. */
export const GENERATED_ANNOTATIONS = [
  KEYS.hold,
  KEYS.handled,
  KEYS.parked,
  KEYS.retention,
  KEYS.wanted,
  LAST_APPLIED,
  ...adapters.flatMap(({ controllerAnnotations = [] }) => controllerAnnotations),
];

export function specOf(what: string, { spec = {} }: PartialWorkload): Fields {
  if (isFields(spec)) return spec;
  throw new Refusal(`The spec of the ${what} must be an object.`);
}

/**
 * Refuses a change of a field that can never change, and sets apart those that need a new object.
 * In a whole spec, a field that is left out asks for its default.
 */
export function splitImmutable(
  { target, cluster, isApplied }: ChangeRequest,
  spec: Fields,
  isWholeSpec: boolean,
): { mutable: Fields; immutableFields: Fields } {
  // Then it is for the webhook and the API server to say what may change.
  if (isApplied) return { mutable: spec, immutableFields: {} };
  const { immutable, replaceableFields = {} } = adapterFor(target.kind);
  const live = fieldsOf(cluster.workload);
  const requested = immutable.filter((field) => isWholeSpec || field in spec);
  const forbidden = requested.find(
    (field) => !(field in replaceableFields) && !same(spec[field] || null, live[field] || null),
  );
  if (forbidden) throw new Refusal(`spec.${forbidden} of ${nameOf(target)} cannot be changed.`);
  const replaceable = requested
    .filter((field) => field in replaceableFields)
    .map((field) => [field, spec[field] ?? replaceableFields[field]] as const);
  return { mutable: without(spec, ...immutable), immutableFields: Object.fromEntries(replaceable) };
}

export function refuseOrdinalChange(
  { target, cluster, isApplied }: ChangeRequest,
  changed: Workload,
): void {
  if (isApplied) return;
  const adapter = adapterFor(target.kind);
  if (adapter.firstOrdinal?.(changed) === adapter.firstOrdinal?.(cluster.workload)) return;
  throw new Refusal(
    `spec.ordinals of ${nameOf(target)} cannot be changed by a rollout: it would remove pods.`,
  );
}
