import { initialProgress } from '../../core/api/progress.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { PodStatusCache } from '../../core/progress/pod-status-cache.js';
import type { SavedRun } from '../../workflows/rollout/run.js';

/** The second argument that a run with this desired state would pass when it continued as new. */
export function savedRunOf(desired: DesiredState): SavedRun {
  return {
    startedAt: new Date().toISOString(),
    state: {
      progress: { ...initialProgress(), revision: 1, steps: [] },
      podsAtRest: false,
      workload: { desired, facts: { total: 1, held: false }, pods: new PodStatusCache().save() },
      status: {
        remarks: { notes: [] },
        signals: { latest: [], ids: [] },
        work: { kind: 'doing', what: '' },
      },
    },
  };
}
