import * as z from 'zod';
import { DURATION, milliseconds } from './duration.js';
import { isDeeperThan } from './json.js';
import { LIMITS } from './limits.js';
import { Refusal } from './refusal.js';
import { AMOUNT, isAmount } from './steps.js';
import { KINDS } from './target.js';
import { nameProblem, taskQueueProblem } from './temporal-names.js';
import { listOf, shorten } from './text.js';

/** An enum that is read in any letter case. */
export function choice<const Value extends string>(
  values: readonly [Value, ...Value[]],
): z.ZodType<Value, Value> {
  const respell = (input: Value): Value =>
    values.find(
      (value) => typeof input === 'string' && value.toLowerCase() === input.toLowerCase(),
    ) ?? input;
  return z.preprocess(respell, z.enum(values, `must be one of ${values.join(', ')}`));
}

/** A pattern for a word in any letter case. JSON Schema has no flag for that. */
export function anyCase(word: string): string {
  return word.replace(/[a-z]/gi, (letter) => `[${letter.toUpperCase()}${letter.toLowerCase()}]`);
}

export function isDuration(value: unknown): boolean {
  const short = typeof value === 'string' && value.length < 32;
  return short && DURATION.test(value) && milliseconds(value) <= LIMITS.durationMs;
}

const aDuration = 'must be a duration of at most a year, such as 30s, 10m or 1h30m';
export const duration = z
  .string(aDuration)
  .refine(isDuration, aDuration)
  .meta({ pattern: DURATION.source });

export const deadline = duration.refine(
  (value) => !isDuration(value) || milliseconds(value) > 0,
  'must be longer than 0s',
);

/** `"3"` and `3` are the same count. */
export function asNumber(value: number | string): number | string {
  return /^\d+$/.test(String(value)) ? Number(value) : value;
}

const aBudget = 'must be a count or a percent above 0, such as 2 or 25%';
export const budget = z
  .union([z.number(), z.string()], aBudget)
  .refine((value) => isAmount(value) && parseFloat(String(value)) > 0, aBudget)
  .transform(asNumber)
  .meta({ minimum: 1, pattern: AMOUNT.source });

export const objectName = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/, 'must be a Kubernetes name');

/** Checked up front, since a name that Temporal rejects would fail the workflow task for ever. */
function temporalName(problemOf: (name: string) => string | undefined): z.ZodString {
  return z.string().superRefine((name, context) => {
    const message = problemOf(name);
    if (message) context.addIssue({ code: 'custom', message, input: name });
  });
}

export const activityName = temporalName(nameProblem);
export const taskQueueName = temporalName(taskQueueProblem);

export const target = z.strictObject({
  kind: choice(KINDS),
  name: objectName,
  namespace: z
    .string()
    .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'must be the name of a namespace')
    .default('default'),
});

/** Checks and defaults what a user sent, or refuses it naming each field at fault. */
export function parse<T>(schema: z.ZodType<T>, input: unknown, what: string): T {
  if (isDeeperThan(input, LIMITS.nesting)) {
    throw new Refusal(`The ${what} is nested more than ${LIMITS.nesting} levels deep.`);
  }
  if ((JSON.stringify(input) ?? '').length > LIMITS.specBytes) {
    throw new Refusal(`The ${what} is larger than ${LIMITS.specBytes / 1024} KiB.`);
  }
  // Zod asks for a message only where the schema has none of its own.
  const zodMessages = new Set<string>();
  const error: z.core.$ZodErrorMap = (issue) => {
    const message = z.core.util.unwrapMessage(z.config().localeError?.(issue)) ?? 'Invalid input';
    zodMessages.add(message);
    return message;
  };
  const result = schema.safeParse(input, { reportInput: true, error });
  if (result.success) return result.data;
  const faults = result.error.issues
    .slice(0, 5)
    .map((issue) => describe(issue, zodMessages.has(issue.message)));
  throw new Refusal(`Invalid ${what}: ${faults.join('; ')}.`);
}

function dotted(path: PropertyKey[]): string {
  return shorten(z.core.toDotPath(path), 120);
}

/**
 * A schema's own message continues the field's name, as in "must be…", unless it has `isSentence`.
 */
function describe(issue: z.core.$ZodIssue, isFromZod: boolean): string {
  const at = dotted(issue.path);
  if (issue.code === 'unrecognized_keys') {
    return `unknown key ${listOf(
      issue.keys.map((key) => dotted([...issue.path, key])),
      5,
    )}`;
  }
  if (issue.input === undefined && at && issue.code !== 'custom') return `${at} is required`;
  const message = issue.message.replace(/^Invalid input: /, '');
  const scalar = ['string', 'number'].includes(typeof issue.input);
  const got = scalar ? ` (got ${shorten(JSON.stringify(issue.input), 60)})` : '';
  const isSentence = isFromZod || (issue.code === 'custom' && issue.params?.isSentence === true);
  return `${at}${at && (isSentence ? ': ' : ' ')}${message}${got}`;
}
