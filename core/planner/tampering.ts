import { templateKey } from '../kube/template.js';
import { readHold } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import type { PlannerInput } from './planner-input.js';

/** What someone else did to a held workload. */
export interface Tampering {
  /** Goes between who did it and the workload's name. */
  what: string;
  /** The field whose manager did it. */
  field: string[];
}

const ANNOTATION = ['metadata', 'annotations', KEYS.hold];

export function tamperingOf({
  cluster,
  desired,
  adapter,
  hold,
}: PlannerInput): Tampering | undefined {
  const { value: stored, damage } = readHold(cluster.workload);
  if (damage) {
    return { what: `damaged the annotation ${KEYS.hold} (${damage})`, field: ANNOTATION };
  }
  if (!stored) return { what: `removed the annotation ${KEYS.hold}`, field: ANNOTATION };
  if (!hold) return { what: 'lifted the hold', field: ['spec', ...adapter.holdField] };
  if (hold.rollout !== desired.rollout) return { what: 'replaced the hold', field: ANNOTATION };
  if (templateKey(cluster.workload.spec.template) === hold.template) return undefined;
  return { what: 'changed the template', field: ['spec', 'template'] };
}
