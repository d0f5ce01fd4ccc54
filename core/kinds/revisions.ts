import type {
  ControllerRevision,
  DaemonSet,
  KubeObject,
  Pod,
  StatefulSet,
  Template,
} from '../objects/objects.js';
import { isControlledBy } from '../objects/pod.js';
import { templateKey } from '../objects/template.js';
import type { Hold } from '../stored/hold.js';
import { recordOf } from '../stored/pod-record.js';
import type { RevisionHistory, TemplateRevision } from './adapter.js';

type OwnerReference = NonNullable<KubeObject['metadata']['ownerReferences']>[number];

export const REVISION_LABEL = 'controller-revision-hash';
export const ON_DELETE = { type: 'OnDelete' };

export function isOrphan({ metadata }: KubeObject): boolean {
  return !metadata.ownerReferences?.some(({ controller }) => controller);
}

/** While a StatefulSet object is being replaced, what it owns has no owner. */
export function isOwnedOrOrphan(object: KubeObject, workload: KubeObject): boolean {
  return isOrphan(object) || isControlledBy(object, workload);
}

export function templateIn({ data }: ControllerRevision): Template | undefined {
  return (data as { spec?: { template?: Template } } | undefined)?.spec?.template;
}

/** The history of a StatefulSet or DaemonSet. */
export function controllerRevisions(
  { workload, revisions }: RevisionHistory<StatefulSet | DaemonSet>,
  labelOf: (revision: ControllerRevision) => string,
): TemplateRevision[] {
  return (revisions as ControllerRevision[]).flatMap((revision) => {
    const template = templateIn(revision);
    if (!template || !isOwnedOrOrphan(revision, workload)) return [];
    const createdAt = revision.metadata.creationTimestamp;
    return [
      {
        key: templateKey(template),
        template,
        number: revision.revision,
        label: labelOf(revision),
        createdAt,
      },
    ];
  });
}

/** Tells the key of a pod's template from its revision label. */
export function templateFinder(
  revisions: TemplateRevision[],
  hold: Hold | undefined,
): (pod: Pod) => string | undefined {
  const keys = new Map(revisions.map(({ label, key }) => [label, key]));
  if (hold?.goodRevision && !keys.has(hold.goodRevision)) {
    keys.set(hold.goodRevision, templateKey(hold.good));
  }
  return (pod) => keys.get(pod.metadata.labels?.[REVISION_LABEL] ?? '') ?? recordOf(pod)?.runs;
}

export function hasObserved({
  metadata,
  status,
}: KubeObject & { status?: { observedGeneration?: number } }): boolean {
  return (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);
}

export function controllerReference(kind: string, { metadata }: KubeObject): OwnerReference {
  return { apiVersion: 'apps/v1', kind, name: metadata.name, uid: metadata.uid, controller: true };
}
