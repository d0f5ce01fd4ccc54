import type { Fields } from '../api/json.js';
import { Refusal } from '../api/refusal.js';
import { adapterFor } from '../kinds/index.js';
import { without } from '../objects/template.js';
import { specOf, splitImmutable } from './fields.js';
import type { ChangeRequest, PartialWorkload, PreparedPatch } from './request.js';

/** Refuses a patch that goes beyond what a rollout may change. */
export function preparePatch(request: ChangeRequest, patch: PartialWorkload): PreparedPatch {
  const { mutable, immutableFields } = splitImmutable(request, specOf('patch', patch), false);
  if ('replicas' in mutable) {
    throw new Refusal('A rollout never writes spec.replicas. Use stayput scale.');
  }
  const other = [
    ...Object.keys(without(patch as Fields, 'apiVersion', 'kind', 'metadata', 'spec')),
    ...Object.keys(without(patch.metadata as Fields, 'name', 'namespace', 'labels', 'annotations')),
  ];
  if (other.length > 0) {
    throw new Refusal(
      `A patch can change the workload's spec, labels and annotations, but not ${other.join(', ')}.`,
    );
  }
  const setsStrategy = adapterFor(request.target.kind).strategyField in mutable;
  return { body: { ...patch, spec: mutable }, immutableFields, setsStrategy };
}
