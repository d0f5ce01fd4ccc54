/* Under the guard, the hold goes on the Role and a command's change on the workload: two writes. */
import { sleep } from '@temporalio/activity';
import { same } from '../../core/api/fingerprint.js';
import { Refusal } from '../../core/api/refusal.js';
import type { Target } from '../../core/api/target.js';
import { guardName } from '../../core/guard/role.js';
import type { HoldWrite } from '../../core/hold/draft.js';
import { lastAppliedAfter } from '../../core/hold/last-applied.js';
import { holdWrite } from '../../core/holders/hold-write.js';
import { hasGuardOf, hasSpecOf } from '../../core/holders/precondition.js';
import { fieldsOf, pathOf } from '../../core/kinds/index.js';
import { conditionalPatch } from '../../core/kinds/object-edit.js';
import type { ObservedWorkload, Role, Workload } from '../../core/objects/objects.js';
import { templateKey, without } from '../../core/objects/template.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { storedHold } from '../../core/stored/read-hold.js';
import { findWithGuard } from '../../kube/attachments.js';
import { Kube } from '../../kube/client.js';
import { isRejection, unless } from '../../kube/errors.js';
import { disown } from '../../kube/field-ownership.js';
import {
  createTemporaryGuard,
  isSeenByAuthorizer,
  readGuardObjects,
  removeTemporaryGuard,
} from '../../kube/temporary-guard.js';
import type { Runtime } from '../runtime.js';

type Versions = DesiredState['versions'];

const AUTHORIZER_POLL_MS = 100;
const AUTHORIZER_POLLS = 100;

/**
 * Undefined if the workload has changed since the write was prepared. The hold comes first, so that
 * an abort between the two writes finds it, and a command's own guard is never left without one.
 */
export async function holdOnRole(
  runtime: Runtime,
  target: Target,
  write: HoldWrite,
): Promise<Versions | undefined> {
  const { kube, policy } = runtime;
  const { hold } = write;
  for (;;) {
    const observed = await findWithGuard(kube, target);
    if (!observed) return undefined;
    const { workload, guard } = observed;
    const isChanged = hasChange(workload, write);
    const versions = { workload: workload.metadata.resourceVersion };
    if (guard && same(storedHold(observed), hold)) {
      if (isChanged) return { ...versions, guard: guard.metadata.resourceVersion };
      if (!(await writeChange(runtime, target, observed, write))) return undefined;
    } else if (guard) {
      // With nothing to write to the workload, a change of its replicas or the like does not matter.
      if (!hasGuardOf(write.basis, observed)) return undefined;
      if (!isChanged && !hasSpecOf(write.basis, workload)) return undefined;
      const { path, body } = holdWrite(target.kind, observed, hold);
      const held = await unless([404, 409], kube.patch<Role>(path, body, { as: 'json' }));
      if (held && isChanged) return { ...versions, guard: held.metadata.resourceVersion };
    } else {
      if (!write.makesGuard || !hasSpecOf(write.basis, workload)) return undefined;
      await createTemporaryGuard(kube, target, workload, { hold, installation: policy.guardName });
    }
  }
}

/** False if the write has to be prepared again. */
async function writeChange(
  runtime: Runtime,
  target: Target,
  observed: ObservedWorkload,
  write: HoldWrite,
): Promise<boolean> {
  const { kube } = runtime;
  const { workload } = observed;
  if (!hasSpecOf(write.basis, workload)) {
    await removeUnusedGuard(kube, target, observed, write);
    return false;
  }
  const annotations = {
    ...write.edit.annotations,
    ...lastAppliedAfter(target.kind, observed, write),
  };
  const patch = conditionalPatch(workload, { ...write.edit, annotations });
  try {
    if (write.makesGuard) await untilGuardActs(runtime, target);
    const after = await unless([409], kube.patch<Workload>(pathOf(target), patch, { as: 'json' }));
    if (after) await disown(kube, target, { before: workload, after });
    // Admission may have changed what was written, and then writing it again would never end.
    return !after || hasChange(after, write);
  } catch (error) {
    if (error instanceof Refusal || isRejection(error)) {
      await removeUnusedGuard(kube, target, observed, write);
    }
    throw error;
  }
}

/** A guard that was made for a change is removed again, unless the new template has been written. */
async function removeUnusedGuard(
  kube: Kube,
  target: Target,
  { workload, guard: role }: ObservedWorkload,
  { makesGuard, edit, hold }: HoldWrite,
): Promise<void> {
  const isWritten = edit.spec?.template && templateKey(workload.spec.template) === hold.template;
  if (!makesGuard || isWritten) return;
  await removeTemporaryGuard(kube, target, { ...(await readGuardObjects(kube, target)), role });
}

async function untilGuardActs({ kube, policy }: Runtime, target: Target): Promise<void> {
  for (let polls = 0; polls < AUTHORIZER_POLLS; polls++) {
    if (await isSeenByAuthorizer(kube, target, policy.guardName)) return;
    await sleep(AUTHORIZER_POLL_MS);
  }
  throw new Refusal(
    `The API server does not apply the Role ${guardName(target)}, which was to hold the workload.`,
  );
}

function hasChange(workload: Workload, { edit, hold }: HoldWrite): boolean {
  const has = (wanted: object = {}, actual: Record<string, unknown> = {}): boolean =>
    Object.entries(wanted).every(([key, value]) => same(value ?? undefined, actual[key]));
  return (
    templateKey(workload.spec.template) === hold.template &&
    has(without(edit.spec, 'template'), fieldsOf(workload)) &&
    has(edit.labels, workload.metadata.labels) &&
    has(edit.annotations, workload.metadata.annotations)
  );
}
