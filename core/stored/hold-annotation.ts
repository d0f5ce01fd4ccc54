import * as z from 'zod';
import { upgradeHold } from '../../migrations/hold.js';
import { isAmount } from '../api/steps.js';
import { bytesOf } from '../api/text.js';
import { mapValues } from '../objects/template.js';
import { driftSchema } from './drift.js';
import type { Hold } from './hold.js';
import { type JsonChange, changesBetween, withChanges } from './json-changes.js';
import { progressSchema } from './progress-schema.js';
import { type StoredValue, mapOf, readStored } from './stored-json.js';
import { resourcesSchema, templateSchema } from './template-schema.js';

/** Kubernetes' limit for all of an object's annotations together. */
export const ANNOTATION_BYTES = 256 * 1024;
/** Up to this size, a hold is stored in its plain form, which a person can read. */
const PLAIN_BYTES = 32 * 1024;

/** Each template that is stored as changes becomes a whole copy when it is read. */
const MOST_CHANGED_TEMPLATES = 32;

const amount = z
  .union([z.int().min(0), z.string()])
  .refine((value) => isAmount(value) || /^\d{1,9}%$/.test(String(value)))
  .optional();

const strategy = z.object({
  type: z.enum(['RollingUpdate', 'OnDelete', 'Recreate']),
  rollingUpdate: z
    .object({ maxUnavailable: amount, maxSurge: amount, partition: z.int().min(0).optional() })
    .optional(),
});

const path = z.array(z.union([z.string(), z.int().min(0)])).max(32);
const names = z.array(z.string());

const schema = z.object({
  format: z.literal(2),
  holder: z.discriminatedUnion('kind', [
    z.object({
      kind: z.literal('guard'),
      writesSpec: z.boolean(),
      temporary: z.boolean().optional(),
    }),
    z.object({ kind: z.enum(['spec', 'OnDelete']) }),
  ]),
  rollout: z.string(),
  writer: z.string(),
  installation: z.string().optional(),
  start: z.object({
    id: z.string(),
    since: z.number(),
    olderPods: names,
    terminating: names.optional(),
  }),
  strategy,
  nextStrategy: strategy.optional(),
  good: templateSchema,
  goodRevision: z.string().optional(),
  goodFields: mapOf(z.unknown()).optional(),
  template: z.string(),
  abandoned: names,
  rollingBack: z.boolean().optional(),
  parkedAt: z.int().min(0).optional(),
  admitted: mapOf(z.object({ image: z.string(), resources: resourcesSchema })),
  drift: driftSchema.optional(),
  injectorLabels: names,
  drainObstacle: z.enum(['noPolicy', 'noRight']).optional(),
  hasWebhook: z.boolean().optional(),
  moved: names.optional(),
  progress: progressSchema.optional(),
  replicaSets: z
    .object({
      destination: z.string().min(1),
      goodDestination: z.string().optional(),
      spansSets: z.boolean(),
      strategy: strategy.optional(),
      step: z
        .object({
          partitions: z.array(amount.unwrap()),
          addsNewPods: z.boolean(),
          stopsAllFirst: z.boolean().optional(),
        })
        .optional(),
      why: z.string().optional(),
      bases: mapOf(z.string()),
      templates: mapOf(templateSchema),
      /** Large templates, each as its changes from `good`. */
      changes: mapOf(z.array(z.tuple([path], z.unknown())).max(2000))
        .refine((all) => Object.keys(all).length <= MOST_CHANGED_TEMPLATES)
        .optional(),
    })
    .optional(),
});

export function parseHold(text: string | undefined): StoredValue<Hold> {
  const { value, damage } = readStored(schema, text, upgradeHold);
  if (!value?.replicaSets?.changes) return { value: value as Hold | undefined, damage };
  const { changes, ...replicaSets } = value.replicaSets;
  const templates = mapValues(changes, (each) => withChanges(value.good, each as JsonChange[]));
  return parseHold(JSON.stringify({ ...value, replicaSets: { ...replicaSets, templates } }));
}

export function formatHold(hold: Hold): string {
  const plain = JSON.stringify(hold);
  if (!hold.replicaSets || plain.length <= PLAIN_BYTES) return plain;
  const changes = mapValues(hold.replicaSets.templates, (each) => changesBetween(hold.good, each));
  const lists = Object.values(changes);
  if (lists.length > MOST_CHANGED_TEMPLATES || lists.some(({ length }) => length > 2000)) {
    return plain;
  }
  return JSON.stringify({ ...hold, replicaSets: { ...hold.replicaSets, templates: {}, changes } });
}

/**
 * The hold, without its copies of other templates if they take more than `bytes`. Pods that run
 * one of those are then recreated, since their difference from the new template is unknown.
 */
export function fitHold(hold: Hold, bytes: number): Hold {
  if (!hold.replicaSets || bytesOf(formatHold(hold)) <= bytes) return hold;
  return { ...hold, replicaSets: { ...hold.replicaSets, templates: {} } };
}
