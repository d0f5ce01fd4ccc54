import type { Inspection } from '../core/api/contract.js';
import type { Report } from './report.js';
import type { Run } from './runs.js';

/** Whether a run is the rollout of the template that the workload has now. */
export function isOfPresentTemplate({ memo }: Run, { template, watched }: Inspection): boolean {
  // Stayput never writes a managed workload's template. So if one has the last good template again,
  // its owner has reverted it, and a new rollout follows.
  return memo.template === template || (!watched && memo.fallback === template);
}

/** Whether a running rollout has been accepted and has yet to write its template, as in a pre-pull. */
export function isAboutToWrite({ memo: { status } }: Run, { watched }: Inspection): boolean {
  return !watched && status?.held === false && status.updated === 0;
}

/** Whether the result of an ended rollout of the present template still describes the workload. */
export function isStillAccurate(ended: Report, { upToDate, held }: Inspection): boolean {
  if (ended.phase === 'Succeeded') {
    return upToDate || (held && ended.pods.some(({ state }) => state === 'Skipped'));
  }
  return ended.step > 0 || !upToDate;
}
