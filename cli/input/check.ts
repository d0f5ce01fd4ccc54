import * as z from 'zod';
import type { Fields } from '../../core/api/json.js';
import { Refusal } from '../../core/api/refusal.js';
import { parse } from '../../core/api/schema.js';
import type { Document } from './documents.js';
import { refusalAt } from './text.js';

/**
 * Validates a request. If the invalid value came from a file, not a flag, the error names its line.
 */
export function check<T>(
  schema: z.ZodType<T>,
  input: Fields,
  what: string,
  document?: Document<Fields>,
): T {
  let withinLimits = false;
  try {
    // The limits on size and depth apply to the whole request, so there is no line to name.
    parse(z.unknown(), input, what);
    withinLimits = true;
    return parse(schema, input, what);
  } catch (error) {
    if (!(error instanceof Refusal) || !document) throw error;
    const issue = withinLimits && schema.safeParse(input).error?.issues[0];
    if (!issue) throw new Refusal(`${document.file}: ${error.message}`);
    const unknown = issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [];
    const path = [...issue.path, ...unknown];
    if (valueAt(input, path) !== valueAt(document.value, path)) throw error;
    throw refusalAt(document.file, document.lineOf(path), error.message);
  }
}

function valueAt(root: unknown, path: PropertyKey[]): unknown {
  return path.reduce((value, key) => (value as Record<PropertyKey, unknown> | null)?.[key], root);
}
