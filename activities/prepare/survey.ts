import type { Goal, Purpose } from '../../core/goal.js';
import type { Hold, Lineage } from '../../core/hold.js';
import { LIMITS } from '../../core/limits.js';
import type { Pod } from '../../core/objects.js';
import { Refusal } from '../../core/refusal.js';
import type { Options } from '../../core/spec.js';
import { type Target, nameOf } from '../../core/target.js';
import { keyOf } from '../../core/template.js';
import type { Tracker } from '../cluster/tracker.js';
import { NoSuchWorkload } from '../cluster/trackers.js';
import type { Snapshot } from '../kinds/adapter.js';
import { fieldsOf } from '../kinds/index.js';
import { hasCode } from '../kube/errors.js';
import type { Runtime } from '../runtime.js';
import { readRights, requireRights } from './rights.js';

/** Their UIDs are stored in the hold, which has to stay small. */
const MOST_TERMINATING = 200;

/** Runs `work` on the workload as it is now, not as a lingering watch last saw it. */
export async function withFresh<T>(
  runtime: Runtime,
  target: Target,
  work: (tracker: Tracker, snapshot: Snapshot) => Promise<T>,
): Promise<T> {
  try {
    return await runtime.trackers.use(target, async (tracker, isNew) => {
      if (!isNew) await tracker.refresh();
      const snapshot = tracker.snapshot();
      if (!snapshot) throw new NoSuchWorkload(target);
      if (
        Math.max(snapshot.pods.length, Number(fieldsOf(snapshot.workload).replicas ?? 0)) >
        LIMITS.pods
      ) {
        throw new Refusal(
          `${nameOf(target)} has more than ${LIMITS.pods} pods, the most that Stayput takes on.`,
        );
      }
      return tracker.outdated ? withFresh(runtime, target, work) : work(tracker, snapshot);
    });
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    await requireRights(runtime.kube, readRights(target));
    throw new Refusal(error.message);
  }
}

export async function newLineage(
  { kube }: Runtime,
  { pods }: Snapshot,
  id: string,
): Promise<Lineage> {
  const since = await kube.serverTime();
  const elders = pods.filter(({ metadata }) => Date.parse(metadata.creationTimestamp) >= since);
  const terminating = pods.filter(({ metadata }) => metadata.deletionTimestamp);
  const uidsOf = (some: Pod[]): string[] => some.map(({ metadata }) => metadata.uid);
  return {
    id,
    since,
    elders: uidsOf(elders),
    terminating: uidsOf(terminating.slice(0, MOST_TERMINATING)),
  };
}

/** Who asks, and what stays the same when it asks again. */
export interface Caller {
  /** The workflow's first run ID. */
  rollout: string;
  startedAt: string;
  /** The hold that this run wrote before, in case someone has removed or damaged its annotation. */
  lastHold?: Hold;
}

export function goalOf(
  target: Target,
  purpose: Purpose,
  options: Options,
  { workload }: Snapshot,
  caller: Caller,
  lineage: Lineage,
): Goal {
  return {
    ...{
      target,
      purpose,
      options,
      rollout: caller.rollout,
      lineage,
      template: keyOf(workload.spec.template),
    },
    ...{ pin: 'None', mode: 'end', rollingBack: false, partitions: ['100%'], retriedAt: 0 },
    ...{ hooks: {}, deafNodes: [], vacated: [], unconfirmed: [], versions: {} },
  };
}

export function refuseOwned({ workload }: Snapshot, target: Target, allowOwned: boolean): void {
  const owner = workload.metadata.ownerReferences?.find(({ controller }) => controller);
  if (!owner || allowOwned) return;
  throw new Refusal(
    `${nameOf(target)} is controlled by ${owner.kind} ${owner.name}, which may undo the change or rely on ` +
      'seeing its pods deleted. Change it there, or set allowOwned.',
  );
}
