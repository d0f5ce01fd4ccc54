import { activityInfo, log } from '@temporalio/activity';
import { same } from '../../core/api/fingerprint.js';
import { Refusal } from '../../core/api/refusal.js';
import type { Target } from '../../core/api/target.js';
import { guardPath } from '../../core/guard/role.js';
import type { HoldWrite } from '../../core/hold/draft.js';
import { lastAppliedAfter } from '../../core/hold/last-applied.js';
import { holdWrite } from '../../core/holders/hold-write.js';
import { activeHold, showsHold } from '../../core/holders/index.js';
import { guardVersionOf, preconditionOf } from '../../core/holders/precondition.js';
import { fieldsOf, pathOf } from '../../core/kinds/index.js';
import { type ObjectEdit, conditionalPatch, holdAnnotation } from '../../core/kinds/object-edit.js';
import type { KubeObject, Template, Workload } from '../../core/objects/objects.js';
import { templateKey } from '../../core/objects/template.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { type Hold, type Holder, storedHold } from '../../core/stored/hold.js';
import { findWithGuard } from '../../kube/attachments.js';
import type { Kube } from '../../kube/client.js';
import { isRejection, unless } from '../../kube/errors.js';
import { disown } from '../../kube/field-ownership.js';
import { newFencingToken } from '../../kube/pod-writes.js';
import type { Runtime } from '../runtime.js';

/**
 * The workload's hold, if it is that rollout's. `unconfirmed` is a hold whose write got no answer.
 * That write may still be on its way, so it is made to fail first.
 */
export async function findHold(
  { kube }: Runtime,
  target: Target,
  rollout: string,
  unconfirmed?: Holder,
): Promise<Hold | undefined> {
  // An abort has to get through even while the API server takes no writes.
  const stamp = (at: string): Promise<unknown> =>
    kube.patch(at, { metadata: { annotations: newFencingToken() } }).catch((error: Error) => {
      log.warn('An unanswered write of the hold could not be fenced', { cause: error.message });
    });
  if (unconfirmed?.kind === 'guard') await stamp(guardPath(target));
  if (unconfirmed && (unconfirmed.kind !== 'guard' || unconfirmed.writesSpec))
    await stamp(pathOf(target));
  const observed = await findWithGuard(kube, target);
  const hold = observed && activeHold(target.kind, observed);
  return hold?.rollout === rollout ? hold : undefined;
}

/**
 * Returns the resourceVersion of what was written, or undefined if the workload has changed since
 * the write was prepared.
 */
export async function holdWorkload(
  { kube }: Runtime,
  target: Target,
  write: HoldWrite,
): Promise<string | DesiredState['versions'] | undefined> {
  try {
    return await (write.hold.holder.kind === 'guard' ? holdOnRole : holdInSpec)(
      kube,
      target,
      write,
    );
  } catch (error) {
    throw isRejection(error)
      ? new Refusal(`The API server rejects the change: ${error.message}`)
      : error;
  }
}

/** A command's change is written first. The guard keeps it from reaching any pod meanwhile. */
async function holdOnRole(
  kube: Kube,
  target: Target,
  { basis, edit, hold }: HoldWrite,
): Promise<DesiredState['versions'] | undefined> {
  for (;;) {
    const observed = await findWithGuard(kube, target);
    if (!observed?.guard) return undefined;
    const { workload, guard } = observed;
    const isEdited =
      hasEdit(workload, edit) && templateKey(workload.spec.template) === hold.template;
    const versions = { workload: workload.metadata.resourceVersion };
    if (isEdited && same(storedHold(observed), hold)) {
      return { ...versions, guard: guard.metadata.resourceVersion };
    }
    if (isEdited) {
      if (!basis.endsWith(guardVersionOf(observed))) return undefined;
      const { path, body } = holdWrite(target.kind, observed, hold);
      const held = await unless([404, 409], kube.patch<KubeObject>(path, body, { as: 'json' }));
      if (held) return { ...versions, guard: held.metadata.resourceVersion };
      continue;
    }
    if (preconditionOf(observed) !== basis) return undefined;
    const lastApplied = lastAppliedAfter(target.kind, observed, { edit, hold });
    const annotations = { ...edit.annotations, ...lastApplied };
    const patch = conditionalPatch(workload, { ...edit, annotations });
    const after = await unless([409], kube.patch<Workload>(pathOf(target), patch, { as: 'json' }));
    if (!after) continue;
    await disown(kube, target, { before: workload, after });
    // Admission may have changed what was written, and then writing it again would never end.
    if (!hasEdit(after, edit)) return undefined;
  }
}

function hasEdit(workload: Workload, { spec, labels, annotations }: ObjectEdit): boolean {
  const has = (wanted: object = {}, actual: Record<string, unknown> = {}): boolean =>
    Object.entries(wanted).every(([key, value]) => same(value ?? undefined, actual[key]));
  const { metadata } = workload;
  const { template = workload.spec.template, ...fields } = spec ?? {};
  return (
    templateKey(template as Template) === templateKey(workload.spec.template) &&
    has(fields, fieldsOf(workload)) &&
    has(labels, metadata.labels) &&
    has(annotations, metadata.annotations)
  );
}

/**
 * The hold was written, and someone has removed its annotation since. If the request
 * were prepared again, the hold's strategy would be taken for the workload's own.
 */
function lostItsAnnotation({ kind }: Target, workload: Workload, hold: Hold): boolean {
  return (
    !storedHold({ workload }) &&
    templateKey(workload.spec.template) === hold.template &&
    showsHold(kind, { workload }, hold.strategy)
  );
}

async function holdInSpec(
  kube: Kube,
  target: Target,
  { basis: precondition, edit, hold, first }: HoldWrite,
): Promise<string | undefined> {
  let mayBeWritten = activityInfo().attempt > 1;
  for (let pending = first; ; pending = undefined) {
    const workload = await kube.find<Workload>(pathOf(target));
    if (!workload) return undefined;
    const isWritten =
      same(activeHold(target.kind, { workload }), hold) &&
      templateKey(workload.spec.template) === hold.template;
    const hasChanged = preconditionOf({ workload }) !== precondition;
    if (isWritten || (mayBeWritten && hasChanged && lostItsAnnotation(target, workload, hold))) {
      return (await disown(kube, target, { after: workload }))?.metadata.resourceVersion;
    }
    if (hasChanged) return undefined;
    const patch = conditionalPatch(workload, {
      ...edit,
      annotations: {
        ...edit.annotations,
        ...lastAppliedAfter(target.kind, { workload }, { edit, hold }),
        ...holdAnnotation(hold),
      },
    });
    if (pending) {
      const writing = kube.request(pending.method, pending.path, pending.body, { as: 'json' });
      if (!(await unless([404, 409], writing))) return undefined;
    }
    const held = await unless([409], kube.patch<Workload>(pathOf(target), patch, { as: 'json' }));
    mayBeWritten = true;
    if (!held) continue;
    const latest = await disown(kube, target, { before: workload, after: held });
    return (latest ?? held).metadata.resourceVersion;
  }
}
