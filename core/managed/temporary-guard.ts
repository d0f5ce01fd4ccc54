/* A command removes its own guard at the hand-back. A worker removes one that no command will. */
import { installationOf, isInForce, isTemporary, wasLifted } from '../guard/role.js';
import type { KubeObject } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import { NO_WRITER } from '../stored/hold.js';
import { readHoldOn } from '../stored/read-hold.js';
import { type Action, DESCRIBE_RUN, versionsOf } from './actions.js';
import { type Observed, openRunOf } from './observed.js';

/** Long enough for the next command to follow a run that it has superseded. */
const ABANDONED_AFTER_MS = 60_000;
/** Whoever lifts the guard deletes both objects within this time, unless they have died. */
const HALF_REMOVED_AFTER_MS = 2000;

export function removeSpentGuard(observed: Observed): Action[] {
  const { role, binding, worker, runs } = observed;
  const objects = [role, binding].filter((each) => each !== undefined);
  const isOwn = (each: KubeObject): boolean =>
    isTemporary(each) && installationOf(each) === worker.installation;
  if (objects.length === 0 || !objects.every(isOwn)) return [];
  const remove: Action = {
    kind: 'removeTemporaryGuard',
    basis: versionsOf(objects),
    confirm: true,
  };
  if (!role || wasLifted(role)) return [{ ...remove, afterMs: HALF_REMOVED_AFTER_MS }];
  // A command gives the Role its rules last.
  if (!isInForce(role)) return [{ ...remove, afterMs: ABANDONED_AFTER_MS }];
  // Deleting the binding is how a person lifts a guard.
  if (!binding) return [remove];

  const { value: hold, damage } = readHoldOn(role);
  const template = templateKey(observed.workload.spec.template);
  if (damage || hold?.template === template) return [];
  // The run has ended, and the hold stayed for skipped pods. A later template is not its business.
  if (hold?.writer === NO_WRITER) return [remove];
  if (hold?.abandoned.includes(template) || openRunOf(observed)) return [];
  return [runs ? { ...remove, afterMs: ABANDONED_AFTER_MS, needsTemporal: true } : DESCRIBE_RUN];
}
