import * as z from 'zod';
import type { Pod } from '../objects/objects.js';
import { mapOf } from './stored-json.js';

/** One way in which a running pod differs from what admission now makes of a new one. */
export interface Difference {
  /** It names fields and keys, and so never shows an env value. */
  what: string;
  /** The container whose restart removes the difference. Absent if only a new pod does. */
  restarts?: string;
}

/** In a hold: how the running pods compared with a dry run of a new pod. */
export interface Drift {
  /** When the newest of them was created. A later pod may have newer images than the dry run. */
  newest: string;
  /** The differences of every pod that no exception lists. */
  usual: Difference[];
  /** `pods` holds a `shortUid` for each. */
  exceptions: { pods: string[]; differences: Difference[] }[];
  /** Keys of the workload's templates that admission overrides, or with null removes. */
  labels: Record<string, string | null>;
  annotations: Record<string, string | null>;
}

const differences = z.array(z.object({ what: z.string(), restarts: z.string().optional() }));
const overrides = mapOf(z.string().nullable());

export const driftSchema: z.ZodType<Drift> = z.object({
  newest: z.string(),
  usual: differences,
  exceptions: z.array(z.object({ pods: z.array(z.string()), differences })),
  labels: overrides,
  annotations: overrides,
});

export function shortUid({ metadata }: Pod): string {
  return metadata.uid.slice(-12);
}

export function differencesOf({ usual, exceptions }: Drift, pod: Pod): Difference[] {
  const uid = shortUid(pod);
  return exceptions.find(({ pods }) => pods.includes(uid))?.differences ?? usual;
}
