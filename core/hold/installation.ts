/* The workflow ID locks a workload within one Temporal. Between installations, the hold does. */
import { type Target, commandLineName, nameOf } from '../api/target.js';
import { shorten } from '../api/text.js';
import { installationOf, isTemporary } from '../guard/role.js';
import type { ObservedWorkload } from '../objects/objects.js';
import { NO_WRITER } from '../stored/hold.js';
import { storedHold } from '../stored/read-hold.js';

/** No `--guard-name` has a colon. */
export const LOCAL_PREFIX = 'local:';

/** Why `installation` may not move this workload's pods, if it may not. */
export function whyAnothersToDrive(
  target: Target,
  observed: ObservedWorkload,
  installation: string,
  takeOver = false,
): string | undefined {
  const isLocal = installation.startsWith(LOCAL_PREFIX);
  const { guard } = observed;
  const hold = storedHold(observed);
  // A command's own guard lasts only as long as its hold, and can be taken over as any hold can.
  if (guard && !(hold && isTemporary(guard))) {
    const owner = installationOf(guard);
    if (owner === installation) return undefined;
    return isLocal
      ? `It is guarded by the installation ${owner}, whose workers roll out every change of its template. Change that with Helm or kubectl, without --local.`
      : `It is guarded by the installation ${owner}, and this worker's --guard-name is ${installation}. Use that installation's task queue.`;
  }
  if (!hold || hold.writer === NO_WRITER || takeOver) return undefined;
  // A command with --local always names itself, so a hold that names nobody is some worker's.
  const isOwn = hold.installation === undefined ? !isLocal : hold.installation === installation;
  if (isOwn) return undefined;
  return (
    `${nameOf(target)} is held by ${describe(hold.installation)}, which has another Temporal. ` +
    `Finish or abort its rollout there. If that is gone, go on here with: stayput rollout ${commandLineName(target)} --take-over`
  );
}

function describe(installation: string | undefined): string {
  if (installation === undefined) return 'another installation';
  const name = shorten(installation, 150);
  return name.startsWith(LOCAL_PREFIX)
    ? `a command run with --local (${name.slice(LOCAL_PREFIX.length)})`
    : `the installation ${name}`;
}
