import { same } from '../../core/api/fingerprint.js';
import { Refusal } from '../../core/api/refusal.js';
import type { Target } from '../../core/api/target.js';
import type { HoldWrite } from '../../core/hold/draft.js';
import { lastAppliedAfter } from '../../core/hold/last-applied.js';
import { activeHold, pathOf } from '../../core/kinds/index.js';
import { conditionalPatch, holdAnnotation } from '../../core/kinds/object-edit.js';
import type { Workload } from '../../core/kube/objects.js';
import { templateKey } from '../../core/kube/template.js';
import { preconditionOf } from '../../core/planner/plan.js';
import type { Hold } from '../../core/stored/hold.js';
import { isRejection, unless } from '../../kube/errors.js';
import { disown } from '../../kube/field-ownership.js';
import type { Runtime } from '../runtime.js';

/** The workload's hold, if it is that rollout's. */
export async function findHold(
  { kube }: Runtime,
  target: Target,
  rollout: string,
): Promise<Hold | undefined> {
  const workload = await kube.find<Workload>(pathOf(target));
  const hold = workload && activeHold(target.kind, workload);
  return hold?.rollout === rollout ? hold : undefined;
}

/**
 * Returns the held workload's resourceVersion, or undefined if it has changed since the write was
 * prepared.
 */
export async function holdWorkload(
  { kube }: Runtime,
  target: Target,
  { basis: precondition, edit, hold, first }: HoldWrite,
): Promise<string | undefined> {
  for (let pending = first; ; pending = undefined) {
    const workload = await kube.find<Workload>(pathOf(target));
    if (!workload) return undefined;
    const isWritten =
      same(activeHold(target.kind, workload), hold) &&
      templateKey(workload.spec.template) === hold.template;
    if (isWritten) {
      return (await disown(kube, target, { after: workload }))?.metadata.resourceVersion;
    }
    if (preconditionOf(workload) !== precondition) return undefined;
    const patch = conditionalPatch(workload, {
      ...edit,
      annotations: {
        ...edit.annotations,
        ...lastAppliedAfter(target.kind, workload, { edit, hold }),
        ...holdAnnotation(hold),
      },
    });
    try {
      if (pending) {
        const writing = kube.request(pending.method, pending.path, pending.body, { as: 'json' });
        if (!(await unless([404, 409], writing))) return undefined;
      }
      const held = await unless([409], kube.patch<Workload>(pathOf(target), patch, { as: 'json' }));
      if (!held) continue;
      const latest = await disown(kube, target, { before: workload, after: held });
      return (latest ?? held).metadata.resourceVersion;
    } catch (error) {
      throw isRejection(error)
        ? new Refusal(`The API server rejects the change: ${error.message}`)
        : error;
    }
  }
}
