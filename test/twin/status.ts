import type { Kind } from '../../core/api/target.js';
import type { Workload } from '../../core/objects/objects.js';
import { countsOf } from '../harness/observer/health.js';
import { strategyOf } from '../harness/observer/workloads.js';

export { countsOf };
export type Verdict = 'done' | 'failed' | 'waits';

/** What `kubectl rollout status` says of this version of the workload. Trials check it against kubectl. */
export function verdictOf(kind: Kind, workload: Workload): Verdict {
  const { observed, wanted, present, updated, ready, available, oneRevision, condition } = countsOf(
    kind,
    workload,
  );
  const doneIf = (isDone: boolean) => (isDone ? 'done' : 'waits');
  if (!observed) return 'waits';
  if (kind === 'DaemonSet') return doneIf(Math.min(updated, available) >= wanted);
  if (kind === 'Deployment') {
    if (condition('Progressing')?.reason === 'ProgressDeadlineExceeded') return 'failed';
    return doneIf(updated >= Math.max(wanted, present) && available >= updated);
  }
  const { partition } = strategyOf(workload).rollingUpdate ?? {};
  return doneIf(
    ready >= wanted && (partition === undefined ? oneRevision : updated >= wanted - partition),
  );
}
