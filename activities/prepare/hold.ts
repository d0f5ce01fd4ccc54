import { activityInfo, log } from '@temporalio/activity';
import { same } from '../../core/api/fingerprint.js';
import { Refusal } from '../../core/api/refusal.js';
import type { Target } from '../../core/api/target.js';
import { guardPath } from '../../core/guard/role.js';
import type { HoldWrite } from '../../core/hold/draft.js';
import { lastAppliedAfter } from '../../core/hold/last-applied.js';
import { activeHold, showsHold } from '../../core/holders/index.js';
import { preconditionOf } from '../../core/holders/precondition.js';
import { pathOf } from '../../core/kinds/index.js';
import { conditionalPatch, holdAnnotation } from '../../core/kinds/object-edit.js';
import type { Workload } from '../../core/objects/objects.js';
import { templateKey } from '../../core/objects/template.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import type { ReconcileResult } from '../../core/progress/reconcile-result.js';
import type { StatusDigest } from '../../core/progress/status-delta.js';
import type { Hold, Holder } from '../../core/stored/hold.js';
import { storedHold } from '../../core/stored/read-hold.js';
import { findWithGuard } from '../../kube/attachments.js';
import type { Kube } from '../../kube/client.js';
import { isRejection, unless } from '../../kube/errors.js';
import { disown } from '../../kube/field-ownership.js';
import { newFencingToken } from '../../kube/pod-writes.js';
import { type WorkloadEvent, recordEvent } from '../events/record-event.js';
import { recordPins } from '../pins/rollout.js';
import { observe } from '../reconcile/observe.js';
import type { Runtime } from '../runtime.js';
import { holdOnRole } from './hold-on-role.js';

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
  if (unconfirmed && (unconfirmed.kind !== 'guard' || unconfirmed.writesSpec)) {
    await stamp(pathOf(target));
  }
  const observed = await findWithGuard(kube, target);
  const hold = observed && activeHold(target.kind, observed);
  return hold?.rollout === rollout ? hold : undefined;
}

/** What a run does as soon as it holds the workload, which would otherwise take three activities. */
export interface RolloutStart {
  event: WorkloadEvent;
  recordsPins?: boolean;
  desired: DesiredState;
  known: StatusDigest;
}

/** `pins` and `plan` are absent if they failed. The workflow then asks for them separately. */
export interface Held {
  versions: DesiredState['versions'];
  /** The nodes that were recorded, in words. */
  pins?: string;
  plan?: ReconcileResult;
}

/** Undefined if the workload has changed since the write was prepared. */
export async function holdWorkload(
  runtime: Runtime,
  target: Target,
  write: HoldWrite,
  start?: RolloutStart,
): Promise<Held | undefined> {
  const versions = await writeHold(runtime, target, write);
  if (!versions || !start) return versions && { versions };
  const desired = { ...start.desired, target, template: write.hold.template, versions };
  // Asking the pods who leads can take long, and whoever sent the request is waiting.
  const asksPods = desired.options.leader ?? desired.options.hooks.precondition?.length;
  const [pins, plan] = await Promise.all([
    start.recordsPins ? recordPins(runtime, desired).catch(() => undefined) : undefined,
    asksPods ? undefined : observe(runtime, desired, start.known).catch(() => undefined),
    recordEvent(runtime, target, start.event),
  ]);
  return { versions, pins, plan };
}

async function writeHold(
  runtime: Runtime,
  target: Target,
  write: HoldWrite,
): Promise<DesiredState['versions'] | undefined> {
  try {
    if (write.hold.holder.kind === 'guard') return await holdOnRole(runtime, target, write);
    const workload = await holdInSpec(runtime.kube, target, write);
    return workload === undefined ? undefined : { workload };
  } catch (error) {
    throw isRejection(error)
      ? new Refusal(`The API server rejects the change: ${error.message}`)
      : error;
  }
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
