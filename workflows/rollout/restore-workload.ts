import { REPLACEABLE_KINDS, type Target } from '../../core/api/target.js';
import { BRIEFLY, activity } from '../activities.js';
import { isWorkloadMissing } from '../ending.js';

/**
 * Runs `read`. If the workload is missing because a run ended while its StatefulSet object was
 * being replaced, restores it from its snapshot and runs `read` again.
 */
export async function restoringIfMissing<T>(
  target: Target | undefined,
  read: () => Promise<T>,
): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (!isWorkloadMissing(error) || !(await restoreSnapshot(target))) throw error;
    return read();
  }
}

/** `target` may be as the user wrote it, with the kind in lower case and no namespace. */
export function restoreSnapshot(target: Target | undefined): Promise<boolean> | false {
  const kind = REPLACEABLE_KINDS.find((each) => each.toLowerCase() === target?.kind.toLowerCase());
  if (!target || !kind) return false;
  return activity('Look for a snapshot of the workload', BRIEFLY).restoreSnapshot({
    kind,
    name: target.name,
    namespace: target.namespace ?? 'default',
  });
}
