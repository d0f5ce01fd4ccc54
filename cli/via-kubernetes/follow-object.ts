import { type FollowOptions, stopsAt } from '../../client/follow.js';
import type { Report } from '../../client/report.js';
import type { Target } from '../../core/api/target.js';
import type { Workload } from '../../core/objects/objects.js';
import { isBeingReplaced, wantedOf } from '../../core/volumes/wanted.js';
import type { Kube } from '../../kube/client.js';
import { NoSuchWorkload } from '../../kube/workloads.js';
import { type Reported, isReported, reportOf, reportOfOwnUpdate, warningFor } from './report.js';
import { watchObject } from './watch-object.js';

/** An object that no worker updates never changes, so only a timer can find that out. */
const LEASE_POLL_MS = 5000;

/**
 * Follows a Rollout object, from the status that has caught up with its workload. A workload that
 * has none is followed by its own status.
 */
export async function followObject(
  kube: Kube,
  target: Target,
  { until = 'stalled', onUpdate, signal }: FollowOptions,
): Promise<Report> {
  let latest: Reported | undefined;
  let lastWorkload: Workload | undefined;
  let warning: string | undefined;
  const checkLease = async (): Promise<void> => {
    const [object, before] = [latest, warning];
    const found = object && (await warningFor(kube, object));
    if (!object || object !== latest || found === before) return;
    warning = found;
    const waiting = {
      phase: 'Progressing',
      message: 'Waiting for a worker to see the change',
    } as const;
    onUpdate?.({ ...reportOf(object), ...(!isCurrent(object, lastWorkload) && waiting), warning });
  };
  const timer = setInterval(() => void checkLease(), LEASE_POLL_MS);
  try {
    const last = await watchObject(kube, target, signal, (found, workload) => {
      const object = isReported(found) ? found : undefined;
      lastWorkload = workload ?? lastWorkload;
      const mayReturn = lastWorkload
        ? isBeingReplaced(lastWorkload)
        : object?.status.workflow?.state === 'Running';
      if (!workload && !mayReturn) throw new NoSuchWorkload(target);
      const isFirst = !latest;
      if (object !== latest) [latest, warning] = [object, undefined];
      if (isFirst) void checkLease();
      if (!workload || (object && !isCurrent(object, workload))) return undefined;
      const report = object ? reportOf(object) : reportOfOwnUpdate(target, workload);
      onUpdate?.({ ...report, warning });
      const isOpen = report.run?.state === 'Running';
      return (isOpen ? stopsAt(report, until) : report.phase !== 'Progressing')
        ? report
        : undefined;
    });
    return { ...last, warning: latest && (await warningFor(kube, latest)) };
  } finally {
    latest = undefined;
    clearInterval(timer);
  }
}

/** A change of only immutable fields does not raise the workload's generation. */
function isCurrent({ status }: Reported, workload: Workload | undefined): boolean {
  if (!workload) return false;
  const { uid, generation = 0 } = workload.metadata;
  return (
    (status.workloadUid ?? uid) === uid &&
    (status.workloadGeneration ?? 0) >= generation &&
    !(status.phase === 'Succeeded' && wantedOf(workload))
  );
}
