import { Unreachable } from '../../client/errors.js';
import { type FollowOptions, stopsAt } from '../../client/follow.js';
import type { Report } from '../../client/report.js';
import { type Target, nameOf } from '../../core/api/target.js';
import type { Kube } from '../../kube/client.js';
import { type Reported, isReported, reportOf, warningFor } from './report.js';
import { watchObject } from './watch-object.js';

/** An object that no worker updates never changes, so only a timer can find that out. */
const LEASE_POLL_MS = 5000;

/** Follows a Rollout object, from the status that has caught up with the workload's `generation`. */
export async function followObject(
  kube: Kube,
  target: Target,
  { until = 'stalled', onUpdate, signal }: FollowOptions,
  generation = 0,
): Promise<Report> {
  let latest: Reported | undefined;
  let warning: string | undefined;
  const isCurrent = ({ status }: Reported): boolean =>
    (status.workloadGeneration ?? 0) >= generation;
  const checkLease = async (): Promise<void> => {
    const [object, before] = [latest, warning];
    const found = object && (await warningFor(kube, object));
    if (!object || object !== latest || found === before) return;
    warning = found;
    const waiting = {
      phase: 'Progressing',
      message: 'Waiting for a worker to see the change',
    } as const;
    onUpdate?.({ ...reportOf(object), ...(!isCurrent(object) && waiting), warning });
  };
  const timer = setInterval(() => void checkLease(), LEASE_POLL_MS);
  try {
    const last = await watchObject(kube, target, signal, (object) => {
      if (!object) {
        throw new Unreachable(`The Rollout object of ${nameOf(target)} has been deleted.`);
      }
      if (!isReported(object)) return undefined;
      const isFirst = !latest;
      [latest, warning] = [object, undefined];
      if (isFirst) void checkLease();
      if (!isCurrent(object)) return undefined;
      const report = reportOf(object);
      onUpdate?.(report);
      const isOpen = report.run?.state === 'Running';
      return (isOpen ? stopsAt(report, until) : report.phase !== 'Progressing')
        ? object
        : undefined;
    });
    return { ...reportOf(last), warning: await warningFor(kube, last) };
  } finally {
    latest = undefined;
    clearInterval(timer);
  }
}
