import type { Report } from '../../client/report.js';
import { type Phase, blankStatus } from '../../core/api/status.js';
import { type Target, nameOf } from '../../core/api/target.js';
import { adapterFor, fieldsOf, strategyOf } from '../../core/kinds/index.js';
import { hasObserved } from '../../core/kinds/revisions.js';
import { isSettled } from '../../core/managed/behind.js';
import type { Deployment, Workload } from '../../core/objects/objects.js';
import {
  type ObjectStatus,
  type RolloutObject,
  conditionOf,
} from '../../core/objects/rollout-object.js';
import { isBeingReplaced, wantedOf } from '../../core/volumes/wanted.js';
import type { Kube } from '../../kube/client.js';
import { readWhyStale } from '../../kube/rollout-object.js';

export type Reported = RolloutObject & { status: ObjectStatus };

/** False for an object that no worker has filled in yet. */
export function isReported(object: RolloutObject | undefined): object is Reported {
  return object?.status?.phase !== undefined;
}

/** The report that Temporal would give from the run's memo. */
export function reportOf(object: Reported): Report {
  const { status } = object;
  // Commands know no phase Queued. They go on waiting, and the message says what for.
  const phase = status.phase === 'Queued' ? 'Progressing' : status.phase;
  const { message, step, steps, total, updated, inPlace, recreated, held } = status;
  const blocked = conditionOf(object, 'DisruptionBlocked')?.message;
  const notes = blocked ? [...status.notes, blocked] : status.notes;
  const { accepts, waitsUntil, evidence, target, endedAs, workflow } = status;
  const { change, reason, startedBy, origin, optionsFrom } = status;
  const counts = { step, steps, total, updated, inPlace, recreated };
  const signals = status.signals.filter(({ run }) => run === status.run);
  const details = { notes, accepts, waitsUntil, evidence, signals, endedAs, optionsFrom };
  const run = workflow && { ...workflow, change, reason, startedBy, origin };
  return { phase, message, ...counts, held, ...details, pods: status.pods ?? [], target, run };
}

/** For a workload that Kubernetes itself updates, with the verdict of `kubectl rollout status`. */
export function reportOfOwnUpdate(target: Target, workload: Workload): Report {
  const adapter = adapterFor(target.kind);
  const report = (phase: Phase, message: string): Report => ({
    ...blankStatus(phase, message),
    target,
  });
  const isUpdated = isSettled(target.kind, workload) && !wantedOf(workload);
  if (isUpdated && adapter.isFullyReady(workload)) {
    return report('Succeeded', `${nameOf(target)} is up to date`);
  }
  const { type } = strategyOf(target.kind, workload) as { type?: string };
  const failure = (workload as Deployment).status?.conditions?.find(
    ({ reason }) => reason === 'ProgressDeadlineExceeded',
  );
  const isLeft =
    adapter.hasOutdatedPods(workload) &&
    (type === 'OnDelete' || fieldsOf(workload).paused === true);
  const why =
    failure?.message ?? (isLeft && 'it is not managed, and its own controller leaves its old pods');
  return why && hasObserved(workload) && !isBeingReplaced(workload)
    ? report('Stalled', why)
    : report('Progressing', 'waiting for its own controller, since it has no Rollout object');
}

/** Says so if no worker is keeping the object's status true. */
export async function warningFor(kube: Kube, object: RolloutObject): Promise<string | undefined> {
  const why = await readWhyStale(kube, object).catch(() => undefined);
  return (
    why && `${why}. This is the last status recorded, and no rollout moves until a worker returns.`
  );
}
