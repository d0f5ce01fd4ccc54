import * as z from 'zod';
import { KEYS } from '../api/keys.js';
import type { Pod, Resources } from '../objects/objects.js';
import { type StoredValue, mapOf, readStored } from './stored-json.js';
import { resourcesSchema } from './template-schema.js';

/** A container as it was when a patch was decided. */
export interface Instance {
  id?: string;
  digest?: string;
  image: string;
  restarts: number;
}

/** A container that a patch replaces. */
export interface Replacement extends Instance {
  at: number;
  /** The pod's generation after the patch. */
  generation: number;
  /** The container was running, so the kubelet may have been acting on an earlier patch. */
  running?: boolean;
  /** An earlier patch had not taken effect, so a new digest alone proves nothing. */
  unsure?: boolean;
  /** The container from before that earlier patch. */
  origin?: Instance;
  /** The pod had no node, so whatever starts is of the new spec. */
  unscheduled?: boolean;
}

export interface Resize {
  /** The key of the template that asks for it. */
  for: string;
  at: number;
  generation: number;
  resources: Record<string, Resources>;
  /** The IDs of the containers that this resize restarts. */
  restarts: Record<string, string>;
  /** The API server's message, if it rejected the resize. */
  refused?: string;
}

/** The annotation `stayput.dev/update`, written together with the change that it describes. */
export interface PodRecord {
  /** The key of the template that the pod's spec and metadata follow. */
  runs?: string;
  /**
   * The `HoldStart.id` of the rollout that wrote it. Absent in a record from the pod's template.
   */
  by?: string;
  containers?: Record<string, Replacement>;
  resize?: Resize;
  /** When the pod was annotated so that its kubelet refreshes its config files, and for which template. */
  refreshed?: { for: string; at: number };
  /** Containers restarted for this update. */
  disrupted?: boolean;
  /** Disruption budgets in which the pod holds a reservation. */
  budgets?: string[];
  /** The pod's status cannot show that its update is complete, so a later write sets `settled`. */
  open?: boolean;
  settled?: boolean;
}

const [text, flag] = [z.string().optional(), z.boolean().optional()];
const instance = z.object({ id: text, digest: text, image: z.string(), restarts: z.number() });
const moment = { at: z.number(), generation: z.number() };

const schema: z.ZodType<PodRecord> = z.object({
  runs: text,
  by: text,
  containers: mapOf(
    instance.extend({
      ...moment,
      running: flag,
      unsure: flag,
      origin: instance.optional(),
      unscheduled: flag,
    }),
  ).optional(),
  resize: z
    .object({
      ...moment,
      for: z.string(),
      resources: mapOf(resourcesSchema),
      restarts: mapOf(z.string()),
      refused: text,
    })
    .optional(),
  refreshed: z.object({ for: z.string(), at: z.number() }).optional(),
  disrupted: flag,
  budgets: z.array(z.string()).optional(),
  open: flag,
  settled: flag,
});

const parsed = new WeakMap<Pod, StoredValue<PodRecord>>();
/** By their text, since most versions of a pod have the record of the one before. */
const recent = new Map<string | undefined, StoredValue<PodRecord>>();
const MOST_RECENT = 500;

export function readRecord(pod: Pod): StoredValue<PodRecord> {
  const known = parsed.get(pod) ?? ownRecord(pod);
  parsed.set(pod, known);
  return known;
}

/** A pod that is restored from a backup has the record of writes that were made to its original. */
function ownRecord({ metadata }: Pod): StoredValue<PodRecord> {
  const record = parseRecord(metadata.annotations?.[KEYS.record]);
  const { runs, containers = {}, resize } = record.value ?? {};
  const isCopied = [...Object.values(containers), ...(resize ? [resize] : [])].some(
    ({ at, generation }) =>
      at < Date.parse(metadata.creationTimestamp) && generation > (metadata.generation ?? Infinity),
  );
  return isCopied ? { value: { runs } } : record;
}

function parseRecord(annotation: string | undefined): StoredValue<PodRecord> {
  const record = recent.get(annotation) ?? readStored(schema, annotation);
  if (recent.size >= MOST_RECENT) recent.clear();
  recent.set(annotation, record);
  return record;
}

/** Undefined also when the record is damaged. */
export function recordOf(pod: Pod): PodRecord | undefined {
  return readRecord(pod).value;
}

export function withRecord(record: PodRecord): Record<string, string> {
  return { [KEYS.record]: JSON.stringify(record) };
}
