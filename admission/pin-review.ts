import { type PersistentPodState, statePath } from '../activities/pins/state.js';
import { KEYS } from '../core/api/keys.js';
import { KINDS } from '../core/api/target.js';
import { adapterFor } from '../core/kinds/index.js';
import { pinnedAffinity, policyOf } from '../core/nodes/pins.js';
import type { Pod } from '../core/objects/objects.js';
import type { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';

export interface AdmissionRequest {
  uid: string;
  namespace?: string;
  dryRun?: boolean;
  object?: Partial<Pod>;
}

/** A pin is kept by pod name, so it needs a kind whose pods keep their names. */
export const PINNABLE_KINDS: string[] = KINDS.filter((kind) => adapterFor(kind).stableNames);

/** Below the webhook's timeout, so that after a slow read the pod is admitted, without its pin. */
const READ_TIMEOUT_MS = 4000;

/** The JSON patch that pins a new pod, if it has a pin. */
export async function pinPatch(
  kube: Kube,
  { namespace, dryRun, object }: AdmissionRequest,
): Promise<object[] | undefined> {
  const { metadata, spec } = object ?? {};
  const owner = metadata?.ownerReferences?.find(({ kind }) => PINNABLE_KINDS.includes(kind));
  if (!namespace || !metadata || !spec || !owner || spec.nodeName) return undefined;
  // The state is read afresh: a cache could miss a pin that was written just before this pod.
  const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
  const at = statePath({ namespace, name: owner.name });
  const state = await unless([404], kube.get<PersistentPodState>(at, { signal, urgent: true }));
  const name = (dryRun && metadata.annotations?.[KEYS.probeFor]) || metadata.name;
  const [policy, nodes] = [policyOf(state), state?.status?.pods ?? {}];
  const node = Object.hasOwn(nodes, name) ? nodes[name] : undefined;
  if (!node || policy === 'None') return undefined;
  const annotations = { ...metadata.annotations, [KEYS.pinnedTo]: node };
  return [
    { op: 'add', path: '/metadata/annotations', value: annotations },
    { op: 'add', path: '/spec/affinity', value: pinnedAffinity(spec.affinity, node, policy) },
  ];
}
