import { Refusal } from '../../core/api/refusal.js';
import { resumeDeletion, suspendDeletion, suspensionOf } from '../../core/hold/retention.js';
import { pathOf } from '../../core/kinds/index.js';
import { type ObjectEdit, conditionalPatch } from '../../core/kinds/object-edit.js';
import type { Pod, StatefulSet } from '../../core/objects/objects.js';
import { hasSlot } from '../../core/objects/ordinals.js';
import { path } from '../../core/objects/paths.js';
import { selectorQuery } from '../../core/objects/selector.js';
import type { Scaling } from '../../core/planner/scaling.js';
import { wasCreatedDuring } from '../../core/stored/hold.js';
import { consentTo, requireConfirmed } from '../../core/volumes/claims.js';
import type { Kube } from '../../kube/client.js';
import { isRejection, unless } from '../../kube/errors.js';
import { disown, writeAndDisown } from '../../kube/field-ownership.js';
import { listMembers } from '../../kube/statefulset-pods.js';
import { readWorkload } from '../../kube/workloads.js';
import { isRerun } from '../consent.js';
import type { Runtime } from '../runtime.js';
import { deleteClaims } from '../volumes/claims.js';
import { lossesAt } from './claim-losses.js';

/** Sets `replicas`, but only if it is still `before`. Returns the workload's resourceVersion. */
export async function setReplicas(
  { kube }: Runtime,
  scaling: Scaling,
  before: number,
  replicas: number,
): Promise<string> {
  for (;;) {
    const workload = await readWorkload<StatefulSet>(kube, scaling.target);
    const present = workload.spec.replicas ?? 1;
    if (present === replicas) {
      // An earlier attempt may have set the replicas, and died before it gave up ownership of the
      // field.
      await disown(kube, scaling.target, { after: workload });
      return workload.metadata.resourceVersion;
    }
    if (present !== before) throw new Refusal(`Someone else set replicas to ${present}.`);
    // A label or a claim may have been added since the request was checked.
    const { deleted, kept } = await lossesAt(kube, scaling.target.kind, workload, replicas);
    requireConfirmed(deleted, consentTo(scaling.claims));
    if (replicas < present && isRerun(scaling.askedIn)) {
      await refuseLaterPods(kube, scaling, workload);
    }
    const edit = kept.length > 0 ? suspendDeletion(workload, kept) : {};
    const written = await write(kube, scaling, workload, {
      ...edit,
      spec: { ...edit.spec, replicas },
    });
    if (written) return written.metadata.resourceVersion;
  }
}

/** A run that is reset must not remove pods that someone added after it first scaled in. */
async function refuseLaterPods(kube: Kube, scaling: Scaling, workload: StatefulSet): Promise<void> {
  const labelSelector = selectorQuery(workload.spec.selector);
  const pods = await kube.list<Pod>(path('pods', scaling.target.namespace), { labelSelector });
  const later = pods.find((pod) => wasCreatedDuring(scaling.start, pod));
  if (!later) return;
  throw new Refusal(
    `This workflow was reset or retried, and ${later.metadata.name} is newer than its request.`,
  );
}

/**
 * To protect some claims, a scale-in replaces `whenScaled: Delete` by Retain. This deletes the
 * other claims, and puts Delete back.
 */
export async function settleClaims({ kube }: Runtime, scaling: Scaling): Promise<void> {
  for (;;) {
    const workload = await readWorkload<StatefulSet>(kube, scaling.target);
    const suspension = suspensionOf(workload);
    if (!suspension) return void (await disown(kube, scaling.target, { after: workload }));
    // If someone has scaled in further, putting Delete back would remove those pods' claims without
    // consent.
    const pods = await listMembers(kube, workload);
    if (pods.some(({ metadata }) => !hasSlot(workload, metadata.name))) return;
    for (const [pod, claims] of Object.entries(scaling.claims)) {
      if (suspension.kept.includes(pod) || hasSlot(workload, pod)) continue;
      await deleteClaims(kube, scaling.target.namespace, claims);
    }
    if (await write(kube, scaling, workload, resumeDeletion(workload))) return;
  }
}

async function write(
  kube: Kube,
  { target }: Scaling,
  workload: StatefulSet,
  edit: ObjectEdit,
): Promise<StatefulSet | undefined> {
  const patch = conditionalPatch(workload, edit);
  const send = (): Promise<StatefulSet | undefined> =>
    unless([404, 409], kube.patch<StatefulSet>(pathOf(target), patch, { as: 'json' }));
  try {
    return (await writeAndDisown(kube, target, send)) as StatefulSet | undefined;
  } catch (error) {
    if (!isRejection(error)) throw error;
    throw new Refusal(`The API server refused the change: ${error.message}`);
  }
}
