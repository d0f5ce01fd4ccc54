import { type Document, isScalar, parseDocument, visit } from 'yaml';
import { KEYS } from '../api/keys.js';
import { Refusal } from '../api/refusal.js';
import { bytesOf } from '../api/text.js';

/**
 * The size is limited, since anyone who may edit a workload can write the annotation, and parsing
 * it blocks the worker.
 */
export const OPTIONS_BYTES = 32 * 1024;

/** The value of the annotation `stayput.dev/rollout`, in JSON or YAML. */
export function parseRolloutAnnotation(text: string): unknown {
  if (bytesOf(text) > OPTIONS_BYTES) {
    throw new Refusal(`The annotation ${KEYS.rollout} is larger than ${OPTIONS_BYTES / 1024} KiB.`);
  }
  // The library's check for repeated keys, and its pretty errors, both take quadratic time.
  const document = parseDocument(text, {
    logLevel: 'error',
    uniqueKeys: false,
    prettyErrors: false,
    stringKeys: true,
  });
  const [fault] = document.errors;
  if (fault) throw new Error(`${fault.message}, at character ${fault.pos[0] + 1}`);
  refuseRepeatedKeys(document);
  return document.toJS({ maxAliasCount: 100 }) ?? {};
}

function refuseRepeatedKeys(document: Document): void {
  visit(document, {
    Map(_key, { items }) {
      const seen = new Set<unknown>();
      for (const { key } of items) {
        const name = isScalar(key) ? key.value : key;
        if (seen.has(name)) throw new Error(`the key ${String(name)} is given twice`);
        seen.add(name);
      }
    },
  });
}
