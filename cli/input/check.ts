import * as z from 'zod';
import { Refusal } from '../../core/api/refusal.js';
import { parse } from '../../core/api/schema.js';
import type { Document } from './documents.js';
import type { Fields } from './fields.js';
import { faultAt } from './text.js';

/** Checks a request, and names the line of a fault that came from its file and not from a flag. */
export function check<T>(
  schema: z.ZodType<T>,
  input: Fields,
  what: string,
  document?: Document<Fields>,
): T {
  let withinLimits = false;
  try {
    // A request that is too large or too deep is so as a whole, and has no line to name.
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
    throw faultAt(document.file, document.lineOf(path), error.message);
  }
}

function valueAt(root: unknown, path: PropertyKey[]): unknown {
  return path.reduce((value, key) => (value as Record<PropertyKey, unknown> | null)?.[key], root);
}
