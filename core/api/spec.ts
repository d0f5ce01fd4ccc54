import * as z from 'zod';
import { DURATION } from './duration.js';
import { fingerprint, same } from './fingerprint.js';
import { hookStages, leader, shell } from './hook-schema.js';
import { LIMITS } from './limits.js';
import { keysOf } from './option-keys.js';
import { RECIPE_NAMES, withRecipe } from './recipes.js';
import {
  anyCase,
  asNumber,
  budget,
  choice,
  deadline,
  duration,
  isDuration,
  objectName,
  parse,
  target,
} from './schema.js';
import { AMOUNT, isAmount } from './steps.js';
import { KINDS, SHORT_NAMES } from './target.js';
import { DAYS, isTimeZone } from './windows.js';

const object = z.record(z.string(), z.unknown(), 'must be an object');
const text = z.string().min(1).max(1024);
const list = z.array(text).max(LIMITS.listItems).default([]);

const TYPES = KINDS.flatMap((kind) => [kind.toLowerCase(), SHORT_NAMES[kind]]);
const WORKLOAD_NAME = new RegExp(`^((${TYPES.join('|')})/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`);

const change = z
  .strictObject({
    images: z
      .record(z.string(), text.regex(/^\S+$/, 'must be an image, with no spaces'))
      .optional()
      .describe('New images, by container name'),
    patch: object.optional().describe('A strategic merge patch of the workload'),
    restart: z.boolean().optional().describe('Restart every pod'),
    manifest: object.optional().describe('The whole workload'),
    revision: z
      .union([choice(['previous']), z.int().positive()], 'must be "previous" or a revision number')
      .optional()
      .describe('An earlier revision of the workload'),
  })
  .refine(
    (fields) =>
      (fields.manifest === undefined && fields.revision === undefined) ||
      Object.values(fields).filter((value) => value !== undefined).length === 1,
    {
      message: 'manifest and revision each stand alone: neither combines with another change',
      params: { isSentence: true },
    },
  );

const aStep = 'must be a count, a percent up to 100%, pause, or a duration such as 10m';
const step = z
  .union([z.number(), z.string()], aStep)
  .transform((value) => (String(value).toLowerCase() === 'pause' ? 'pause' : value))
  .refine((value) => value === 'pause' || isAmount(value) || isDuration(value), aStep)
  .transform(asNumber)
  .meta({ minimum: 0, pattern: `${AMOUNT.source}|^${anyCase('pause')}$|${DURATION.source}` });

const check = z
  .strictObject({
    name: text,
    query: z.string().min(1).max(16_384),
    min: z.number().optional(),
    max: z.number().optional(),
  })
  .refine(({ min, max }) => min !== undefined || max !== undefined, 'must have min or max')
  .refine(({ min = -Infinity, max = Infinity }) => min <= max, 'must have min at or below max');

const aTime = 'must be a time of day in quotes, such as "02:00"';
const window = z
  .strictObject({
    days: z
      .array(choice(DAYS))
      .min(1)
      .max(DAYS.length)
      .default([...DAYS]),
    from: z.string(aTime).regex(/^([01]\d|2[0-3]):[0-5]\d$/, aTime),
    to: z.string(aTime).regex(/^(([01]\d|2[0-3]):[0-5]\d|24:00)$/, aTime),
    timeZone: text.refine(isTimeZone, 'must be a time zone such as Europe/Berlin').default('UTC'),
  })
  .refine(({ from, to }) => from !== to, {
    path: ['to'],
    message: 'must differ from from. A whole day is "00:00" to "24:00"',
  });

const aVersion = 'must be a version in quotes, such as "7.4"';

const order = z.strictObject({ first: list, last: list, by: text.optional() });

/** Everything in a spec that a workload can give too. */
export const options = z.strictObject({
  strategy: choice(['InPlaceIfPossible', 'InPlaceOnly', 'Recreate'])
    .default('InPlaceIfPossible')
    .describe('Default: InPlaceIfPossible'),
  steps: z
    .array(step)
    .max(LIMITS.steps)
    .default([])
    .describe('Partitions, pauses and timers. 100% is implied at the end'),
  maxUnavailable: budget.optional().describe("Default: the workload's own, else 1"),
  minReady: duration.optional().describe("Default: the workload's minReadySeconds"),
  timeout: deadline
    .default('10m')
    .describe('Per blocked wait, and per pod beyond its grace period'),
  onFailure: choice(['Pause', 'Rollback'])
    .default('Pause')
    .describe('Whether a failure stalls the rollout, or rolls it back'),
  pin: choice(['Preferred', 'Required', 'None'])
    .optional()
    .describe('Default: Preferred where pins are installed'),
  liveAnnotations: z
    .array(text)
    .max(LIMITS.listItems)
    .default(['prometheus.io/*'])
    .describe('Annotations that may change with no restart'),
  restartAnnotations: list.describe('Annotations that need every container restarted'),
  skipInit: list.describe('Init containers that need not run again for a new image'),
  keepEmptyDirs: z
    .array(text)
    .max(LIMITS.listItems)
    .optional()
    .describe('Containers that may restart for new config with their emptyDirs as they are'),
  restartInPlace: z.boolean().default(false).describe('May restart a container by its digest'),
  allowOwned: z.boolean().default(false).describe('Go on although an operator controls it'),
  allowRemoval: z
    .boolean()
    .optional()
    .describe("Go on although the change removes a DaemonSet's pods from some nodes, all at once"),
  order: order
    .prefault({})
    .describe('Pods, nodes or key=value labels to take first and last, and a node label to go by'),
  skip: z
    .array(objectName)
    .max(LIMITS.listItems)
    .default([])
    .describe('Pods or nodes to leave out'),
  after: z
    .array(z.string().max(300).regex(WORKLOAD_NAME, 'must be a name, or as in sts/name'))
    .max(LIMITS.predecessors)
    .optional()
    .describe('Workloads of the namespace that must be up to date first'),
  windows: z
    .array(window)
    .max(LIMITS.windows)
    .optional()
    .describe('The times at which pods may be started. Default: any'),
  prePull: z.boolean().default(false).describe('Pull new images before any pod goes down'),
  drain: duration
    .optional()
    .describe(
      'From leaving its Services to a restart. Default: 1s, 0s with preStop, 5s with the readiness gate',
    ),
  hooks: hookStages.prefault({}).describe('What to run around each pod, and around the rollout'),
  leader: leader.optional().describe('Followers go first, and each leader hands over'),
  shell: shell.optional().describe('What all script hooks share'),
  rollback: choice(['Allowed', 'Never']).optional().describe('Default: Allowed'),
  noDowngradeBelow: z
    .record(
      z.string().regex(/^[a-z0-9._-]{1,60}$/, "must be a part of an image's name"),
      z
        .array(z.string(aVersion).regex(/^\d{1,4}(\.\d{1,4}){0,2}$/, aVersion))
        .max(LIMITS.listItems),
    )
    .optional()
    .describe("By a part of an image's name: the versions whose data no earlier one can read"),
  recipe: choice(RECIPE_NAMES).optional().describe('The options for a known system'),
  checks: z.array(check).max(LIMITS.checks).default([]).describe('Judged through timed steps'),
  reason: z.string().max(1024).default('').describe('Free text, shown in history'),
});

type Undefaulted<Shape extends z.core.$ZodShape> = {
  [Key in keyof Shape]: z.ZodOptional<
    Shape[Key] extends z.ZodDefault<infer Inner> | z.ZodPrefault<infer Inner> ? Inner : Shape[Key]
  >;
};

function withoutDefaults<Shape extends z.core.$ZodShape>({
  shape,
}: z.ZodObject<Shape>): z.ZodObject<Undefaulted<Shape>, z.core.$strict> {
  const fields = Object.entries(shape).map(([key, field]) => {
    const hasDefault = field instanceof z.ZodDefault || field instanceof z.ZodPrefault;
    const optional = z.optional(hasDefault ? field.unwrap() : field);
    const description = z.globalRegistry.get(field)?.description;
    return [key, description ? optional.describe(description) : optional];
  });
  return z.strictObject(Object.fromEntries(fields) as Undefaulted<Shape>);
}

/** The options of one request, annotation or policy. A key that it leaves out stays out. */
export const writtenOptions = withoutDefaults(options).extend({
  order: withoutDefaults(order).optional().meta({ description: options.shape.order.description }),
  hooks: withoutDefaults(hookStages)
    .optional()
    .meta({ description: options.shape.hooks.description }),
  leader: withoutDefaults(leader)
    .optional()
    .meta({ description: options.shape.leader.description }),
});

/** Adds the recipe and the defaults, and checks what concerns several keys. */
function completed<T extends z.ZodType<Options>>(schema: T): z.ZodType<z.output<T>, z.input<T>> {
  const checked = schema
    .refine(({ leader: given }) => !given || (given.probe && given.handOver), {
      path: ['leader'],
      message: 'must have probe and handOver, or a recipe',
    })
    .refine(({ checks, steps }) => checks.length === 0 || steps.some(isDuration), {
      path: ['checks'],
      message: 'must go with a timed step, such as 10m, since that is when they are judged',
    });
  return z.preprocess(withRecipe, checked) as z.ZodType<z.output<T>, z.input<T>>;
}

export const ignoreWorkloadOptions = z
  .boolean()
  .optional()
  .describe("Leave out the options of the workload's annotation and policy");

const requestFields = {
  target,
  change: change.optional().describe('Omitted: the template that the workload already has'),
  takeOver: z.boolean().optional().describe('Go on although another installation holds it'),
  ignoreWorkloadOptions,
};
const defaultedSpec = z.strictObject({ ...requestFields, ...options.shape });

/** What a client sends. Only the worker knows the workload's options, so only it adds defaults. */
export const specRequest = z.strictObject({ ...requestFields, ...writtenOptions.shape });
export const spec = completed(defaultedSpec);
export const completeOptions = completed(options);

const group = objectName
  .max(63)
  .optional()
  .describe('Workloads of one group are updated one at a time');
/** The annotation `stayput.dev/rollout`, or a RolloutPolicy's `rollout`. */
export const workloadOptions = writtenOptions.extend({ group });
/** The options of a workload's policies and annotation together. */
export const managedSpec = completed(options.extend({ group }));

/** A spec as people write it. */
export type SpecInput = z.input<typeof spec>;
/** A spec that has been checked and defaulted. */
export type Spec = z.output<typeof spec>;
/** A spec that has been checked, with only the keys that its user wrote. */
export type SpecRequest = z.output<typeof specRequest>;
export type WrittenOptions = z.output<typeof writtenOptions>;
export type Options = z.output<typeof options>;
export type Change = z.output<typeof change>;
export type { Hook } from './hook-schema.js';
export type Check = z.output<typeof check>;
export type PinPolicy = NonNullable<Spec['pin']>;

export function parseSpec(input: unknown): Spec {
  return parse(spec, input, 'spec');
}

/** Equal for two requests of the same rollout. A CI job's retry may give another reason. */
export function specFingerprint(parsed: Spec): string {
  // Fingerprints are stored with runs, and those have `drain: 5s` where it was left out.
  const { drain = '5s' } = parsed;
  return fingerprint({ ...parsed, drain, reason: undefined, takeOver: undefined });
}

export function parseRequest(input: unknown): SpecRequest {
  return parse(specRequest, input, 'spec');
}

const DEFAULTS = new Map(keysOf(options.parse({ leader: {}, drain: '5s' })));

/**
 * A request in the form that is fingerprinted. It lists the keys that were set to their default
 * value, since such a key overrides the workload's option and an absent one does not.
 */
export function comparableRequest(request: SpecRequest): Spec & { defaults?: string[] } {
  const defaults = keysOf(request)
    .filter(([key, value]) => key !== 'reason' && same(value, DEFAULTS.get(key)))
    .map(([key]) => key);
  return {
    ...defaultedSpec.parse(request),
    ignoreWorkloadOptions: request.ignoreWorkloadOptions || undefined,
    defaults: defaults.length > 0 ? defaults.sort() : undefined,
  };
}

export function requestFingerprint(request: SpecRequest): string {
  return specFingerprint(comparableRequest(request));
}

export function specJsonSchema(): object {
  return { title: 'Stayput rollout spec', ...z.toJSONSchema(spec, { io: 'input' }) };
}
