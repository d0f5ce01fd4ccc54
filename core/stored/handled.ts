import * as z from 'zod';
import { KEYS } from '../api/keys.js';
import type { KubeObject } from '../objects/objects.js';
import { readStored } from './stored-json.js';

/** The annotation `stayput.dev/handled`: what became of a managed workload's latest template. */
export interface Handled {
  template: string;
  rejected?: boolean;
  /** The key of the template before it. */
  previous?: string;
}

const handled = z.object({
  template: z.string(),
  rejected: z.boolean().optional(),
  previous: z.string().optional(),
});

/** A damaged one counts as absent: at worst its template is tried once more. */
export function handledOf(workload: KubeObject): Handled | undefined {
  return readStored(handled, workload.metadata.annotations?.[KEYS.handled]).value;
}
