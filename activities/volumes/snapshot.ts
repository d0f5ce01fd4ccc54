import { KEYS } from '../../core/api/keys.js';
import { Refusal } from '../../core/api/refusal.js';
import type { Kind, Target } from '../../core/api/target.js';
import { activeHold } from '../../core/holders/index.js';
import { adapterFor } from '../../core/kinds/index.js';
import { holdAnnotation } from '../../core/kinds/object-edit.js';
import { ON_DELETE } from '../../core/kinds/revisions.js';
import type { KubeObject, StatefulSet } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { without } from '../../core/objects/template.js';
import {
  type ImmutableFields,
  specWithImmutableFields,
} from '../../core/volumes/immutable-fields.js';
import { wantedOf } from '../../core/volumes/wanted.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { isAuthentic, sign } from './signature.js';

/** A ControllerRevision that nothing owns, so that it outlasts the StatefulSet. */
export interface StoredSnapshot extends KubeObject {
  /** The object as it was before its deletion, and the new values of its immutable fields. */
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
  signingKey: string,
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

/** Creates the object that takes the workload's place. If the name is taken, it does nothing. */
export async function createSuccessor(
  kube: Kube,
  kind: Kind,
  old: StatefulSet,
  changes: ImmutableFields,
  dryRun?: 'All',
): Promise<void> {
  const at = path(adapterFor(kind).resource, old.metadata.namespace);
  await unless([409], kube.create(at, successorOf(kind, old, changes), { query: { dryRun } }));
}

function successorOf(kind: Kind, workload: StatefulSet, changes: ImmutableFields): object {
  const { name, labels, annotations, ownerReferences } = workload.metadata;
  const hold = activeHold(kind, { workload });
  // A new StatefulSet does not know the earlier revision. Behind a partition, its controller would
  // recreate lost pods from the wrong template.
  const parked = hold?.parkedAt === undefined ? undefined : hold;
  const unparked = parked && holdAnnotation({ ...parked, parkedAt: undefined });
  const spec = specWithImmutableFields(workload, changes);
  // A later write may have asked for more than this replacement gives.
  const kept = wantedOf({ ...workload, spec }) ? annotations : without(annotations, KEYS.wanted);
  return {
    apiVersion: adapterFor(kind).apiVersion,
    kind,
    metadata: { name, labels, annotations: { ...kept, ...unparked }, ownerReferences },
    spec: { ...spec, ...(parked && { updateStrategy: ON_DELETE }) },
  };
}
