import * as z from 'zod';
import { LIMITS } from './limits.js';
import { activityName, asNumber, choice, deadline, taskQueueName } from './schema.js';
import { MOST_RETRIES } from './temporal-names.js';

const text = z.string().min(1).max(1024);
/** A script is sent in the URL of the exec request, and no process takes an argument with a NUL. */
const script = z
  .string()
  .min(1)
  .max(16_384)
  .regex(/^[^\0]*$/, 'must have no NUL character');

const hook = z
  .strictObject({
    http: z
      .strictObject({
        port: z
          .union([z.int().min(1).max(65535), text], 'must be a port number or name')
          .transform(asNumber)
          .refine(
            (port) => typeof port === 'string' || (port >= 1 && port <= 65535),
            'must be from 1 to 65535',
          ),
        path: text.regex(/^\/[!-~]*$/, 'must start with / and be URL-encoded').default('/'),
        method: choice(['GET', 'POST', 'PUT', 'PATCH', 'DELETE']).default('GET'),
        scheme: choice(['HTTP', 'HTTPS']).default('HTTP'),
        headers: z
          .record(z.string().regex(/^[\w-]+$/), z.string().regex(/^[ -~]*$/, 'must be plain ASCII'))
          .default({}),
        body: z.string().optional(),
      })
      .optional(),
    exec: z
      .strictObject({
        command: z.array(z.string()).min(1).optional(),
        script: script.optional().describe('Run by sh, after shell.setup'),
        container: text.optional(),
      })
      .refine(({ command, script }) => !command !== !script, 'must have either command or script')
      .optional(),
    activity: z
      .strictObject({ name: activityName, taskQueue: taskQueueName, input: z.unknown().optional() })
      .optional(),
    name: text.max(60).optional().describe('Shown in plans, messages and the history'),
    runOn: choice(['Pod', 'Leader', 'Successor']).optional().describe('Default: Pod'),
    timeout: deadline.optional().describe("For all attempts together. Default: the rollout's"),
    retries: z.int().min(0).optional().describe('Default: as many as fit in the timeout'),
  })
  .refine(
    ({ http, exec, activity }) => [http, exec, activity].filter(Boolean).length === 1,
    'must have exactly one of http, exec and activity',
  )
  .refine(({ activity, retries = 0 }) => !activity || retries <= MOST_RETRIES, {
    path: ['retries'],
    message: `must be at most ${MOST_RETRIES}. Leave it out to retry until the timeout`,
  });
const hooks = z.array(hook).max(LIMITS.hooks);

/**
 * A hook that the worker runs right before it writes to a pod. It cannot be an activity, which only
 * the workflow could call.
 */
const question = hook.refine(({ activity }) => !activity, 'must be http or exec');

export const hookStages = z.strictObject({
  beforeUpdate: hooks.default([]),
  afterReady: hooks.default([]),
  beforeRollout: hooks.optional().describe('Once, before the first pod'),
  afterRollout: hooks.optional().describe('Once, after any ending'),
  beforeScaleIn: hooks.optional().describe('For each pod that a managed StatefulSet scales away'),
  precondition: z
    .array(question)
    .max(LIMITS.hooks)
    .optional()
    .describe('Must pass right before each pod goes down'),
});

export const leader = z.strictObject({
  probe: question.optional().describe('Passes only on a leader'),
  shard: question.optional().describe("Prints the name of the pod's shard"),
  handOver: hooks.optional().describe('Empty: a leader goes last, and is restarted as it is'),
  pauseBefore: z.boolean().default(false).describe('Wait for advance before the first hand-over'),
});

export const shell = z.strictObject({
  container: text.optional(),
  env: z
    .record(
      z.string().regex(/^[A-Za-z_]\w{0,99}$/, 'must be the name of a variable'),
      z.union([script.max(1024), z.number()], 'must be text or a number'),
    )
    .optional()
    .describe("Overrides the container's own variables. Not for secrets"),
  setup: script.optional().describe('Runs before each script'),
});

export type Hook = z.output<typeof hook>;
