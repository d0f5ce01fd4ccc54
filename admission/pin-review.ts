import { type PersistentPodState, statePath } from '../activities/pins/state.js';
import { KEYS } from '../core/api/keys.js';
import { KINDS } from '../core/api/target.js';
import { adapterFor } from '../core/kinds/index.js';
import { pinnedAffinity, policyOf } from '../core/nodes/pins.js';
import type { Pod } from '../core/objects/objects.js';
import type { AdmissionRequest, Read } from './review.js';

/** A pin is kept by pod name, so it needs a kind whose pods keep their names. */
export const PINNABLE_KINDS: string[] = KINDS.filter((kind) => adapterFor(kind).stableNames);

/** The pod with affinity for its node, if it has a pin. */
export async function withPin(
  read: Read,
  { namespace, dryRun }: AdmissionRequest,
  { metadata, spec }: Pod,
): Promise<Pod | undefined> {
  const owner = metadata.ownerReferences?.find(({ kind }) => PINNABLE_KINDS.includes(kind));
  if (!owner || spec.nodeName) return undefined;
  const state = await read<PersistentPodState>(statePath({ namespace, name: owner.name }));
  const name = (dryRun && metadata.annotations?.[KEYS.probeFor]) || metadata.name;
  const [policy, nodes] = [policyOf(state), state?.status?.pods ?? {}];
  const node = Object.hasOwn(nodes, name) ? nodes[name] : undefined;
  if (!node || policy === 'None') return undefined;
  return {
    metadata: { ...metadata, annotations: { ...metadata.annotations, [KEYS.pinnedTo]: node } },
    spec: { ...spec, affinity: pinnedAffinity(spec.affinity, node, policy) },
  };
}
