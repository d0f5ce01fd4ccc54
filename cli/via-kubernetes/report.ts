import type { Report } from '../../client/report.js';
import type { ObjectStatus, RolloutObject } from '../../core/objects/rollout-object.js';
import type { Kube } from '../../kube/client.js';
import { readWhyStale } from '../../kube/rollout-object.js';

export type Reported = RolloutObject & { status: ObjectStatus };

/** False for an object that no worker has filled in yet. */
export function isReported(object: RolloutObject | undefined): object is Reported {
  return object?.status?.phase !== undefined;
}

/** The report that Temporal would give, without its pods. */
export function reportOf({ status }: Reported): Report {
  // Commands know no phase Queued. They go on waiting, and the message says what for.
  const phase = status.phase === 'Queued' ? 'Progressing' : status.phase;
  const { message, step, steps, total, updated, inPlace, recreated, held } = status;
  const { notes, accepts, waitsUntil, evidence, target, endedAs, workflow } = status;
  const { change, reason, startedBy, origin, optionsFrom } = status;
  const counts = { step, steps, total, updated, inPlace, recreated };
  const signals = status.signals.filter(({ run }) => run === status.run);
  const details = { notes, accepts, waitsUntil, evidence, signals, endedAs, optionsFrom };
  const run = workflow && { ...workflow, change, reason, startedBy, origin };
  return { phase, message, ...counts, held, ...details, pods: [], target, run };
}

/** Says so if no worker is keeping the object's status true. */
export async function warningFor(kube: Kube, object: RolloutObject): Promise<string | undefined> {
  const why = await readWhyStale(kube, object).catch(() => undefined);
  return (
    why && `${why}. This is the last status recorded, and no rollout moves until a worker returns.`
  );
}
