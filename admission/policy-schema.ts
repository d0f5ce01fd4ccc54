/*
 * How the API server checks a RolloutPolicy. Its CRD checks the values, and an admission policy the
 * keys. The CRD alone would drop an unknown key, also from a stored policy, and so hide the typo.
 */
import * as z from 'zod';
import { workloadOptions } from '../core/api/spec.js';
import { mapValues } from '../core/objects/template.js';

/** The part of JSON Schema that the options use. */
interface Schema {
  type?: string | string[];
  description?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | false;
  items?: Schema;
  anyOf?: Schema[];
  enum?: string[];
  [keyword: string]: unknown;
}

/** Keywords that mean the same in a CRD. A `default` would override the other sources of options. */
const LIMITS = /^(pattern|required|(min|max)(imum|Length|Items))$/;
const KEEPS_UNKNOWN = { 'x-kubernetes-preserve-unknown-fields': true };

const text: Schema = { type: 'string' };

function object(properties: Record<string, Schema>, more: Schema = {}): Schema {
  return { type: 'object', properties, ...more };
}

const requirement = object(
  {
    key: text,
    operator: { type: 'string', pattern: '^(In|NotIn|Exists|DoesNotExist)$' },
    values: { type: 'array', items: text },
  },
  { required: ['key', 'operator'] },
);

function specSchema(): Schema {
  const selector = object(
    {
      matchLabels: { type: 'object', additionalProperties: text },
      matchExpressions: { type: 'array', items: requirement },
    },
    {
      description:
        "Selects workloads by their own labels. An empty one selects all of the namespace's",
    },
  );
  const priority = {
    type: 'integer',
    description:
      'Policies that select one workload must differ in this. The higher wins, key by key. Default: 0',
  };
  const rollout = {
    ...(z.toJSONSchema(workloadOptions, { io: 'input' }) as Schema),
    description: 'The options of their rollouts: a spec without target and change',
  };
  return object({ selector, priority, rollout }, { required: ['selector'] });
}

/** The schema of `spec` in the CRD. */
export function policySpecSchema(): object {
  return structural(specSchema());
}

function structural(schema: Schema): object {
  const {
    type,
    description,
    properties,
    additionalProperties,
    items,
    anyOf,
    enum: choices,
  } = schema;
  const limits = Object.fromEntries(Object.entries(schema).filter(([key]) => LIMITS.test(key)));
  if (choices) {
    const oneOf = `One of ${choices.join(', ')}`;
    const pattern = `^(?i)(${choices.join('|')})$`;
    return { type, description: description ? `${oneOf}. ${description}` : oneOf, pattern };
  }
  if (Array.isArray(type) || anyOf?.some((each) => each.type === 'integer')) {
    return { 'x-kubernetes-int-or-string': true, description, ...limits };
  }
  return {
    type,
    description,
    ...limits,
    items: items && structural(items),
    properties: properties && mapValues(properties, structural),
    additionalProperties: additionalProperties ? structural(additionalProperties) : undefined,
    ...((properties || !type) && KEEPS_UNKNOWN),
  };
}

/** In CEL: the path of each unknown key in the policy's spec, after a space. */
export function unknownKeys(): string {
  return unknownKeysIn(specSchema(), 'object.spec', 'spec') ?? "''";
}

/** Undefined if nothing under that schema has keys of fixed names. */
function unknownKeysIn(schema: Schema, value: string, path: string): string | undefined {
  const { properties, items } = schema;
  if (items) {
    const ofItem = unknownKeysIn(items, 'item', `${path}[]`);
    return ofItem && `${value}.map(item, ${ofItem}).join('')`;
  }
  if (!properties) return undefined;
  const known = Object.keys(properties).map((key) => `'${key}'`);
  const own = `${value}.filter(key, !(key in [${known.join(', ')}])).map(key, ' ${path}.' + key).join('')`;
  const inner = Object.entries(properties).flatMap(([key, each]) => {
    const found = unknownKeysIn(each, `${value}.${key}`, `${path}.${key}`);
    return found ? [`(has(${value}.${key}) ? ${found} : '')`] : [];
  });
  return [own, ...inner].join(' + ');
}
