import { type Target, nameOf } from '../../core/api/target.js';
import { adapterFor, pathOf } from '../../core/kinds/index.js';
import type { Workload } from '../../core/kube/objects.js';
import { templateKey } from '../../core/kube/template.js';
import { FIELD_MANAGER } from '../../core/ownership/field-managers.js';
import { fieldPath, ownsWithin } from '../../core/ownership/managed-fields.js';
import { type Hold, readHold } from '../../core/stored/hold.js';
import { KEYS } from '../../core/stored/keys.js';
import type { Kube } from '../../kube/client.js';

/** What someone else did to a held workload. */
export interface Tampering {
  /** Goes between who did it and the workload's name. */
  what: string;
  /** The field whose manager did it. */
  field: string[];
}

const ANNOTATION = ['metadata', 'annotations', KEYS.hold];

/** `hold` is the workload's hold if it is really held. */
export function tamperingOf(
  { kind }: Target,
  workload: Workload,
  hold: Hold | undefined,
  rollout: string,
): Tampering | undefined {
  const { value: stored, damage } = readHold(workload);
  if (damage) {
    return { what: `damaged the annotation ${KEYS.hold} (${damage})`, field: ANNOTATION };
  }
  if (!stored) return { what: `removed the annotation ${KEYS.hold}`, field: ANNOTATION };
  if (!hold) return { what: 'lifted the hold', field: ['spec', ...adapterFor(kind).holdField] };
  if (hold.rollout !== rollout) return { what: 'replaced the hold', field: ANNOTATION };
  if (templateKey(workload.spec.template) === hold.template) return undefined;
  return { what: 'changed the template', field: ['spec', 'template'] };
}

/** Names the field's latest manager. Kubernetes keeps no record of who removed a field. */
export async function describeTampering(
  kube: Kube,
  target: Target,
  { what, field }: Tampering,
): Promise<string> {
  const workload = await kube.find<Workload>(pathOf(target));
  const writer = (workload?.metadata.managedFields ?? [])
    .filter((entry) => entry.manager !== FIELD_MANAGER && !entry.subresource)
    .filter((entry) => ownsWithin(entry, fieldPath(...field)))
    .sort((a, b) => (a.time ?? '').localeCompare(b.time ?? ''))
    .at(-1);
  return `${writer?.manager ?? 'Someone'} ${what} of ${nameOf(target)}, and Stayput does not fight over it`;
}
