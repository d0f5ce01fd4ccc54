import { Refusal } from '../../core/api/refusal.js';
import type { Target } from '../../core/api/target.js';
import { type ImmutableFields, specWithImmutableFields } from '../../core/immutable-fields.js';
import { activeHold } from '../../core/kinds/index.js';
import { holdAnnotation } from '../../core/kinds/object-edit.js';
import { ON_DELETE } from '../../core/kinds/revisions.js';
import type { KubeObject, StatefulSet } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import { KEYS } from '../../core/stored/keys.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { isAuthentic, sign } from './signature.js';

/** A ControllerRevision that nothing owns, so that it outlasts the StatefulSet. */
export interface StoredSnapshot extends KubeObject {
  data: { workload: StatefulSet; shape: ImmutableFields };
}

function nameFor({ name }: Target): string {
  return `stayput-snapshot-${name}`;
}

/** Something has the snapshot's name, and Stayput cannot prove that it stored it. */
export class UnprovenSnapshot extends Refusal {
  constructor(target: Target) {
    super(
      `Temporal has no record that Stayput stored the ControllerRevision ${target.namespace}/${nameFor(target)}, so it is neither used nor deleted. ` +
        'If the StatefulSet is missing and you trust data.workload in it, create the StatefulSet from that. Then delete the ControllerRevision.',
    );
  }
}

/** Throws UnprovenSnapshot rather than return what someone else may have written. */
export async function findSnapshot(
  kube: Kube,
  target: Target,
): Promise<StoredSnapshot | undefined> {
  const at = path('controllerrevisions', target.namespace, nameFor(target));
  const snapshot = await kube.find<StoredSnapshot>(at);
  if (!snapshot) return undefined;
  // A signed snapshot of another workload could have been copied to this name.
  const { name, namespace } = snapshot.data?.workload?.metadata ?? {};
  const ours = name === target.name && namespace === target.namespace;
  if (ours && (await isAuthentic(snapshot))) return snapshot;
  throw new UnprovenSnapshot(target);
}

export async function storeSnapshot(
  kube: Kube,
  target: Target,
  data: StoredSnapshot['data'],
  signingKey: string | undefined,
): Promise<void> {
  const metadata = {
    name: nameFor(target),
    labels: { [KEYS.snapshot]: 'true' },
    annotations: sign(signingKey, data),
  };
  const at = path('controllerrevisions', target.namespace);
  await unless([409], kube.create(at, { metadata, revision: 0, data }));
}

export async function dropSnapshot(kube: Kube, { metadata }: StoredSnapshot): Promise<void> {
  const at = path('controllerrevisions', metadata.namespace, metadata.name);
  await unless([404, 409], kube.delete(at, { preconditions: { uid: metadata.uid } }));
}

/** The object that takes the workload's place. */
export function successorOf(workload: StatefulSet, shape: ImmutableFields): object {
  const { name, labels, annotations, ownerReferences } = workload.metadata;
  const hold = activeHold('StatefulSet', workload);
  // A new object knows no earlier revision, so parked it would build lost pods from the wrong one.
  const parked = hold?.parkedAt === undefined ? undefined : hold;
  const unparked = parked && holdAnnotation({ ...parked, parkedAt: undefined });
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name, labels, annotations: { ...annotations, ...unparked }, ownerReferences },
    spec: {
      ...specWithImmutableFields(workload, shape),
      ...(parked && { updateStrategy: ON_DELETE }),
    },
  };
}
