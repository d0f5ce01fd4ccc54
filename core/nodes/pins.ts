import { same } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import type { PinPolicy } from '../api/spec.js';
import type { Pod, PodSpec, StatefulSet } from '../objects/objects.js';
import { hasSlot } from '../objects/ordinals.js';
import { isLeaving } from '../objects/pod.js';
import { without } from '../objects/template.js';

export interface RunPins {
  policy: PinPolicy;
  /** Whether the run records every pod's node at its start. An eviction always records its own. */
  record: 'always' | 'ifRecreating' | 'never';
}

export type PinStrength = Exclude<PinPolicy, 'None'>;
type Affinity = NonNullable<PodSpec['affinity']>;

/** The spec and status of a PersistentPodState. */
export interface PinRecords {
  spec?: {
    /** Set by `stayput pin`. */
    policy?: PinStrength;
    /** Overrides `policy` while a rollout lasts. */
    rolloutPolicy?: PinPolicy;
  };
  status?: {
    /** Pod name to node. */
    pods?: Record<string, string>;
    /** Pod name to the UID that was unpinned, and is not to be recorded again. */
    unpinned?: Record<string, string>;
  };
}

export function policyOf(records: PinRecords | undefined): PinPolicy {
  return records?.spec?.rolloutPolicy ?? records?.spec?.policy ?? 'None';
}

/**
 * Brings the records up to date with where pods run. Under Required, a record is kept even if its
 * pod runs elsewhere, so that a pod that missed its node can be detected.
 */
export function withRecords(records: PinRecords, workload: StatefulSet, pods: Pod[]): PinRecords {
  const current = (map: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(map).filter(([name]) => hasSlot(workload, name)));
  const [nodes, unpinned] = [current(records.status?.pods), current(records.status?.unpinned)];
  for (const pod of pods) {
    const { name, uid } = pod.metadata;
    const node = pod.spec.nodeName;
    if (!node || isLeaving(pod) || !hasSlot(workload, name) || unpinned[name] === uid) continue;
    delete unpinned[name];
    if (policyOf(records) !== 'Required' || !nodes[name]) nodes[name] = node;
  }
  return { spec: records.spec, status: { pods: nodes, unpinned } };
}

/** Forgets the named pods' nodes, and keeps those that exist from being recorded again. */
export function withoutPins(records: PinRecords, names: string[], pods: Pod[]): PinRecords {
  const named = new Set(names);
  const unpinned = { ...records.status?.unpinned };
  for (const { metadata } of pods) {
    if (named.has(metadata.name)) unpinned[metadata.name] = metadata.uid;
  }
  return {
    spec: records.spec,
    status: { pods: without(records.status?.pods, ...names), unpinned },
  };
}

/** A pod's own affinity with the pin added. */
export function pinnedAffinity(own: Affinity = {}, node: string, strength: PinStrength): Affinity {
  const field = { key: 'metadata.name', operator: 'In', values: [node] };
  const nodeAffinity = { ...own.nodeAffinity };
  if (strength === 'Preferred') {
    nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution = [
      ...(nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution ?? []),
      { weight: 100, preference: { matchFields: [field] } },
    ];
  } else {
    const terms = nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
    // Terms are alternatives, so each one has to name the node.
    const nodeSelectorTerms = (terms?.length ? terms : [{}]).map((term) => ({
      ...term,
      matchFields: [...(term.matchFields ?? []), field],
    }));
    nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution = { nodeSelectorTerms };
  }
  return { ...own, nodeAffinity };
}

/**
 * Whether the pod is pending on a required pin. Affinity is immutable, so unpinning must delete it.
 */
export function waitsOnPin({ metadata, spec }: Pod): boolean {
  const node = metadata.annotations?.[KEYS.pinnedTo];
  if (!node || spec.nodeName) return false;
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return (required?.nodeSelectorTerms ?? []).some(({ matchFields = [] }) =>
    matchFields.some(({ operator, values }) => operator === 'In' && values?.includes(node)),
  );
}

export function hasSameRecords(a: PinRecords, b: PinRecords): boolean {
  const content = ({ spec, status }: PinRecords): object[] => [
    spec ?? {},
    status?.pods ?? {},
    status?.unpinned ?? {},
  ];
  return same(content(a), content(b));
}
