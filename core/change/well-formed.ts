import * as z from 'zod';
import { type Fields, isFields } from '../api/json.js';
import { Refusal } from '../api/refusal.js';
import { parse } from '../api/schema.js';
import { MERGE_KEYS } from '../ownership/last-applied.js';

const KEY_FIELDS = new Set<string>(MERGE_KEYS.values());
const anObject = 'must be an object';
const texts = z.record(z.string(), z.string('must be a string').nullable(), anObject).nullish();

/** The fields that Stayput reads before the API server has validated the rest. */
const workload = z.looseObject({
  metadata: z.looseObject({ labels: texts, annotations: texts }, anObject).optional(),
});

export function checkManifest(manifest: Fields): void {
  parse(workload, manifest, 'manifest');
}

/** Refuses the malformed patches that the API server answers with a 500 or a dropped connection. */
export function checkPatch(patch: Fields): void {
  parse(workload, patch, 'patch');
  checkValue(patch, []);
}

function checkValue(value: unknown, path: (string | number)[]): void {
  const refuse = (key: string | number, fault: string): never => {
    throw new Refusal(`Invalid patch: ${z.core.toDotPath([...path, key])} ${fault}.`);
  };
  if (Array.isArray(value)) {
    value.forEach((item: unknown, index) => {
      if (item === null) refuse(index, 'must not be null');
      checkValue(item, [...path, index]);
    });
  } else if (isFields(value)) {
    for (const [key, item] of Object.entries(value)) {
      if (key === '$patch' && item !== 'replace' && item !== 'delete') {
        refuse(key, 'must be replace or delete');
      }
      const isItemKey = typeof path.at(-1) === 'number' && KEY_FIELDS.has(key);
      if (isItemKey && typeof item === 'object' && item !== null) {
        refuse(key, 'must be a string or a number');
      }
      checkValue(item, [...path, key]);
    }
  }
}
