import * as z from 'zod';
import { KEYS } from '../api/keys.js';
import type { Pod } from '../objects/objects.js';
import { readStored } from './stored-json.js';

const schema = z.object({
  /** An eviction that the webhook has turned down. `why` is removed once its sender stops asking. */
  eviction: z
    .object({ since: z.number(), askedAt: z.number(), why: z.string().optional() })
    .optional(),
  scaleIn: z.object({ since: z.number(), why: z.string() }).optional(),
  /** Why its last hand-over failed. */
  failure: z.string().optional(),
  /** The pod is about to go down, or is handing over, so no other member may. */
  turn: z
    .object({ by: z.enum(['eviction', 'disruption', 'rollout']), until: z.number() })
    .optional(),
});

/** The annotation `stayput.dev/disruption`. */
export type DisruptionMark = z.output<typeof schema>;
export type Turn = NonNullable<DisruptionMark['turn']>;

/** A damaged mark counts as none, and the next write replaces it. */
export function markOf({ metadata }: Pod): DisruptionMark {
  return readStored(schema, metadata.annotations?.[KEYS.disruption]).value ?? {};
}

export function withMark(mark: DisruptionMark): Record<string, string | null> {
  const text = JSON.stringify(mark);
  return { [KEYS.disruption]: text === '{}' ? null : text };
}

export function turnOf(pod: Pod | undefined, now: number): Turn | undefined {
  const turn = pod && markOf(pod).turn;
  return turn && now < turn.until ? turn : undefined;
}

export function isEvictionBlocked(pod: Pod): boolean {
  return markOf(pod).eviction?.why !== undefined;
}
