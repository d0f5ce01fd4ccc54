import { retemplate } from '../core/change/retemplate.js';
import { guardOf, guardPath } from '../core/guard/role.js';
import { getsLastGood } from '../core/hold/new-pods.js';
import { guardAdapterFor } from '../core/holders/index.js';
import { GENERATION_LABEL, nodeOf } from '../core/kinds/daemonset.js';
import { POD_CONTROLLER_KINDS, adapterFor, pathOf } from '../core/kinds/index.js';
import { REVISION_LABEL, templateIn } from '../core/kinds/revisions.js';
import { fieldThatExcludes } from '../core/objects/node-selection.js';
import type { ControllerRevision, Node, Pod, Role, Workload } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { templateKey, without } from '../core/objects/template.js';
import { withRecord } from '../core/stored/pod-record.js';
import { storedHold } from '../core/stored/read-hold.js';
import type { AdmissionRequest, Read } from './review.js';

/** The pod on the last good template, if its workload's rollout has not reached it or is rolled back. */
export async function withRightTemplate(
  read: Read,
  { namespace = '', userInfo }: AdmissionRequest,
  pod: Pod,
): Promise<Pod | undefined> {
  const owner = pod.metadata.ownerReferences?.find(({ controller }) => controller);
  const kind = POD_CONTROLLER_KINDS.find((each) => each === owner?.kind);
  if (!owner || !kind) return undefined;
  const { controller, stableNames, followsNodes } = adapterFor(kind);
  // A pod that someone else creates, as a restore does, was not made from the template.
  if (userInfo?.username !== `system:serviceaccount:kube-system:${controller}`) return undefined;

  const target = { kind, namespace, name: owner.name };
  const label = pod.metadata.labels?.[REVISION_LABEL] ?? '';
  const [workload, role] = await Promise.all([
    read<Workload>(pathOf(target)),
    read<Role>(guardPath(target)),
  ]);
  const guard = workload && guardOf(workload, role);
  const hold = guard && storedHold({ workload, guard });
  if (!hold || guardAdapterFor(kind).surgesAhead?.(workload)) return undefined;
  if (!getsLastGood(hold, stableNames ? pod.metadata.name : nodeOf(pod))) return undefined;

  const revisionName = stableNames ? label : `${owner.name}-${label}`;
  const [revision, node] = await Promise.all([
    read<ControllerRevision>(path('controllerrevisions', namespace, revisionName)),
    followsNodes ? read<Node>(path('nodes', undefined, nodeOf(pod))) : undefined,
  ]);
  const from = revision && templateIn(revision);
  if (!from || !hold.abandoned.includes(templateKey(from))) return undefined;
  // Only the new template gives this node a pod at all.
  if (node && hold.good.spec && fieldThatExcludes(node, hold.good.spec)) return undefined;

  const { metadata, spec } = retemplate(kind, workload, pod, from, hold.good) as Pod;
  const labels = {
    ...without(metadata.labels, GENERATION_LABEL),
    [REVISION_LABEL]: hold.goodRevision ?? 'outdated',
  };
  const annotations = { ...metadata.annotations, ...withRecord({ runs: templateKey(hold.good) }) };
  return { metadata: { ...metadata, labels, annotations }, spec };
}
