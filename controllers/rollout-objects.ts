import { fingerprint } from '../core/api/fingerprint.js';
import { readManaged } from '../core/api/managed.js';
import { conditionOf } from '../core/api/rollout-object.js';
import { hasEnded } from '../core/api/status.js';
import { type Target, nameOf } from '../core/api/target.js';
import { holdTextOf } from '../core/stored/hold.js';
import { type ObjectContext, ObjectReconciler, sizeOf } from './object-reconciler.js';
import { reconcileWorkloads } from './reconcile-loops.js';
import type { News, RunNews } from './run-news.js';
import type { Summary } from './workloads.js';

/** Keeps each Rollout object's status true, and delivers its signals. */
export function keepRolloutObjects(context: ObjectContext, runNews: RunNews): { stop(): void } {
  const { workloads, rollouts } = context;
  const news = new Map<string, News & { count: number }>();
  let count = 0;
  runNews.subscribe((target, { shown }) => {
    const key = nameOf(target);
    const { phase = 'Progressing', step = 0 } = shown?.memo.status ?? {};
    // A request that is refused must write nothing, and one for no workload must not be kept.
    const matters =
      rollouts.get(target) ?? (step > 0 && (workloads.get(target) ?? !hasEnded(phase)));
    if (!matters || rollouts.isAbsent) return void news.delete(key);
    news.set(key, { shown: shown ?? news.get(key)?.shown, count: ++count });
    workloads.notifyAll({ target });
  });

  const fingerprintOf = (target: Target, workload: Summary | undefined): string | undefined => {
    const object = rollouts.get(target);
    const latest = news.get(nameOf(target));
    const managed = workload && context.watch ? readManaged(workload) : undefined;
    if (!rollouts.isUsable || (!object && !latest && !managed)) return undefined;
    const { runId, state } = object?.status?.workflow ?? {};
    const isQuiet = state === 'Running' || conditionOf(object, 'Ready')?.status === 'True';
    return fingerprint([
      latest?.count,
      [object?.metadata.uid, object?.metadata.generation, object?.metadata.ownerReferences],
      [runId, state, isQuiet],
      workload && [workload.metadata.uid, workload.metadata.generation, sizeOf(workload)],
      workload && [
        holdTextOf(workload),
        workload.guard !== undefined,
        managed?.holder,
        managed?.problem,
      ],
      // With no run to tell of progress, the workload's own status does.
      isQuiet ? undefined : workload?.status,
    ]);
  };
  return reconcileWorkloads(context, fingerprintOf, (target) => {
    const key = nameOf(target);
    return new ObjectReconciler(context, target, {
      get: () => news.get(key),
      forget: (handled) => news.get(key) === handled && news.delete(key),
    });
  });
}
